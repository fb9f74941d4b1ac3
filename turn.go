package holdfast

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// turn is the time for which an entry holds, while the lock passes in memory among local callers.
type turn struct {
	began     time.Time
	grants    int32
	watch     driver.OpKind // the Watch or Keep that is in force, or else zero
	holder    *grant        // nil unless the entry is held
	shown     shownHolder
	downgrade *downgrade
}

// shownHolder is what listings say of an entry.
type shownHolder struct {
	label    string
	since    time.Time
	grant    int32
	kept     bool // see [driver.Note] for these two
	keeps    bool
	outdated bool // it still shows when the wait began, or an update may have been lost
}

// downgrade is a holder's request to become a reader. err may be read once done is closed.
type downgrade struct {
	done  chan struct{}
	err   error
	ended bool
}

// begin starts the turn. After a long wait, a pause or an outage the session's deadline may be too
// near for that, although the session lives.
func (e *entry) begin() {
	now := time.Now()
	switch {
	case e.term < 1 || e.term > maxTerm:
		e.queue.refuseAll(fmt.Errorf("the back end's term %d does not fit in a token", e.term))
	case e.session.fresh(now):
		e.began = now
		e.session.watchDeadline()
		e.grantNext(now)
	default:
		e.enter(renewing)
		e.session.freshen()
	}
}

// grantNext gives the lock to the first local waiter.
func (e *entry) grantNext(now time.Time) {
	w := e.queue.waiters.first()
	e.enter(held)
	e.holder = newGrant(e, w.call, now)
	e.grants++
	e.setTimer(e.longAt())
	w.answer(&e.holder.first, nil)
	e.queue.markBusy()
}

// canGrant reports whether the entry has a token left, and a new holder would have time to work.
func (e *entry) canGrant(now time.Time) bool {
	return e.grants < driver.GrantsPerTerm && e.downgrade == nil && e.session.fresh(now)
}

// passOn follows a release. The lock goes to the next local waiter while the turn lasts, even one
// who came during it. After that the process must queue again, or other processes would starve.
func (e *entry) passOn() {
	last, now := e.holder, time.Now()
	e.holder = nil
	switch {
	case e.queue.waiters.len > 0 && now.Sub(e.began) <= turnTime && e.canGrant(now):
		e.grantNext(now)
	case !e.keep(last.call, now):
		e.leave()
	}
}

// lose tells the holder that its lock has gone.
func (e *entry) lose() {
	e.holder.lose()
	e.holder = nil
	e.leave()
}

func (e *entry) revoke() {
	e.stopKeeping()
	e.holder.revoke()
}

// longAt returns when the hold counts as a long one. A lock that is to be kept cannot put that off
// until it listens for waiters.
func (e *entry) longAt() time.Time {
	g := e.holder
	if c := g.call; c.rare() || c.keepWith != nil && e.watch == driver.Keep {
		return g.since.Add(longDependentHold)
	}
	return g.since.Add(longHold)
}

// watchHolder starts to look after a holder that has turned out to be a long one: it is to hear of
// a revocation or a break, and listings are to show it.
func (e *entry) watchHolder() {
	g := e.holder
	downgrading := e.downgrade != nil && !e.downgrade.ended
	if at := e.longAt(); time.Now().Before(at) && !downgrading {
		e.setTimer(at)
		return
	}
	keeps := g.call.keep > 0 && !e.inDemand
	if shown := e.shown; downgrading || shown.outdated || shown.kept || shown.grant != e.grants-1 || shown.label != g.call.label {
		e.show(shownHolder{label: g.call.label, since: g.since, grant: e.grants - 1, keeps: keeps})
	}
	if keeps {
		// Another process may queue during this hold. Unless we hear of it before the release, the lock
		// is kept, and the next local caller overtakes that process.
		e.setWatch(driver.Keep)
	}
	e.setWatch(driver.Watch)
}

// watchAgainLater follows a failed Update, Watch or Keep. None is worth failing a holder for.
func (e *entry) watchAgainLater() {
	e.stopKeeping()
	e.watch = 0
	if errors.Is(e.err, ErrUnavailable) {
		e.shown.outdated = true
		e.retryLater()
		return
	}
	e.endDowngrade()
	e.setTimer(time.Now().Add(e.session.time.heartbeat()))
	l, name, err := e.queue.locker, e.queue.name, e.err
	l.afterUnlock(func() { l.log.Warn("cannot look after a held lock", "name", name, "error", err) })
}

func (e *entry) endDowngrade() {
	if d := e.downgrade; d != nil && !d.ended {
		d.ended, d.err = true, e.err
		close(d.done)
	}
}

func (e *entry) show(holder shownHolder) {
	e.shown = holder
	request := driver.Request{Claim: e.queue.claim, Note: e.note()}
	if e.downgrade != nil && e.downgrade.err == nil {
		request.Mode = driver.Shared
	}
	e.send(driver.Update, request)
}

func (e *entry) setWatch(kind driver.OpKind) {
	if e.watch != kind {
		e.watch = kind
		e.send(kind, driver.Request{})
	}
}

func (e *entry) note() driver.Note {
	l, shown := e.queue.locker, e.shown
	return driver.Note{
		Host: l.host, PID: l.pid, Label: shown.label, Since: shown.since.Round(0), Grant: int(shown.grant), Kept: shown.kept, Keeps: shown.keeps,
	}
}
