package zklock

import (
	"context"
	"errors"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// Watching or describing a held lock cannot be batched, and costs the server more than the lock itself.
// So when locks are taken in bulk, those beyond this rate get neither unless they are held a little longer.
const (
	watchBurst = 500
	watchRate  = 100 // a second
	watchDelay = time.Second
)

// maxUpkeep bounds a session's watches and updates in flight, since each takes a goroutine.
const maxUpkeep = 128

// opSet is a set of kinds of op.
type opSet uint8

func only(kind driver.OpKind) opSet { return 1 << kind }

// agenda is the ops that an entry has yet to do. It does one at a time: the usual join and leave as
// one write in a batch, and all else on a goroutine. It is guarded by session.mu.
type agenda struct {
	todo      opSet
	postponed opSet // by the rate of watches
	busy      bool
	paced     bool               // the rate of watches has been applied to the present holder
	interrupt context.CancelFunc // of the goroutine, while there is one
	update    *driver.Request
	watching  watching
	followers []*entry // new entries of the name, whose joins wait for this one to leave
}

func (s *session) Submit(ops ...driver.Op) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for i := range ops {
		op := &ops[i]
		e := s.entries[op.Entry]
		if e == nil && op.Kind == driver.Join {
			e = s.newEntry(op.Request)
			e.handle, s.entries[op.Entry] = op.Entry, e
			e.followPredecessor()
		}
		if e != nil && op.Kind == driver.Abandon {
			e.abandon()
		} else if e != nil {
			e.plan(op)
			e.advance()
		}
	}
	s.flush()
}

// flush gives the batcher the writes that advance has prepared, all at once.
func (s *session) flush() {
	s.batcher.Add(s.prepared...)
	s.prepared = nil
}

// plan adds the op to the agenda.
func (e *entry) plan(op *driver.Op) {
	kind := op.Kind
	switch kind {
	case driver.Update:
		e.update = new(op.Request)
	case driver.Watch:
		e.watching.holder = true
	case driver.Keep:
		kind, e.watching, e.paced = driver.Watch, watching{waiters: true}, false
	case driver.Leave:
		e.postponed = 0
		e.session.leaving[e.path] = e
		if e.interrupt != nil {
			e.interrupt()
		}
	}
	if op.Kind == driver.Watch || op.Kind == driver.Update && op.Mode == e.request.Mode {
		if e.postponed != 0 || !e.paced && !e.session.watchLimit.Allow() {
			e.postpone(kind, watchDelay)
			return
		}
		e.paced = true
	}
	e.todo |= only(kind)
}

// abandon stops the entry for good. An op that went on reconnecting would renew the session each time.
func (e *entry) abandon() {
	delete(e.session.entries, e.handle)
	if e.interrupt != nil {
		e.interrupt()
	}
}

func (e *entry) postpone(kind driver.OpKind, delay time.Duration) {
	if e.postponed == 0 {
		time.AfterFunc(delay, func() {
			e.resume(func() { e.todo, e.postponed = e.todo|e.postponed, 0 })
		})
	}
	e.postponed |= only(kind)
}

// resume changes the agenda from outside Submit, and goes on with it.
func (e *entry) resume(change func()) {
	s := e.session
	s.mu.Lock()
	defer s.mu.Unlock()
	change()
	e.advance()
	s.flush()
}

// followPredecessor keeps an entry from finding in its way one of the session's own that is leaving.
// Two writes stay in order by themselves, and then share a transaction.
func (e *entry) followPredecessor() {
	before := e.session.leaving[e.path]
	if before == nil {
		return
	}
	e.parents, before.parents = before.parents, nil
	if before.interrupt != nil || before.todo != 0 || e.request.Try {
		e.busy, before.followers = true, append(before.followers, e)
	}
}

// advance starts the entry's next op, unless one is under way. The caller then calls flush.
func (e *entry) advance() {
	s := e.session
	if e.busy || e.todo == 0 || s.alive.Err() != nil || s.entries[e.handle] != e {
		return
	}
	kind := driver.Join
	if e.todo&only(driver.Leave) != 0 {
		e.todo = only(driver.Leave)
	}
	for e.todo&only(kind) == 0 {
		kind++
	}
	if isUpkeep(kind) && s.upkeep == maxUpkeep {
		s.backlog = append(s.backlog, e)
		return
	}
	e.todo, e.busy = e.todo&^only(kind), true
	if r := e.usualWrite(kind); r != nil {
		r.starter, e.inFlight = e, r
		s.prepared = append(s.prepared, r)
	} else {
		e.start(kind)
	}
}

// usualWrite returns the one write that the op takes if all goes well, or nil if it takes more.
func (e *entry) usualWrite(kind driver.OpKind) *request {
	q, queued := e.recipe.(*queue)
	switch {
	case !queued || e.inFlight != nil || e.doubtful || e.session.layout.anonymous() || e.session.zk.Outage() != nil:
	case kind == driver.Join && len(e.nodes) == 0 && !e.request.Try && !q.mustRewind && e.prepare() == nil:
		return q.joining()
	case kind == driver.Leave && len(e.nodes) == 1:
		return &request{deletes: e.leavingOps(true)}
	}
	return nil
}

// conclude follows a batch. It reports on the usual writes, and hands to a goroutine those that failed
// or found others in the queue. The methods that it runs there start from wherever the entry is.
func (s *session) conclude(finished []*request) {
	if len(finished) == 0 {
		return
	}
	events := make([]driver.Event, 0, len(finished))
	s.mu.Lock()
	// A join has an owner and a leave has none. Requests that go on in a goroutine are set to nil.
	for i, r := range finished {
		e := r.starter
		e.takeOutcome()
		switch {
		case r.owner == nil && r.err == nil:
			events = append(events, driver.Event{Kind: driver.Left, Entry: e.handle})
		case r.owner == nil:
			finished[i] = nil
			e.start(driver.Leave)
		case len(e.listings) == 1 && e.listings[0].hasOnly(e.nodes[0].path):
			e.takeTerm()
			events = append(events, e.held())
		case e.todo&only(driver.Leave) == 0:
			finished[i] = nil
			e.start(driver.Join)
		}
	}
	s.mu.Unlock()
	for _, r := range finished {
		if r != nil && r.owner == nil {
			r.starter.forget()
		}
	}
	s.notify(events)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, r := range finished {
		if r != nil {
			r.starter.finish(r.owner == nil, r.owner == nil)
		}
	}
	s.flush()
}

// start does an op on a goroutine.
func (e *entry) start(kind driver.OpKind) {
	s, update, watching := e.session, e.update, e.watching
	ctx, cancel := context.WithCancel(s.alive)
	e.interrupt = cancel
	if s.entries[e.handle] != e {
		cancel() // it was abandoned while its write was in flight
	}
	if isUpkeep(kind) {
		s.upkeep++
	}
	s.workers.Go(func() {
		defer cancel()
		var err error
		switch kind {
		case driver.Join:
			err = e.acquire(ctx)
		case driver.Update:
			err = e.rewrite(ctx, update.Mode, update.Note)
		case driver.Watch:
			err = e.watch(ctx, watching)
		case driver.Leave:
			err = e.leave(ctx)
			e.report(driver.Left, err)
		}
		removed := kind == driver.Leave && (err == nil || errors.Is(err, driver.ErrGone))
		switch {
		case err == nil || kind == driver.Leave || ctx.Err() != nil:
		case errors.Is(err, driver.ErrGone):
			e.report(driver.Gone, nil)
		default:
			e.report(driver.Failed, err)
		}
		e.resume(func() {
			if isUpkeep(kind) {
				s.endUpkeep()
			}
			e.finish(kind == driver.Leave, removed)
		})
	})
}

func isUpkeep(kind driver.OpKind) bool { return kind == driver.Update || kind == driver.Watch }

// endUpkeep gives the place of a watch or update to the backlog. Some there may have left meanwhile.
func (s *session) endUpkeep() {
	for s.upkeep--; s.upkeep < maxUpkeep && len(s.backlog) > 0; {
		next := s.backlog[0]
		s.backlog[0], s.backlog = nil, s.backlog[1:]
		next.advance()
	}
}

// finish ends the op that was under way, and starts the next. After a leave, even a failed one, the
// entries that followPredecessor held back go on too.
func (e *entry) finish(wasLeave, removed bool) {
	s := e.session
	e.busy, e.interrupt = false, nil
	if removed {
		delete(s.entries, e.handle)
		s.removeParents(e.parents)
	}
	if wasLeave {
		if s.leaving[e.path] == e {
			delete(s.leaving, e.path)
		}
		for _, follower := range e.followers {
			follower.finish(false, false)
		}
		e.followers = nil
	}
	e.advance()
}

func (e *entry) held() driver.Event {
	return driver.Event{Kind: driver.Held, Entry: e.handle, Term: e.term, Unqueued: e.session.layout == nodeLayout}
}

func (e *entry) report(kind driver.EventKind, err error) {
	e.session.notify([]driver.Event{{Kind: kind, Entry: e.handle, Err: translate(err)}})
}
