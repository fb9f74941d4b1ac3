package holdfast

import (
	"context"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// grant is one caller's hold on a lock. It lasts until each of its leases has been released.
type grant struct {
	turn  *turn
	token Token
	label string
	since time.Time

	// Guarded by locker.mu.
	leases  []*Lease
	revoked chan struct{} // made on demand
}

func (g *grant) locker() *Locker { return g.turn.line.locker }

func (g *grant) note() driver.Note {
	note := g.turn.line.note(g.label, g.since)
	note.Grant = int(g.token % grantsPerTurn)
	return note
}

// newLease needs locker.mu.
func (g *grant) newLease(values context.Context) *Lease {
	lease := &Lease{grant: g}
	lease.ctx, lease.cancel = context.WithCancelCause(holding(values, g))
	g.leases = append(g.leases, lease)
	return lease
}

// release passes the lock on, and reports whether that ended the turn. It needs locker.mu.
func (g *grant) release(now time.Time) (last bool) {
	t, l := g.turn, g.locker()
	if !t.lost {
		t.holder = nil
		if last = !t.handOn(now); last {
			t.end()
		}
	}
	t.session.done()
	l.grants--
	l.noteIfDrained()
	return last
}

// revokedSignal needs locker.mu.
func (g *grant) revokedSignal() chan struct{} {
	if g.revoked == nil {
		g.revoked = make(chan struct{})
	}
	return g.revoked
}

func (g *grant) revoke() {
	g.locker().mu.Lock()
	defer g.locker().mu.Unlock()
	if signal := g.revokedSignal(); !isClosed(signal) {
		close(signal)
	}
}

func (g *grant) live() bool {
	g.locker().mu.Lock()
	defer g.locker().mu.Unlock()
	return g.turn.holder == g && !g.turn.lost
}
