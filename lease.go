package holdfast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// Lease is a held lock. It must be released, even after a loss. It is safe for concurrent use.
type Lease struct {
	grant   *grant
	makeCtx sync.Once // most holders never ask for it
	ctx     context.Context

	// Guarded by locker.mu.
	cause    error                     // ErrReleased or ErrLost, once it has ended
	cancels  []context.CancelCauseFunc // of the contexts that end with it
	released bool
	outcome  error // of the release
}

func (l *Lease) locker() *Locker { return l.grant.entry.queue.locker }

// Name returns the lock's name, without a leading slash.
func (l *Lease) Name() string { return l.grant.name() }

// Token returns the fencing token of this grant.
func (l *Lease) Token() Token { return l.grant.token }

// Context ends when the lease does, and its [context.Cause] is then [ErrReleased] or [ErrLost].
// It carries the values of the context that the lock was asked for with, but not its deadline.
func (l *Lease) Context() context.Context {
	l.makeCtx.Do(func() { l.ctx = l.locker().bind(context.WithoutCancel(l.grant.call.ctx), []*Lease{l}) })
	return l.ctx
}

// Err returns nil while the lock is held, and then [ErrReleased] or [ErrLost] for good. It reads
// the clock itself, so it is right even just after a pause, before any timer has fired.
func (l *Lease) Err() error { return l.locker().check(l) }

// Expiry returns the earliest instant at which the back end could give the lock to another if
// this process fell silent. A holder that is cut off hears a tenth of the session time before it,
// and has until then to stop.
func (l *Lease) Expiry() time.Time { return l.grant.entry.session.Expiry() }

// Revoked is closed when the holder is asked to let go, by [Locker.Revoke] or [Locker.Shutdown].
// The lock stays held until it is released.
func (l *Lease) Revoked() <-chan struct{} {
	l.locker().mu.Lock()
	defer l.locker().unlock()
	return l.grant.revokedSignal()
}

// Release lets go of the lock, and returns [ErrLost] if it had been lost. Calling it again changes
// nothing. It works under a context that has already ended.
//
// If the lock does not stay in this process, it waits for the back end to free it: until ctx ends,
// and for a third of the session time at most. The Locker then goes on trying by itself.
func (l *Lease) Release(ctx context.Context) error { return l.locker().release(ctx, l) }

// Reenter adds one to the lock's hold count, and returns a lease for that hold with the same
// token. The lock is freed when every hold has been released, in any order.
func (l *Lease) Reenter() (*Lease, error) {
	l.locker().mu.Lock()
	defer l.locker().unlock()
	if err := l.check(time.Now()); err != nil {
		return nil, err
	}
	g, again := l.grant, &Lease{grant: l.grant}
	g.reentered = append(g.reentered, again)
	return again, nil
}

// Holds returns the hold count: how many leases of this grant have not been released.
func (l *Lease) Holds() int {
	l.locker().mu.Lock()
	defer l.locker().unlock()
	return l.grant.holds()
}

// Downgrade turns an exclusive lock into a shared one without letting go, for all of its holds.
// Readers next in the queue enter, and writers go on waiting. After an error it may still take
// effect, so the caller must stop writing either way. There is no upgrade, because two readers
// that both tried it would deadlock.
func (l *Lease) Downgrade(ctx context.Context) error {
	request, err := l.requestDowngrade()
	if request == nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-l.Context().Done():
		return l.Err()
	case <-request.done:
		return request.err
	}
}

func (l *Lease) requestDowngrade() (*downgrade, error) {
	l.locker().mu.Lock()
	defer l.locker().unlock()
	e := l.grant.entry
	if err := l.check(time.Now()); err != nil || e.queue.claim.Mode == driver.Shared {
		return nil, err
	}
	if e.queue.claim.Mode == driver.Limited {
		return nil, fmt.Errorf("%w: a semaphore cannot be downgraded", ErrInvalid)
	}
	if e.downgrade == nil {
		e.downgrade = &downgrade{done: make(chan struct{})}
		e.on(due)
	}
	return e.downgrade, nil
}

// check is Err for callers that have locker.mu.
func (l *Lease) check(now time.Time) error {
	if l.cause == nil {
		l.grant.entry.session.checkDeadline(now)
	}
	return l.cause
}

// end needs locker.mu.
func (l *Lease) end(cause error) {
	if l.cause == nil {
		l.cause = cause
		for _, cancel := range l.cancels {
			cancel(cause)
		}
		l.cancels = nil
	}
}

// release reports whether that was the grant's last hold. It needs locker.mu.
func (l *Lease) release(now time.Time) (last bool) {
	if l.released {
		return false
	}
	g := l.grant
	l.released, l.outcome = true, l.check(now)
	l.end(ErrReleased)
	g.reentered = slices.DeleteFunc(g.reentered, func(other *Lease) bool { return other == l })
	if last = g.holds() == 0; last {
		g.release()
	}
	return last
}

// check returns why the first of the leases that has ended did so.
func (l *Locker) check(leases ...*Lease) error {
	l.mu.Lock()
	defer l.unlock()
	return firstEnded(leases)
}

// firstEnded is check for callers that have locker.mu.
func firstEnded(leases []*Lease) error {
	now := time.Now()
	var checked *session // a set's locks mostly share one, and so its deadline
	for _, lease := range leases {
		if s := lease.grant.entry.session; s != checked && lease.cause == nil {
			s.checkDeadline(now)
			checked = s
		}
		if lease.cause != nil {
			return lease.cause
		}
	}
	return nil
}

// bind returns a context that ends with its parent or with any of the leases. They cancel it
// directly: context.AfterFunc would start a goroutine, which might run after the lock had passed on.
func (l *Locker) bind(parent context.Context, leases []*Lease) context.Context {
	ctx, cancel := context.WithCancelCause(&heldContext{parent, leases})
	l.mu.Lock()
	defer l.unlock()
	cancelWith(leases, cancel)
	return ctx
}

func cancelWith(leases []*Lease, cancel context.CancelCauseFunc) {
	for _, lease := range leases {
		if lease.cause != nil {
			cancel(lease.cause)
			return
		}
		lease.cancels = append(lease.cancels, cancel)
	}
}

// release lets go of the leases in one step, so that their entries leave in one write.
func (l *Locker) release(ctx context.Context, leases ...*Lease) error {
	var freed, removed []*Lease
	var removals []*removal
	l.mu.Lock()
	now, limit := time.Now(), l.time.releaseLimit()
	for _, lease := range leases {
		if !lease.release(now) {
			continue
		}
		if l.onEvent != nil {
			freed = append(freed, lease)
		}
		if g := lease.grant; !g.lost && g.entry.pendingRemoval() != nil {
			removed, removals = append(removed, lease), append(removals, g.entry.removal)
		}
	}
	if len(removals) > 0 {
		l.unlock()
		if ctx.Err() != nil {
			ctx = context.WithoutCancel(ctx)
		}
		awaitRemovals(ctx, removals, limit)
		l.mu.Lock()
	}
	defer l.unlock()
	for i, lease := range removed {
		if await.Closed(removals[i].done) {
			lease.outcome = removals[i].err
		}
		if errors.Is(lease.outcome, ErrLost) {
			l.afterUnlock(func() { l.reportLoss(lease.grant) })
		}
	}
	for _, lease := range freed {
		outcome := lease.outcome
		l.afterUnlock(func() { l.report(EventReleased, lease.grant, outcome) })
	}
	return worstOutcome(leases)
}

func worstOutcome(leases []*Lease) (err error) {
	for _, lease := range leases {
		if err == nil || errors.Is(lease.outcome, ErrLost) {
			err = lease.outcome
		}
	}
	return err
}
