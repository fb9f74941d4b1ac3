package holdfast

import (
	"fmt"
	"strings"
	"unicode/utf8"
)

// MaxNameLength is the longest name of a lock, in bytes.
const MaxNameLength = 512

// CleanName returns the form of name that leases and listings show, or an error that wraps
// [ErrInvalid] and says which rule the name breaks.
func CleanName(name string) (string, error) {
	clean := strings.TrimPrefix(name, "/")
	switch {
	case clean == "":
		return "", fmt.Errorf("%w: the lock name is empty", ErrInvalid)
	case len(clean) > MaxNameLength:
		return "", fmt.Errorf("%w: the lock name has %d bytes, and the limit is %d", ErrInvalid, len(clean), MaxNameLength)
	case !utf8.ValidString(clean):
		return "", fmt.Errorf("%w: the lock name %q is not UTF-8", ErrInvalid, name)
	case strings.Contains(name, "//") || strings.HasSuffix(name, "/"):
		return "", fmt.Errorf("%w: the lock name %q has an empty segment", ErrInvalid, name)
	}
	return clean, nil
}
