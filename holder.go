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
	l, s := t.line.locker, t.session
	mode := t.line.claim.Mode
	for settled := false; t.holding.Err() == nil; settled = true {
		ctx, cancel := context.WithCancel(t.holding)
		l.mu.Lock()
		t.interrupt = cancel
		holder, request := t.holder, t.downgrade
		l.mu.Unlock()

		var err error
		switch {
		case holder == nil:
		case request != nil && !isClosed(request.done):
			if request.err = t.describe(driver.Shared, holder); request.err == nil {
				mode, waited = driver.Shared, false
			}
			t.loseIfGone(request.err)
			close(request.done)
		case !settled:
			sleep(ctx, settleTime)
		case waited || holder.note().Grant != t.shown.Grant || holder.label != t.shown.Label:
			err, waited = t.describe(mode, holder), false
			t.loseIfGone(err)
		default:
			if err = s.retry(ctx, t.entry.Watch); err == nil {
				holder.revoke()
			} else if ctx.Err() == nil && !t.loseIfGone(err) {
				sleep(ctx, s.timeout/10)
			}
		}
		if err != nil && ctx.Err() == nil {
			l.log.Warn("cannot look after a held lock", "name", t.line.name, "error", err)
		}
		cancel()
	}
}

// describe makes one attempt for each change, as a listing is not worth failing a holder for.
func (t *turn) describe(mode driver.Mode, holder *grant) error {
	t.shown = holder.note()
	return t.session.retry(t.holding, func(ctx context.Context) error { return t.entry.Update(ctx, mode, t.shown) })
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

func (l *Locker) reportLoss(g *grant) {
	l.log.Warn("lock was lost", "name", g.turn.line.name, "token", g.token)
	l.report(EventLost, g.turn.line.name, g.since, ErrLost)
}
