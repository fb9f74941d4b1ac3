package zklock

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

func (s *session) List(ctx context.Context, prefix string) ([]driver.Record, error) {
	if err := s.zk.Sync(ctx); err != nil {
		return nil, translate(err)
	}
	tree, err := s.walk(ctx, prefix)
	if err != nil {
		return nil, translate(err)
	}
	var rolls []roll
	for name, home := range tree {
		parent, inGates := strings.CutSuffix(name, "/"+gatesDir)
		if inGates && tree[parent+"/"+leasesDir] != nil { // other programs' nodes here wait for a semaphore
			home = &listing{dir: home.dir, nodes: slices.DeleteFunc(slices.Clone(home.nodes), func(n node) bool { return n.isGate() })}
		}
		if r := s.newRoll(name, home, tree[name+"/"+gatesDir], tree[name+"/"+leasesDir]); len(r.members) > 0 {
			rolls = append(rolls, r)
		}
	}
	records, err := s.describe(ctx, rolls...)
	return records, translate(err)
}

// walk lists the path of every name that starts with prefix, a level of the tree at a time. It
// passes over what it may not read below the prefix.
func (s *session) walk(ctx context.Context, prefix string) (map[string]*listing, error) {
	type place struct{ name, path string }
	start := place{"", s.root}
	if i := strings.LastIndexByte(prefix, '/'); i >= 0 {
		start = place{prefix[:i], s.path(prefix[:i])}
	}
	tree := map[string]*listing{}
	for level := []place{start}; len(level) > 0; {
		reads := make([]zk.Op, len(level))
		for i, p := range level {
			reads[i] = zk.Children(cmp.Or(p.path, "/"))
		}
		results, err := s.zk.Read(ctx, reads...)
		if err != nil {
			return nil, err
		}
		var below []place
		for i, p := range level {
			l := newListing(p.path, results[i])
			if p != start {
				tree[p.name] = l
			} else if l.err != nil {
				return nil, l.err
			}
			for _, child := range l.others {
				top := p.path == ""
				name := strings.TrimPrefix(p.name+"/"+unescape(child, top), "/")
				if strings.HasPrefix(name, prefix) && validSegment(child, top) {
					below = append(below, place{name, p.path + "/" + child})
				}
			}
			l.others = nil
		}
		level = below
	}
	return tree, nil
}

func (s *session) Observe(ctx context.Context, name string, yield func([]driver.Record) bool) error {
	if err := s.zk.Sync(ctx); err != nil {
		return translate(err)
	}
	// Most callers want one look, and that needs no watch.
	last, err := s.readQueue(ctx, name, s.zk.Read)
	for wanted := err == nil && yield(last); wanted && err == nil; {
		w := s.zk.NewWatcher()
		var queue []driver.Record
		if queue, err = s.readQueue(ctx, name, w.Read); err == nil {
			if !slices.EqualFunc(queue, last, sameRecord) {
				last, wanted = queue, yield(queue)
			}
			if wanted {
				err = w.Wait(ctx)
			}
		}
		w.Close()
	}
	return translate(err)
}

func sameRecord(a, b driver.Record) bool {
	return a.ID == b.ID && a.Held == b.Held && a.Note.Grant == b.Note.Grant && a.Note.Label == b.Note.Label
}

// readQueue returns one name's records. Whatever decides who holds is read through read.
func (s *session) readQueue(ctx context.Context, name string, read reader) ([]driver.Record, error) {
	path := s.path(name)
	dirs := []string{path, path + "/" + gatesDir, path + "/" + leasesDir}
	if _, err := read(ctx, zk.Exists(path)); err != nil {
		return nil, err
	}
	results, err := read(ctx, zk.Children(dirs[0]), zk.Children(dirs[1]), zk.Children(dirs[2]))
	if err != nil {
		return nil, err
	}
	home := newListing(path, results[0])
	if home.err != nil {
		return nil, home.err
	}
	var leases *listing
	if !errors.Is(results[2].Err, zk.ErrNoNode) {
		leases = newListing(dirs[2], results[2])
	}
	r := s.newRoll(name, home, newListing(dirs[1], results[1]), leases)
	if len(r.members) > 0 { // the first's note changes when a turn passes the lock on
		if _, err := read(ctx, zk.Get(r.members[0].path)); err != nil {
			return nil, err
		}
	}
	return s.describe(ctx, r)
}
