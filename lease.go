package holdfast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// Lease is a held lock. It must be released, even after a loss. It is safe for concurrent use.
type Lease struct {
	grant  *grant
	ctx    context.Context
	cancel context.CancelCauseFunc

	// Guarded by locker.mu.
	cancelWork context.CancelCauseFunc // ends the context of a Do or a Group in the same step
	released   bool
	outcome    error
}

// Name returns the lock's name, without a leading slash.
func (l *Lease) Name() string { return l.grant.turn.line.name }

// Token returns the fencing token of this grant.
func (l *Lease) Token() Token { return l.grant.token }

// Context ends when the lease does, and its [context.Cause] is then [ErrReleased] or [ErrLost].
// It carries the values of the context that the lock was asked for with, but not its deadline.
func (l *Lease) Context() context.Context { return l.ctx }

// Err returns nil while the lock is held, and then [ErrReleased] or [ErrLost] for good. It reads
// the clock itself, so it is right even just after a pause, before any timer has fired.
func (l *Lease) Err() error {
	if s := l.grant.turn.session; l.ctx.Err() == nil && !time.Now().Before(s.deadline()) {
		s.locker.mu.Lock()
		defer s.locker.mu.Unlock()
		if l.ctx.Err() == nil {
			s.end()
		}
	}
	return context.Cause(l.ctx)
}

// Expiry returns the earliest instant at which the back end could give the lock to another if
// this process fell silent. A holder that is cut off hears a tenth of the session time before it,
// and has until then to stop.
func (l *Lease) Expiry() time.Time { return l.grant.turn.session.Expiry() }

// Revoked is closed when somebody asks the holder to let go, with [Locker.Revoke]. The lock stays
// held until it is released.
func (l *Lease) Revoked() <-chan struct{} {
	l.grant.locker().mu.Lock()
	defer l.grant.locker().mu.Unlock()
	return l.grant.revokedSignal()
}

// Release lets go of the lock, and returns [ErrLost] if it had been lost. Calling it again changes
// nothing. It works under a context that has already ended.
//
// If no local waiter takes over, it waits for the back end to free the lock: until ctx ends, and
// for a third of the session time at most. The Locker then goes on trying by itself.
func (l *Lease) Release(ctx context.Context) error {
	g, t, locker := l.grant, l.grant.turn, l.grant.locker()
	locker.mu.Lock()
	if l.released {
		defer locker.mu.Unlock()
		return l.outcome
	}
	now := time.Now()
	if t.lost || !t.session.live(now) {
		l.outcome = ErrLost
	}
	l.released = true
	l.end(ErrReleased)
	g.leases = slices.DeleteFunc(g.leases, func(other *Lease) bool { return other == l })
	outcome, free := l.outcome, len(g.leases) == 0
	endedTurn := free && g.release(now)
	locker.mu.Unlock()

	if endedTurn {
		outcome = l.awaitRemoval(ctx)
	}
	if free {
		locker.report(EventReleased, l.Name(), g.since, outcome)
	}
	return outcome
}

func (l *Lease) awaitRemoval(ctx context.Context) error {
	t, locker := l.grant.turn, l.grant.locker()
	if ctx.Err() != nil {
		ctx = context.WithoutCancel(ctx)
	}
	if !locker.awaitClose(t.left, ctx.Done(), t.session.timeout/3) || !isClosed(t.left) || t.outcome == nil {
		return nil
	}
	if errors.Is(t.outcome, ErrLost) {
		locker.reportLoss(l.grant)
	}
	locker.mu.Lock()
	defer locker.mu.Unlock()
	l.outcome = t.outcome
	return l.outcome
}

// Reenter adds one to the lock's hold count, and returns a lease for that hold with the same
// token. The lock is freed when every hold has been released, in any order.
func (l *Lease) Reenter() (*Lease, error) {
	l.grant.locker().mu.Lock()
	defer l.grant.locker().mu.Unlock()
	if err := l.check(); err != nil {
		return nil, err
	}
	return l.grant.newLease(context.WithoutCancel(l.ctx)), nil
}

// Holds returns the hold count: how many leases of this grant have not been released.
func (l *Lease) Holds() int {
	l.grant.locker().mu.Lock()
	defer l.grant.locker().mu.Unlock()
	return len(l.grant.leases)
}

// Downgrade turns an exclusive lock into a shared one without letting go, for all of its holds.
// Readers next in the queue enter, and writers go on waiting. If ctx ends first it may still take
// effect. There is no upgrade, because two readers that both tried it would deadlock.
func (l *Lease) Downgrade(ctx context.Context) error {
	request, err := l.requestDowngrade()
	if request == nil {
		return err
	}
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-l.ctx.Done():
	case <-request.done:
		if request.err == nil || l.ctx.Err() == nil {
			return request.err
		}
	}
	return context.Cause(l.ctx)
}

func (l *Lease) requestDowngrade() (*downgrade, error) {
	t := l.grant.turn
	l.grant.locker().mu.Lock()
	defer l.grant.locker().mu.Unlock()
	if err := l.check(); err != nil || t.line.claim.Mode == driver.Shared {
		return nil, err
	}
	if t.line.claim.Mode == driver.Limited {
		return nil, fmt.Errorf("%w: a semaphore cannot be downgraded", ErrInvalid)
	}
	if t.downgrade == nil {
		t.downgrade = &downgrade{done: make(chan struct{})}
		t.nudge()
	}
	return t.downgrade, nil
}

// check is Err for callers that have locker.mu.
func (l *Lease) check() error {
	if l.ctx.Err() == nil {
		l.grant.turn.session.live(time.Now())
	}
	return context.Cause(l.ctx)
}

// end needs locker.mu.
func (l *Lease) end(cause error) {
	l.cancel(cause)
	if l.cancelWork != nil {
		l.cancelWork(cause)
	}
}

// alsoCancel has the lease's end call cancel directly. context.AfterFunc would start a goroutine,
// which might run only after the lock had passed on.
func (l *Lease) alsoCancel(cancel context.CancelCauseFunc) {
	l.grant.locker().mu.Lock()
	defer l.grant.locker().mu.Unlock()
	l.cancelWork = cancel
	if l.ctx.Err() != nil {
		cancel(context.Cause(l.ctx))
	}
}
