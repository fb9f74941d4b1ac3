package zklock

import (
	"context"
	"errors"
	"fmt"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// single is the recipe of layout=node: whoever creates the path holds it, and nobody queues.
type single struct{ *entry }

func (s *single) candidates(context.Context) ([]string, error) { return []string{s.path}, nil }

func (s *single) join(ctx context.Context) (bool, error) {
	if taken, err := s.take(ctx); taken || err != nil {
		return taken, err
	}
	_, err := s.stands(ctx, s.session.zk.Read)
	return false, err
}

func (s *single) wait(ctx context.Context) error {
	for len(s.nodes) == 0 {
		w := s.session.zk.NewWatcher()
		stands, err := s.stands(ctx, w.Read)
		if stands {
			err = w.Wait(ctx)
		}
		w.Close()
		if err == nil {
			_, err = s.take(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (s *single) take(ctx context.Context) (bool, error) {
	if len(s.nodes) > 0 {
		return true, nil
	}
	dir, _ := splitPath(s.path)
	create := zk.Create(s.path, s.data(s.request.Note), zk.Ephemeral, s.session.acl)
	// Each name has its own node, so those of one directory may share a zxid.
	err := s.replace(ctx, &job{owner: s.entry, dir: dir, creates: []zk.Op{create}, shared: true})
	if errors.Is(err, zk.ErrNodeExists) {
		return false, nil
	}
	return err == nil, err
}

// stands reports whether the path is somebody's lock. A node that will never go is an error.
func (s *single) stands(ctx context.Context, read reader) (bool, error) {
	results, err := read(ctx, zk.Get(s.path))
	switch {
	case err != nil || errors.Is(results[0].Err, zk.ErrNoNode):
		return false, err
	case results[0].Err != nil:
		return false, fmt.Errorf("%w: %s", results[0].Err, s.path)
	case results[0].Stat.Owner != 0:
		return true, nil
	}
	listings, err := s.session.list(ctx, s.path)
	if err != nil {
		return false, err
	}
	for _, n := range listings[0].nodes {
		if n.isLock() {
			return false, nodeLayout.mismatch(listings[0].path(&n), n.layout)
		}
	}
	return false, fmt.Errorf("%w: %s is not ephemeral, so it is the parent of other locks; use layout=curator or that of its other users",
		driver.ErrMismatch, s.path)
}

// leavingVersion is above any that a holder's node reaches through its updates and revocations.
const leavingVersion = 8

// vacate deletes the entry's node, and reports whether it had gone already.
//
// Every holder has the same path, and a delete can name only a path and a version. One that landed
// late, or after a break, would remove the next holder. So the node is first raised to a version
// that no holder has, and the delete names that.
func (s *single) vacate(ctx context.Context) (gone bool, err error) {
	for len(s.nodes) > 0 {
		version, err := s.inspect(ctx, s.session.zk.Read)
		if err == nil {
			version, err = s.markLeaving(ctx, version)
		}
		if err == nil {
			err = s.replace(ctx, &job{deletes: []zk.Op{zk.Delete(s.path, version)}})
		}
		if errors.Is(err, driver.ErrGone) {
			s.nodes = nil
			return true, nil
		} else if err != nil && !errors.Is(err, zk.ErrBadVersion) {
			return false, err
		}
	}
	return false, nil
}

// markLeaving raises the node from the given version in one transaction, and returns its new one.
func (s *single) markLeaving(ctx context.Context, version int32) (int32, error) {
	var writes []zk.Op
	for data := s.data(s.request.Note); version < leavingVersion; version++ {
		writes = append(writes, zk.Set(s.path, data, version))
	}
	if len(writes) == 0 {
		return version, nil
	}
	results, err := s.session.zk.Multi(ctx, writes...)
	if errors.Is(err, zk.ErrNoNode) || err == nil && results[0].Stat.Czxid != s.nodes[0].czxid {
		return 0, driver.ErrGone
	}
	return version, err
}
