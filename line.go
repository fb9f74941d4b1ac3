package holdfast

import (
	"container/list"
	"context"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// line is the local queue for one name. Its goroutine keeps one entry in the back end's queue for
// as long as anybody waits, and then the line is gone. A call that takes no turns has a line to itself.
type line struct {
	locker *Locker
	name   string
	claim  driver.Claim
	try    bool

	// Guarded by locker.mu.
	waiters   list.List
	tickets   uint64             // given out so far
	contended bool               // the lock is known to be another's, here or elsewhere
	turn      *turn              // the latest; nil until there is a session
	abandon   context.CancelFunc // stops the wait for a session or for the entry's grant
}

// waiter is one blocked call. Its results may be read without locker.mu once ready is closed.
type waiter struct {
	line      *line
	place     *list.Element // nil once it has its result
	ticket    uint64
	label     string
	since     time.Time
	values    context.Context // the caller's, for the lease's context to carry
	impatient bool            // waits only to learn whether the lock is free

	ready     chan struct{}
	lease     *Lease
	err       error
	cleanedUp <-chan struct{} // after a failure, closes when the entry made for it has gone
}

// newLine needs l.mu.
func (l *Locker) newLine(name string, c *call) *line {
	ln := &line{locker: l, name: name, claim: c.claim(), try: c.try()}
	l.lines[ln] = struct{}{}
	if c.takesTurns() {
		l.byName[name] = ln
	}
	l.goroutines.Go(ln.run)
	return ln
}

func (ln *line) run() {
	var t *turn
	for {
		if t == nil {
			if t = ln.nextTurn(); t == nil {
				return
			}
		}
		t = t.run()
	}
}

// nextTurn waits for a session. When nobody is left waiting it removes the line and returns nil.
func (ln *line) nextTurn() *turn {
	l := ln.locker
	l.mu.Lock()
	defer l.mu.Unlock()
	for ln.turn = nil; ln.waiters.Len() > 0; {
		if s := l.readySession(); s != nil {
			return ln.newTurn(s)
		}
		ctx, cancel := context.WithCancel(context.Background())
		ln.abandon = cancel
		err := l.awaitSession(ctx)
		abandoned := ctx.Err() != nil
		cancel()
		if err != nil && !abandoned {
			ln.refuseAll(err)
		}
	}
	delete(l.lines, ln)
	if l.byName[ln.name] == ln {
		delete(l.byName, ln.name)
	}
	return nil
}

// The methods below need locker.mu.

func (ln *line) add(w *waiter) {
	ln.tickets++
	w.line, w.ticket, w.place = ln, ln.tickets, ln.waiters.PushBack(w)
}

func (ln *line) first() *waiter {
	if front := ln.waiters.Front(); front != nil {
		return front.Value.(*waiter)
	}
	return nil
}

// excludes reports whether a local holder or waiter stands in the call's way.
func (ln *line) excludes(c *call) bool {
	t := ln.turn
	return ln.waiters.Len() > 0 || t != nil && t.holder != nil && !t.lost && !c.shared
}

func (ln *line) note(label string, since time.Time) driver.Note {
	return driver.Note{Host: ln.locker.host, PID: ln.locker.pid, Label: label, Since: since.Round(0)}
}

// markContended answers those who only wanted to know whether the lock was free.
func (ln *line) markContended() {
	if ln.contended {
		return
	}
	ln.contended = true
	for place := ln.waiters.Front(); place != nil; {
		w := place.Value.(*waiter)
		if place = place.Next(); w.impatient {
			w.refuse(ErrHeld)
		}
	}
}

func (ln *line) refuseAll(err error) {
	for w := ln.first(); w != nil; w = ln.first() {
		w.refuse(err)
	}
}

// refuse does nothing to a waiter that already has its result.
func (w *waiter) refuse(err error) {
	if w.place == nil {
		return
	}
	ln := w.line
	if ln.waiters.Len() == 1 && ln.abandon != nil {
		ln.abandon()
		if t := ln.turn; t != nil && t.granted == 0 {
			w.cleanedUp = t.left
		}
	}
	w.err = err
	w.wake()
}

func (w *waiter) wake() {
	w.line.waiters.Remove(w.place)
	w.place = nil
	close(w.ready)
}
