package zklock

import (
	"net/url"
	"strings"
)

// A segment of a name is its own node name wherever that is possible, because other programs lock
// the plain path. The rest are percent-encoded between two of these marks.
const escapeMark = "%%"

// path returns the node that stands for a name.
func (e *ensemble) path(name string) string {
	var path strings.Builder
	path.Grow(len(e.root) + 1 + len(name))
	path.WriteString(e.root)
	for segment := range strings.SplitSeq(name, "/") {
		top := path.Len() == 0
		path.WriteByte('/')
		path.WriteString(escape(segment, top))
	}
	return path.String()
}

// escape returns the node name for a segment. top says that it stands right under "/".
func escape(segment string, top bool) string {
	_, isLockNode := parseNode(segment)
	if isLockNode || !validSegment(segment, top) || strings.HasPrefix(segment, escapeMark) {
		return escapeMark + url.PathEscape(segment) + escapeMark
	}
	return segment
}

// unescape is the inverse of escape. It leaves alone a node name that escape would not produce.
func unescape(child string, top bool) string {
	inner, marked := strings.CutPrefix(child, escapeMark)
	if !marked {
		return child
	}
	segment, err := url.PathUnescape(strings.TrimSuffix(inner, escapeMark))
	if err != nil || escape(segment, top) != child {
		return child
	}
	return segment
}

func validSegment(segment string, top bool) bool {
	return segment != "" && segment != "." && segment != ".." && (!top || segment != "zookeeper") &&
		!strings.ContainsFunc(segment, func(r rune) bool {
			// The server checks UTF-16 units, so it refuses everything that needs a surrogate pair.
			return r < 0x20 || 0x7f <= r && r <= 0x9f || 0xd800 <= r && r <= 0xf8ff || r >= 0xfff0
		})
}

// validPath takes "" for the root.
func validPath(path string) bool {
	for i, segment := range strings.Split(path, "/")[1:] {
		if !validSegment(segment, i == 0) {
			return false
		}
	}
	return true
}

// splitPath returns "" as the directory of a top node.
func splitPath(path string) (dir, child string) {
	i := strings.LastIndexByte(path, '/')
	return path[:i], path[i+1:]
}
