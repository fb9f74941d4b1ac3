package holdfast

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	// answerTime is what a bounded wait adds for a first answer that is still on its way.
	answerTime = 500 * time.Millisecond
	// cleanupTime is how long a failed call waits for its entry to go, so that the caller's next
	// call does not find the lock awaited by its own ghost.
	cleanupTime = 100 * time.Millisecond
)

// Do runs fn under the named lock, and holds it until fn returns or panics. fn's context ends
// when ctx does, or when the lock is lost. If the lock was lost, Do's error wraps [ErrLost] even
// though fn returned nil: what fn did may have overlapped with the next holder.
func (l *Locker) Do(ctx context.Context, name string, fn func(context.Context, *Lease) error, options ...Option) (err error) {
	lease, err := l.Acquire(ctx, name, options...)
	if err != nil {
		return err
	}
	defer func() {
		switch releaseErr := lease.Release(context.WithoutCancel(ctx)); {
		case err == nil:
			err = releaseErr
		case releaseErr != nil && !errors.Is(err, releaseErr):
			err = errors.Join(err, releaseErr)
		}
	}()
	work, cancel := context.WithCancelCause(holding(ctx, lease.grant))
	lease.alsoCancel(cancel)
	if err := lease.Err(); err != nil {
		return err
	}
	return fn(work, lease)
}

// TryAcquire takes the named lock only if nobody holds or awaits it, and returns [ErrHeld]
// otherwise. It waits for an unreachable back end for half the session time, and then returns
// [ErrUnavailable].
func (l *Locker) TryAcquire(ctx context.Context, name string, options ...Option) (*Lease, error) {
	return l.Acquire(ctx, name, append(options[:len(options):len(options)], Wait(0))...)
}

// Acquire waits for the named lock, through outages and expired sessions. ctx bounds only the
// wait: the lease lasts until it is released or lost. After an error nothing is held.
func (l *Locker) Acquire(ctx context.Context, name string, options ...Option) (*Lease, error) {
	name, err := CleanName(name)
	if err != nil {
		return nil, err
	}
	c, err := newCall(options)
	if err != nil {
		return nil, err
	}
	return l.acquire(ctx, name, c)
}

func (l *Locker) acquire(ctx context.Context, name string, c *call) (*Lease, error) {
	w := &waiter{label: c.label, since: time.Now(), values: context.WithoutCancel(ctx), ready: make(chan struct{}), impatient: c.try()}
	err := ctx.Err()
	if err == nil && ctx.Value(heldKey{l, name}) != nil {
		err = ErrDeadlock
	}
	if err == nil {
		err = l.enqueue(name, c, w)
	}
	if err == nil {
		err = l.await(ctx, c, w)
	}
	if err != nil {
		l.report(EventFailed, name, w.since, err)
		return nil, fmt.Errorf("acquire %q: %w", name, err)
	}
	l.report(EventAcquired, name, w.since, nil)
	return w.lease, nil
}

func (l *Locker) enqueue(name string, c *call, w *waiter) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	ln := l.byName[name]
	switch {
	case l.drained != nil:
		return ErrClosed
	case ln != nil && c.try() && c.limit == nil && ln.excludes(c):
		return ErrHeld
	case ln == nil || !c.takesTurns():
		ln = l.newLine(name, c)
	}
	ln.add(w)
	return nil
}

// await returns nil once w has a lease. A grant that races with the caller's giving up wins.
func (l *Locker) await(ctx context.Context, c *call, w *waiter) error {
	if !c.bounded {
		select {
		case <-w.ready:
		case <-ctx.Done():
		}
	} else if c.try() || !l.awaitClose(w.ready, ctx.Done(), c.wait) {
		l.awaitClose(w.ready, ctx.Done(), l.losePatience(c, w))
	}

	if !isClosed(w.ready) {
		l.mu.Lock()
		if err := ctx.Err(); err != nil {
			w.refuse(err)
		} else if t := w.line.turn; t != nil && t.trouble != nil {
			w.refuse(t.trouble)
		} else {
			w.refuse(l.unavailable())
		}
		l.mu.Unlock()
	}
	if w.cleanedUp != nil {
		l.awaitClose(w.cleanedUp, nil, cleanupTime)
	}
	return w.err
}

// losePatience ends a wait whose time is up. If it is not yet known whether the lock is taken,
// it returns how long the answer may still take.
func (l *Locker) losePatience(c *call, w *waiter) time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	w.impatient = true
	switch {
	case c.try():
		return l.patience()
	case l.trouble != nil:
		w.refuse(l.trouble)
	case w.line.contended:
		w.refuse(ErrHeld)
	}
	return answerTime
}
