package inventory

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/internal/await"
)

// patrol bounds every wait in the queue, until ctx ends. It sleeps while the queue is empty.
func (q *queue) patrol(ctx context.Context) {
	for {
		select {
		case <-ctx.Done():
			return
		case <-q.busy:
		}
		for busy := true; busy && await.Sleep(ctx, tick) == nil; {
			busy = q.inspect(time.Now())
		}
	}
}

// inspect ends the waits that have lasted too long, and reports whether any request is left.
func (q *queue) inspect(now time.Time) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	over := func(r *request) bool { return now.After(r.call.deadline) || r.call.abandoned.Load() }
	q.drop(over, (*turn).stillLocked, errSlow)
	for _, t := range q.open {
		for _, r := range t.waiters {
			q.giveWayIfDue(r, t, now.Sub(t.since))
		}
	}
	return q.queued > 0
}

// giveWayIfDue makes a request that has waited too long for t let go of the locks that it has.
func (q *queue) giveWayIfDue(r *request, t *turn, waited time.Duration) {
	switch {
	case len(r.held) == 0:
	case r.held[0].name > t.name:
		// It was granted a stuck lock first, out of order, and may be in a deadlock. It must yield
		// several times sooner than those who keep to the order, or they would all end up like it.
		if waited > tick/2 {
			q.letGo(r)
		}
	case waited > r.patience:
		q.letGo(r)
		r.patience = min(2*r.patience, maxPatience)
	}
}

// drop fails the chosen requests among those that wait for a lock, and those that wait for a batch.
func (q *queue) drop(chosen func(*request) bool, forLock func(*turn) error, forBatch error) {
	remove := func(requests []*request, cause func() error) []*request {
		return slices.DeleteFunc(requests, func(r *request) bool {
			if !chosen(r) {
				return false
			}
			q.finish(r, verdict{err: cause()})
			return true
		})
	}
	for _, t := range q.open {
		t.waiters = remove(t.waiters, func() error { return forLock(t) })
		q.endIfUnused(t)
	}
	q.ready = remove(q.ready, func() error { return forBatch })
}

// close fails every request that is not in a batch, and refuses new ones.
func (q *queue) close() {
	q.mu.Lock()
	defer q.mu.Unlock()
	q.closed = true
	q.drop(func(*request) bool { return true }, func(*turn) error { return errClosed }, errClosed)
}
