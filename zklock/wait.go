package zklock

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/internal/zk"
)

// briefWait is how long a waiter watches only the node ahead, and not yet its own.
const briefWait = 100 * time.Millisecond

// baton returns the path by which the owner of a node says that it leaves as the exclusive holder,
// or "" if it cannot. No lock name has such a path.
//
// When the node ahead goes, a waiter cannot tell a release from a wait given up, and would have to
// read the queue again while the lock stands idle. So a holder creates and deletes its baton in the
// transaction that removes its node. Nobody ever lists the baton, but a watch on it fires.
func baton(path string) string {
	dir, name := splitPath(path)
	if n, _ := parseNode(name); !n.ours() || !n.isLock() || n.shared {
		return ""
	}
	return dir + "/" + escapeMark + name + "-left"
}

// passingBaton returns the deletes with which a holder leaves, or nil for the plain ones. One that
// did not have to wait takes it that nobody else does.
func (e *entry) passingBaton() []zk.Op {
	if !e.waited || e.term == 0 {
		return nil
	}
	path := baton(e.nodes[0].path)
	if path == "" {
		return nil
	}
	return []zk.Op{
		zk.Create(path, nil, zk.Persistent, zk.OpenACL),
		zk.Delete(path, zk.AnyVersion),
		zk.Delete(e.nodes[0].path, zk.AnyVersion),
	}
}

// awaitBaton is await, and also reports whether the blocker passed the lock to this entry.
func (e *entry) awaitBaton(ctx context.Context, blocker string) (passed bool, err error) {
	path := baton(blocker)
	if path == "" {
		return false, e.await(ctx, blocker)
	}
	e.waited = true
	w := e.session.zk.NewWatcher()
	results, err := w.Read(ctx, zk.Exists(path), zk.Get(blocker), zk.Get(e.nodes[0].path))
	standing := err == nil && results[2].Err == nil
	if standing && results[1].Err == nil {
		err = w.Wait(ctx)
	}
	// Had the entry's own node gone before the baton came, that would have been reported first.
	if standing && err == nil && w.First() == path {
		e.watcher = w
		return true, nil
	}
	w.Close()
	if standing && errors.Is(results[1].Err, zk.ErrNoAuth) {
		err = e.await(ctx, blocker)
	}
	return false, err
}

// await returns once the blocker or the entry's own node may have gone.
func (e *entry) await(ctx context.Context, blocker string) error {
	e.waited = true
	w := e.session.zk.NewWatcher()
	defer w.Close()
	results, err := w.Read(ctx, zk.Get(blocker))
	if err == nil && errors.Is(results[0].Err, zk.ErrNoAuth) {
		dir, name := splitPath(blocker)
		if results, err = w.Read(ctx, zk.Children(dir)); err == nil && !slices.Contains(results[0].Children, name) {
			return nil
		}
	}
	if err != nil || results[0].Err != nil {
		return err
	}
	return e.sleep(ctx, w)
}

// sleep waits for w. It returns ErrGone if the entry's node is removed meanwhile.
func (e *entry) sleep(ctx context.Context, w *zk.Watcher) error {
	brief, cancel := context.WithTimeout(ctx, briefWait)
	defer cancel()
	if w.Wait(brief) == nil {
		return nil
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	if _, err := e.inspect(ctx, w.Read); err != nil {
		return err
	}
	return w.Wait(ctx)
}
