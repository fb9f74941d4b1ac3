package holdfast

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// settleTime is how long a lock is held before its entry is watched and described. Short holds
// thus cost nothing extra. It exceeds turnTime, so the holder by then is the turn's last.
const settleTime = 50 * time.Millisecond

// downgrade is a holder's request to become a reader.
type downgrade struct {
	done chan struct{}
	err  error
}

// hold returns when the turn has ended. Meanwhile it keeps the back end's picture of the holder
// true, and tells the holder of a revocation or a break.
func (t *turn) hold(waited bool) {
	l, mode := t.line.locker, t.line.claim.Mode
	l.awaitClose(t.nudged, nil, settleTime)
	for {
		ctx, holder, request := t.look()
		if holder == nil {
			return
		}
		var err error
		switch {
		case request != nil && !isClosed(request.done):
			if err = t.describe(ctx, driver.Shared, holder); err == nil {
				mode, waited = driver.Shared, false
			}
			t.loseIfGone(err)
			request.err = err
			close(request.done)
		case waited || holder.note().Grant != t.shown.Grant || holder.label != t.shown.Label:
			err, waited = t.describe(ctx, mode, holder), false
			t.loseIfGone(err)
		default:
			if err = t.session.retry(ctx, t.entry.Watch); err == nil {
				holder.revoke()
			} else if !t.loseIfGone(err) {
				sleep(ctx, t.session.timeout/10)
			}
		}
		if err != nil && ctx.Err() == nil {
			l.log.Warn("cannot look after a held lock", "name", t.line.name, "error", err)
		}
	}
}

// look returns the holder, or nil if the turn has ended, and a context that ends at the next nudge.
func (t *turn) look() (ctx context.Context, holder *grant, request *downgrade) {
	t.line.locker.mu.Lock()
	defer t.line.locker.mu.Unlock()
	if t.holder == nil || t.lost {
		return nil, nil, nil
	}
	t.nudge()
	ctx, t.interrupt = context.WithCancel(context.Background())
	return ctx, t.holder, t.downgrade
}

// nudge makes the line's goroutine look at the holder again. It needs locker.mu.
func (t *turn) nudge() {
	if t.interrupt != nil {
		t.interrupt()
	}
	select {
	case t.nudged <- struct{}{}:
	default:
	}
}

// describe makes one attempt for each change, as a listing is not worth failing a holder for.
func (t *turn) describe(ctx context.Context, mode driver.Mode, holder *grant) error {
	t.shown = holder.note()
	return t.session.retry(ctx, func(ctx context.Context) error { return t.entry.Update(ctx, mode, t.shown) })
}

func (t *turn) loseIfGone(err error) bool {
	if !errors.Is(err, driver.ErrGone) {
		return false
	}
	t.line.locker.mu.Lock()
	defer t.line.locker.mu.Unlock()
	t.lose()
	return true
}
