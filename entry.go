package holdfast

import (
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// entry is this process's place in the back end's queue for a name. It is a state machine with no
// goroutine: see transitions. This file has its way in and its way out, and turn.go the time between.
// All of it is guarded by locker.mu.
type entry struct {
	id       driver.EntryID
	queue    *localQueue
	session  *session // nil while unsent
	err      error    // of the latest event
	term     int64    // 0 until it holds
	state    state
	unqueued bool // those who wait behind it cannot be seen

	timerIndex int32
	dueAt      time.Time // zero unless it is in locker.timers
	retries    await.Backoff

	turn
	keeping

	removal *removal // nil until somebody waits for it to go
}

// removal is the outcome of an entry's leaving. err may be read once done is closed.
type removal struct {
	done chan struct{}
	err  error
}

// join puts the entry into the back end's queue, once there is a session. Holding calls back during
// an outage keeps them from piling up entries to clean up afterwards.
func (e *entry) join() {
	l := e.queue.locker
	if e.session = l.readySession(); e.session != nil {
		e.session.users++
		e.retries.Max = e.session.time.retry()
		first := e.queue.waiters.first().call
		e.shown = shownHolder{label: first.label, since: first.since, kept: first.keep > 0, keeps: first.keep > 0}
		e.enter(joining)
		e.sendJoin()
	} else if err := l.refusal(); err != nil {
		e.queue.refuseAll(err)
	}
}

func (e *entry) sendJoin() {
	q := e.queue
	e.send(driver.Join, driver.Request{Name: q.name, Claim: q.claim, Note: e.note(), Try: q.try, Rare: q.rare})
}

// markWaiting notes that somebody is ahead. Such a name is in demand, so it is not kept afterwards.
func (e *entry) markWaiting() {
	e.enter(waiting)
	e.inDemand, e.shown.outdated = true, true
	e.queue.markBusy()
}

// joinLater follows a join that came to nothing. A broken connection may work at the next attempt,
// but a pause in grants lasts for seconds.
func (e *entry) joinLater() {
	e.retryLater()
	if errors.Is(e.err, ErrPaused) {
		e.queue.delayAll(e.err)
	}
}

func (e *entry) retryLater() { e.setTimer(time.Now().Add(e.retries.Next())) }

// overflow queues again on a session that has room.
func (e *entry) overflow() {
	if e.err = e.queue.locker.overflow(e.session); e.err != nil {
		e.refuse()
	} else {
		e.leave()
	}
}

// refuse fails every local waiter with the entry's error. The last to go abandons the entry.
func (e *entry) refuse() { e.queue.refuseAll(e.err) }

// leave removes the entry. Local waiters keep their order behind a new one, whose join travels with
// this one's removal.
func (e *entry) leave() {
	// The state changes first. If a is kept with b and b with a, dropping b comes back to a, which must not leave twice.
	e.enter(leaving)
	e.dropDependents()
	if s := e.session; s == nil || s.ctx.Err() != nil {
		e.finish() // an ended session takes its entries with it, once its holders have let go
	} else {
		e.sendLeave()
	}
	e.queue.replaceEntry()
}

func (e *entry) sendLeave() { e.send(driver.Leave, driver.Request{}) }

// retryLeave deals with a removal that failed. If the back end refused it, as after a permission was
// withdrawn, only the end of the session is sure to remove the entry, so the session is retired. But
// it stays open until its other locks have been released, so the removal is repeated meanwhile.
func (e *entry) retryLeave() {
	if s := e.session; !errors.Is(e.err, ErrUnavailable) {
		e.enter(stuck)
		e.retries.Max = s.time.heartbeat()
		e.queue.locker.retire(s)
		if next := e.queue.entry; next != nil && next.session == s && next.state <= waiting {
			next.leave() // or it would wait behind this entry, and keep the session open
		}
		e.answerRemoval(fmt.Errorf("release %q: %w", e.queue.name, e.err))
		s.done()
	}
	if e.state != finished {
		e.retryLater()
	}
}

// finish forgets an entry that has been removed, or that will go with its session.
func (e *entry) finish() {
	usesSession := e.session != nil && e.state != stuck // retryLeave has stopped counting a stuck one
	e.enter(finished)
	delete(e.queue.locker.entries, e.id)
	if e.session != nil && e.session.ctx.Err() != nil {
		e.send(driver.Abandon, driver.Request{})
	}
	if errors.Is(e.err, driver.ErrGone) || e.session != nil && e.session.expired {
		e.answerRemoval(ErrLost)
	}
	e.answerRemoval(nil)
	if usesSession {
		e.session.done()
	}
}

// pendingRemoval returns what to wait on for the entry to go, or nil if it is not leaving.
func (e *entry) pendingRemoval() *removal {
	if e.state == leaving && e.removal == nil {
		e.removal = &removal{done: make(chan struct{})}
	}
	return e.removal
}

// answerRemoval tells those who wait for the entry to go. Only the first answer counts.
func (e *entry) answerRemoval(err error) {
	if r := e.removal; r != nil {
		e.removal, r.err = nil, err
		close(r.done)
	}
}

// enter changes state. The timer stays set between held and kept, which a busy lock goes back and
// forth between: both check the time for themselves.
func (e *entry) enter(next state) {
	if lru := &e.queue.locker.kept; e.state == kept {
		lru.remove(&e.lru)
	} else if next == kept {
		lru.push(&e.lru, e)
	}
	switch holds := next.holds(); {
	case holds && !e.state.holds():
		e.session.holding++
	case !holds && e.state.holds():
		e.session.holding--
	}
	e.state = next
	if !next.holds() {
		e.stopTimer()
	}
}

func (e *entry) send(kind driver.OpKind, request driver.Request) {
	e.queue.locker.send(e.session, driver.Op{Kind: kind, Entry: e.id, Request: request})
}
