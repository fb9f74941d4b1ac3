package holdfast

import (
	"errors"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// localQueue is the callers in this process who wait for one name behind one entry. A call that
// takes no turns has a queue to itself. It is guarded by locker.mu.
type localQueue struct {
	locker  *Locker
	name    string
	claim   driver.Claim
	try     bool // its entry is for one TryAcquire
	strict  bool
	rare    bool // see [driver.Request]
	busy    bool // the lock is known to be another's, here or elsewhere
	waiters list[waiter]
	entry   *entry // nil once nobody holds, keeps or awaits the lock
}

// waiter is one call's wait for one name.
type waiter struct {
	call       *call
	name       string
	onlyIfFree bool // it waits only to learn whether the lock is free

	queue *localQueue // nil unless it is waiting
	place link[waiter]

	lease   *Lease
	err     error
	removal *removal // after a failure, of the entry that was made for it
}

// enqueue starts a wait. It needs l.mu.
func (l *Locker) enqueue(w *waiter) {
	c, q := w.call, l.queues[w.name]
	if q != nil && !c.joins(q) {
		q.entry.on(wanted) // a kept entry must not stand in the way of its own process
		q = nil
	}
	c.unanswered++
	switch {
	case l.drained != nil:
		w.answer(nil, ErrClosed)
	case q != nil && q.busy && w.onlyIfFree:
		w.answer(nil, ErrHeld)
	case q != nil:
		q.add(w)
		q.entry.on(called)
	default:
		q = &localQueue{locker: l, name: w.name, claim: c.claim, try: c.try(), strict: c.strict && !c.try(), rare: c.rare()}
		if !q.try {
			q.openToOthers()
		}
		q.add(w)
		q.replaceEntry()
	}
	if w.queue != nil && q.busy {
		w.delay(ErrHeld)
	} else if l.trouble != nil {
		w.delay(l.trouble)
	}
}

// joins reports whether the call can wait in a queue that is open to others.
func (c *call) joins(q *localQueue) bool { return c.claim == q.claim && (!c.strict || c.try()) }

// openToOthers lets later callers take turns in the queue, and reports false if they cannot.
func (q *localQueue) openToOthers() bool {
	queues := q.locker.queues
	if open := queues[q.name]; open != nil || q.strict || q.claim.Mode != driver.Exclusive {
		return open == q
	}
	queues[q.name], q.try = q, false
	return true
}

func (q *localQueue) add(w *waiter) {
	w.queue = q
	q.waiters.push(&w.place, w)
}

// replaceEntry gives those who still wait a new entry. If there are none the queue is forgotten.
func (q *localQueue) replaceEntry() {
	l := q.locker
	if q.waiters.len == 0 {
		q.entry = nil
		if l.queues[q.name] == q {
			delete(l.queues, q.name)
		}
		return
	}
	l.lastEntry++
	q.entry = &entry{id: l.lastEntry, queue: q}
	l.entries[q.entry.id] = q.entry
	q.entry.on(called)
}

// markBusy answers those who only wanted to know whether the lock was free.
func (q *localQueue) markBusy() {
	if !q.busy {
		q.busy = true
		q.delayAll(ErrHeld)
	}
}

func (q *localQueue) delayAll(why error) {
	for w := range q.waiters.all {
		w.delay(why)
	}
}

// delay tells a waiter that its lock cannot be had now, because it is busy or the back end is unavailable.
func (w *waiter) delay(why error) {
	switch c := w.call; {
	case w.queue == nil:
	case c.try(), w.onlyIfFree && errors.Is(why, ErrHeld):
		w.refuse(why)
	case w.queue.locker.onEvent != nil && c.waitEvent == nil:
		// The caller reports it, so that it cannot come after the call's outcome.
		c.waitEvent = &Event{Kind: EventWaiting, Name: w.name, Duration: time.Since(c.since), Err: why, Context: c.ctx}
		c.wake()
	}
}

func (q *localQueue) refuseAll(err error) {
	for w := range q.waiters.all {
		w.refuse(err)
	}
}

// refuse does nothing to a waiter that already has its answer.
func (w *waiter) refuse(err error) {
	q := w.queue
	if q == nil {
		return
	}
	w.dequeue()
	if e := q.entry; q.waiters.len == 0 {
		e.on(abandoned)
		w.removal = e.pendingRemoval()
	}
	w.answer(nil, err)
}

func (w *waiter) dequeue() {
	if q := w.queue; q != nil {
		q.waiters.remove(&w.place)
		w.queue = nil
	}
}

// answer ends the wait, and wakes the caller if that was the last of its call.
func (w *waiter) answer(lease *Lease, err error) {
	w.dequeue()
	w.lease, w.err = lease, err
	c := w.call
	if c.unanswered--; c.unanswered == 0 {
		c.wake()
	}
}

func (c *call) wake() {
	if c.woken != nil {
		close(c.woken)
		c.woken = nil
	}
}
