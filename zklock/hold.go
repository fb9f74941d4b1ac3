package zklock

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
	"github.com/holdfast-go/holdfast/internal/zk"
)

func (e *entry) Update(ctx context.Context, mode driver.Mode, note driver.Note) error {
	if err := e.session.layout.allows(mode); err != nil {
		return err
	}
	if mode == e.request.Mode {
		if err := e.pace(ctx); err != nil {
			return err
		}
	}
	for {
		// The write names the version that was read, so that it erases no revocation unseen.
		version, err := e.inspect(ctx, e.session.zk.Read)
		if err == nil {
			err = e.rewrite(ctx, mode, e.data(note), version)
		}
		if !errors.Is(err, zk.ErrBadVersion) {
			return translate(err)
		}
	}
}

func (e *entry) rewrite(ctx context.Context, mode driver.Mode, data []byte, version int32) error {
	own := &e.nodes[0]
	if mode == driver.Shared {
		_, name := splitPath(own.path)
		if n, _ := parseNode(name); !n.shared {
			return e.downgrade(ctx, n, data, version)
		}
	}
	if e.session.layout.untouchable {
		return nil
	}
	result, err := e.session.zk.Do(ctx, zk.Set(own.path, data, version))
	if errors.Is(err, zk.ErrNoNode) {
		return driver.ErrGone
	}
	if err == nil {
		own.version = result.Stat.Version
	}
	return err
}

// downgrade swaps the writer's node for a reader's with the same number. Other programs' waiters
// then look again, and find it in the same place.
func (e *entry) downgrade(ctx context.Context, writer node, data []byte, version int32) error {
	t := e.tags()
	t.term = e.term
	path := fmt.Sprintf("%s%0*d", e.prefix(driver.Shared, t), sequenceDigits, writer.order)
	if writer.worn {
		path = e.prefix(driver.Shared, t) + lastSequence
	}
	return e.replace(ctx, &job{
		owner:   e,
		dir:     e.path,
		deletes: []zk.Op{zk.Delete(e.nodes[0].path, version)},
		creates: []zk.Op{zk.Create(path, data, zk.Ephemeral, e.session.acl)},
	})
}

// Watching or describing a held lock cannot be batched, and costs the server more than the lock itself.
// So when locks are taken in bulk, those beyond this rate get neither unless they are held a little longer.
const (
	tendBurst    = 500
	tendInterval = 10 * time.Millisecond
	tendDelay    = time.Second
)

func (e *entry) pace(ctx context.Context) (err error) {
	if !e.tended && !e.session.tending.take(1, tendBurst, tendInterval) {
		err = await.Sleep(ctx, tendDelay)
	}
	e.tended = err == nil
	return err
}

func (e *entry) Watch(ctx context.Context) error {
	if !e.revoked {
		if err := e.pace(ctx); err != nil {
			return err
		}
	}
	for {
		w := e.session.zk.NewWatcher()
		err := e.awaitRevocation(ctx, w)
		if w.Close(); err != nil || e.revoked && !e.told {
			e.told = e.told || err == nil
			return translate(err)
		}
	}
}

// revokePoll is how often the holder of an untouchable node looks for a revocation, which fires no watch.
const revokePoll = 500 * time.Millisecond

// awaitRevocation returns once there is a new revocation, or the entry's nodes may have changed.
func (e *entry) awaitRevocation(ctx context.Context, w *zk.Watcher) error {
	if _, err := e.inspect(ctx, w.Read); err != nil || e.revoked && !e.told {
		return err
	}
	for e.session.layout.untouchable && !e.revoked {
		brief, cancel := context.WithTimeout(ctx, revokePoll)
		err := w.Wait(brief)
		if cancel(); err == nil {
			return nil
		}
		if _, err := e.inspect(ctx, e.session.zk.Read); err != nil || e.revoked {
			return err
		}
	}
	return w.Wait(ctx)
}

// inspect checks that the entry's nodes stand, notes a revocation, and returns the first's version.
func (e *entry) inspect(ctx context.Context, read reader) (int32, error) {
	if err := e.settle(ctx); err != nil {
		return 0, err
	}
	if len(e.nodes) == 0 {
		return 0, driver.ErrGone
	}
	results, err := read(ctx, gets(e.paths())...)
	if err != nil {
		return 0, err
	}
	for i, result := range results {
		switch {
		case result.Err != nil && !errors.Is(result.Err, zk.ErrNoNode):
			return 0, fmt.Errorf("%w: %s", result.Err, e.nodes[i].path)
		case result.Stat.Czxid != e.nodes[i].czxid:
			return 0, driver.ErrGone
		case result.Stat.Version != e.nodes[i].version && isRevocation(result.Data),
			result.Stat.ACLVersion > 0 && e.session.layout.untouchable:
			e.revoked = true
		}
	}
	return results[0].Stat.Version, nil
}
