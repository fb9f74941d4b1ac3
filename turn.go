package holdfast

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// turnTime is how long a process may go on handing a lock to its own waiters.
const turnTime = 5 * time.Millisecond

// turn is the life of one entry in the back end's queue: it waits, it holds while the lock passes
// among the line's waiters, and it leaves. Only the line's goroutine calls the entry, until insist takes over.
type turn struct {
	line    *line
	session *session
	entry   driver.Entry
	shown   driver.Note // what the back end says of the entry

	waiting context.Context // ends if nobody wants the entry any more
	abandon context.CancelFunc
	nudged  chan struct{} // tells the line's goroutine that a short hold has ended or changed
	left    chan struct{} // closed once the entry has gone, or cannot be removed
	outcome error         // of leaving; may be read once left is closed

	// Guarded by locker.mu.
	trouble    error // why the last attempt to join came to nothing
	term       int64
	began      time.Time
	lastTicket uint64 // later arrivals wait for the next turn, or other processes would starve
	granted    int
	holder     *grant
	lost       bool
	downgrade  *downgrade
	interrupt  context.CancelFunc // does for a long hold what nudged does for a short one
}

// newTurn needs locker.mu and a waiter.
func (ln *line) newTurn(s *session) *turn {
	s.users++
	first := ln.first()
	t := &turn{line: ln, session: s, shown: ln.note(first.label, first.since), left: make(chan struct{})}
	t.entry = s.NewEntry(driver.Request{Name: ln.name, Claim: ln.claim, Note: t.shown, Try: ln.try})
	t.waiting, t.abandon = context.WithCancel(s.ctx)
	ln.turn, ln.abandon = t, t.abandon
	return t
}

// run returns the next turn, if its entry was offered to the driver along with this one's removal.
func (t *turn) run() *turn {
	waited, err := t.await()
	if t.begin(err) {
		t.hold(waited)
	}
	return t.leave()
}

// await returns nil once the entry holds.
func (t *turn) await() (waited bool, err error) {
	s, l := t.session, t.line.locker
	err = s.retry(t.waiting, func(ctx context.Context) error {
		granted, err := t.entry.Join(ctx)
		waited = !granted
		if errors.Is(err, ErrUnavailable) {
			l.mu.Lock()
			t.trouble = err
			l.mu.Unlock()
		}
		return err
	})
	if err == nil && waited {
		l.mu.Lock()
		t.line.markContended()
		l.mu.Unlock()
		if err = t.waiting.Err(); err == nil {
			err = s.retry(t.waiting, t.entry.Wait)
		}
	}
	if err == nil {
		err = s.freshen(t.waiting)
	}
	return waited, err
}

// begin acts on the result of await, and reports whether a waiter now holds the lock.
func (t *turn) begin(err error) bool {
	ln, s, l := t.line, t.session, t.line.locker
	if err == nil {
		if t.term = t.entry.Term(); t.term < 1 || t.term > maxTerm {
			err = fmt.Errorf("the back end's term %d does not fit in a token", t.term)
		}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	defer t.abandon()
	switch {
	case t.waiting.Err() != nil, errors.Is(err, driver.ErrGone):
		return false // whoever still waits queues again
	case errors.Is(err, driver.ErrFull):
		if err := l.overflow(s); err != nil {
			ln.refuseAll(err)
		}
		return false
	case err != nil:
		ln.refuseAll(err)
		return false
	}
	t.began, t.lastTicket = time.Now(), ln.tickets
	if !t.handOn(t.began) {
		return false
	}
	t.nudged = make(chan struct{}, 1)
	s.turns[t] = struct{}{}
	s.watchDeadline()
	ln.markContended()
	return true
}

// handOn grants the lock to the next waiter, if the turn allows. It needs locker.mu.
func (t *turn) handOn(now time.Time) bool {
	w := t.line.first()
	if w == nil || w.ticket > t.lastTicket || t.granted == grantsPerTurn || now.Sub(t.began) > turnTime ||
		t.downgrade != nil || !t.session.live(now) {
		return false
	}
	t.holder = &grant{turn: t, token: newToken(t.term, t.granted), label: w.label, since: now}
	t.granted++
	t.session.users++
	t.line.locker.grants++
	w.lease = t.holder.newLease(w.values)
	w.wake()
	return true
}

// end needs locker.mu.
func (t *turn) end() {
	delete(t.session.turns, t)
	t.nudge()
	t.line.contended = t.line.waiters.Len() > 0
}

// lose tells the holder, if there is one. It needs locker.mu.
func (t *turn) lose() {
	if t.holder == nil || t.lost {
		return
	}
	t.lost = true
	for _, lease := range t.holder.leases {
		lease.end(ErrLost)
	}
	t.end()
}

func (t *turn) leave() (next *turn) {
	ln, s, l := t.line, t.session, t.line.locker
	var nextEntry driver.Entry
	l.mu.Lock()
	lost, holder := t.lost, t.holder
	if t.granted > 0 && ln.waiters.Len() > 0 && s == l.current {
		next = ln.newTurn(s)
		nextEntry = next.entry
	}
	l.mu.Unlock()
	if lost && holder != nil {
		l.reportLoss(holder)
	}

	// An ended session takes its entries with it, but only after its holders have let go.
	err := s.ctx.Err()
	if err == nil {
		err = s.retry(s.ctx, func(ctx context.Context) error { return t.entry.Leave(ctx, nextEntry) })
	}

	l.mu.Lock()
	defer l.mu.Unlock()
	switch {
	case errors.Is(err, driver.ErrGone), errors.Is(err, driver.ErrExpired) && l.ctx.Err() == nil: // not by our own Close
		t.outcome = ErrLost
	case err != nil && s.ctx.Err() == nil:
		t.outcome = fmt.Errorf("release %q: %w", ln.name, err)
		l.retire(s) // it takes the entry with it, but only once its other locks have been released
		l.goroutines.Go(t.insist)
		if next != nil {
			next.abandon() // or it would wait behind this entry, and keep the session open
		}
	}
	close(t.left)
	s.done()
	return next
}

// insist repeats a removal that the back end refused, for as long as the session lasts.
func (t *turn) insist() {
	s := t.session
	for retries := (backoff{longest: s.timeout / 10}); retries.pause(s.ctx); {
		if err := t.entry.Leave(s.ctx, nil); err == nil || errors.Is(err, driver.ErrGone) {
			return
		}
	}
}
