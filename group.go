package holdfast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"
)

// Group is several locks held together.
type Group struct {
	leases []*Lease
	ctx    context.Context
	cancel context.CancelCauseFunc
}

// AcquireAll takes every named lock, or none. It takes them in byte order and each once, so that
// callers with overlapping names cannot deadlock. [Wait] bounds the whole call.
func (l *Locker) AcquireAll(ctx context.Context, names []string, options ...Option) (*Group, error) {
	c, err := newCall(options)
	if err != nil {
		return nil, err
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: no lock names", ErrInvalid)
	}
	sorted := make([]string, len(names))
	for i, name := range names {
		if sorted[i], err = CleanName(name); err != nil {
			return nil, err
		}
	}
	slices.Sort(sorted)
	sorted = slices.Compact(sorted)

	for deadline := time.Now().Add(c.wait); ; {
		group, err := l.acquireInOrder(ctx, sorted, c, deadline)
		if !errors.Is(err, ErrLost) {
			return group, err
		}
	}
}

// acquireInOrder returns ErrLost if an early lock was lost while a later one was awaited.
func (l *Locker) acquireInOrder(ctx context.Context, names []string, c *call, deadline time.Time) (*Group, error) {
	var group Group
	var grants []*grant
	group.ctx, group.cancel = context.WithCancelCause(context.WithoutCancel(ctx))
	waiting, stop := context.WithCancel(ctx)
	defer stop()
	defer context.AfterFunc(group.ctx, stop)()

	for _, name := range names {
		if c.wait > 0 {
			c.wait = max(time.Until(deadline), time.Nanosecond)
		}
		lease, err := l.acquire(waiting, name, c)
		if err == nil {
			lease.alsoCancel(group.cancel)
			group.leases, grants = append(group.leases, lease), append(grants, lease.grant)
		}
		if group.ctx.Err() != nil {
			err = ErrLost
		}
		if err != nil {
			group.cancel(err)
			_ = group.Release(context.WithoutCancel(ctx)) // nothing was done under them, so a loss is no news
			return nil, err
		}
	}
	group.ctx = holding(group.ctx, grants...)
	return &group, nil
}

// Leases returns the lease on each lock, in byte order of their names.
func (g *Group) Leases() []*Lease { return slices.Clone(g.leases) }

// Context ends as soon as any of the leases does, and with the same cause.
func (g *Group) Context() context.Context { return g.ctx }

// Err returns nil while every lock is held. Like [Lease.Err], it reads the clock itself.
func (g *Group) Err() error {
	for _, lease := range g.leases {
		if err := lease.Err(); err != nil {
			return err
		}
	}
	return nil
}

// Release releases every lock, as [Lease.Release] does, and returns [ErrLost] if any had been lost.
func (g *Group) Release(ctx context.Context) error {
	errs := make([]error, len(g.leases))
	var releases sync.WaitGroup
	for i, lease := range g.leases {
		releases.Go(func() { errs[i] = lease.Release(ctx) }) // together, so that they share a write
	}
	releases.Wait()
	if slices.Contains(errs, ErrLost) {
		return ErrLost
	}
	return errors.Join(errs...)
}
