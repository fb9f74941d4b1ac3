package holdfast

import (
	"cmp"
	"context"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// maxKept bounds the entries that one Locker keeps. That many take 15 MiB, and on etcd over half a
// second to hand over.
const maxKept = 10_240

// keeping is what an entry needs in order to outlast its holder.
type keeping struct {
	inDemand      bool // others have wanted the lock, so it is not kept
	keptUntil     time.Time
	lru           link[entry] // in locker.kept, while it is kept
	leader        string      // the name of the lock that it is kept with, if any
	hasDependents bool        // other entries may be kept with this one
}

// ReleaseKept lets go now of the named lock if it is kept, and of those that are kept with it. It
// waits for the back end as [Lease.Release] does.
func (l *Locker) ReleaseKept(ctx context.Context, name string) {
	name, err := CleanName(name)
	if err != nil {
		return // no lock has such a name
	}
	l.mu.Lock()
	entries, limit := l.keptWith(name), l.time.releaseLimit()
	if q := l.queues[name]; q != nil && q.entry.state == kept {
		entries = append(entries, q.entry)
	}
	var removals []*removal
	for _, e := range entries {
		e.on(wanted)
		if e.pendingRemoval() != nil {
			removals = append(removals, e.removal)
		}
	}
	l.unlock()
	awaitRemovals(ctx, removals, limit)
}

// keptWith returns the other entries that are kept with the named lock: see [KeepWith]. It needs l.mu.
func (l *Locker) keptWith(leader string) (dependents []*entry) {
	for e := range l.kept.all {
		if e.leader == leader && e.queue.name != leader {
			dependents = append(dependents, e)
		}
	}
	return dependents
}

// keep holds on to the entry after a release, if the call asked for that and nobody else is known
// to want the lock.
func (e *entry) keep(c *call, now time.Time) bool {
	q, l := e.queue, e.queue.locker
	e.keptUntil = now.Add(c.keep)
	if e.unqueued {
		e.keptUntil = e.began.Add(min(c.keep, *cmp.Or(c.keepUnseen, &c.keep))) // a waiter would never be noticed
	}
	if e.inDemand || !now.Before(e.keptUntil) || !e.canGrant(now) || l.drained != nil {
		return false
	}
	if !e.follow(c.keepWith) || !q.openToOthers() {
		return false
	}
	e.enter(kept)
	if c.keepWith != nil && c.keepWith.grant.entry.inDemand && e.grants == 1 && q.waiters.len == 0 {
		// Another process wants the leader, so this entry will probably leave with it in a moment. The watch
		// is put off until the timer, which saves a request. That goes only for the first grant: a lock in
		// constant use might be held whenever the timer fires, and would never hear of a waiter.
		e.setTimer(now.Add(min(longHold, e.keptUntil.Sub(now))))
	} else {
		e.watchWaiters()
	}
	// If the turn's time ran out, local callers still wait. No other process is known to, so the next gets the lock now.
	if q.busy = q.waiters.len > 0; q.busy {
		e.grantNext(now)
	} else if l.kept.len > maxKept {
		l.kept.first().leave()
	}
	return true
}

// follow ties the entry to the lock that it is to be kept with, and reports false if that has gone.
func (e *entry) follow(leader *Lease) bool {
	e.leader = ""
	if leader == nil {
		return true
	}
	lead := leader.grant.entry
	if lead.queue.locker != e.queue.locker || !lead.state.holds() {
		return false
	}
	e.leader, lead.hasDependents = lead.queue.name, true
	return true
}

// watchWaiters has the back end say when somebody waits, and marks the entry as kept in listings.
// The mark stays through short holds, so that a busy lock writes nothing.
func (e *entry) watchWaiters() {
	if shown := e.shown; !shown.kept {
		shown.kept, shown.keeps, shown.grant = true, true, e.grants-1
		e.show(shown)
	}
	e.setWatch(driver.Keep)
	e.setTimer(e.keptUntil)
}

// reuse grants a kept entry to a new caller, with no word to the server.
func (e *entry) reuse() {
	if now := time.Now(); now.Before(e.keptUntil) && e.canGrant(now) {
		e.grantNext(now)
	} else {
		e.leave()
	}
}

// checkKeptTime answers a kept entry's timer. That may be an early one, from the last hold or for a watch that was put off.
func (e *entry) checkKeptTime() {
	if time.Now().Before(e.keptUntil) {
		e.watchWaiters()
	} else {
		e.leave()
	}
}

func (e *entry) stopKeeping() { e.inDemand = true }

// dropDependents lets go of the entries that are kept with this one, unless it has only run out of
// tokens. They leave first, so that whoever is granted this lock next finds them free.
func (e *entry) dropDependents() {
	if !e.hasDependents || e.grants == driver.GrantsPerTerm && !e.inDemand {
		return
	}
	e.hasDependents = false
	for _, dependent := range e.queue.locker.keptWith(e.queue.name) {
		dependent.on(wanted)
	}
}
