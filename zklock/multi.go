package zklock

import "github.com/holdfast-go/holdfast/zklock/internal/zk"

// multi is the writes of several requests in one transaction: one entry in the servers' logs.
type multi struct {
	parts []part
	ops   []zk.Op
	size  int
	dirs  map[string]bool // in which it creates nodes; false if only for shared requests
	call  *zk.Call
}

// part is a request's place in a multi. Its deletes come first.
type part struct {
	*request
	made                          []string // the parents
	parents, creates, checks, end int      // where each kind of operation starts, and where the last ends
}

// admits reports whether the request may join the multi. A term is a zxid, so entries that exclude
// each other must not be created together.
func (m *multi) admits(r *request, size int) bool {
	exclusive, used := m.dirs[r.dir]
	clash := len(r.creates) > 0 && used && (exclusive || !r.shared)
	return !clash && !r.alone && !m.parts[0].alone && m.size+size <= zk.BatchSize
}

// pack puts the requests' writes into as few multis as it can, in their order.
func (s *sender) pack(requests []*request, missing map[string]bool) (multis []*multi) {
	var m *multi
	for i, r := range requests {
		if !r.writes() {
			continue
		}
		p := part{request: r, made: takeParents(r.dir, missing)}
		r.fresh = len(p.made) > 0
		size := len(p.made) * zk.Delete(r.dir, 0).Size()
		for _, ops := range [][]zk.Op{r.deletes, r.creates, r.checks} {
			for _, op := range ops {
				size += op.Size()
			}
		}
		if m == nil || !m.admits(r, size) {
			m = &multi{}
			if rest := len(requests) - i; multis == nil { // the first usually takes them all
				m.ops, m.parts, m.dirs = make([]zk.Op, 0, rest+len(missing)+len(p.made)), make([]part, 0, rest), make(map[string]bool, rest)
			} else {
				m.dirs = map[string]bool{}
			}
			multis = append(multis, m)
		}
		m.ops = append(m.ops, r.deletes...)
		p.parents = len(m.ops)
		for _, parent := range p.made {
			m.ops = append(m.ops, zk.Create(parent, nil, s.session.parentMode(parent), s.session.acl))
		}
		p.creates = len(m.ops)
		p.checks = p.creates + len(r.creates)
		m.ops = append(append(m.ops, r.creates...), r.checks...)
		p.end = len(m.ops)
		if len(r.creates) > 0 {
			m.dirs[r.dir] = !r.shared
		}
		m.parts, m.size = append(m.parts, p), m.size+size
	}
	return multis
}
