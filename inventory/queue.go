package inventory

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/await"
)

const (
	// maxWait is how long a request may wait for its locks and its batch.
	maxWait = 5 * time.Second
	// maxQueued bounds the locks that queued requests name, and so the engine's memory.
	maxQueued = 8192
	// A lock that has been awaited for jamTime is jammed. It takes no more than maxJammed waiters,
	// so that one product cannot fill the queue.
	jamTime   = time.Second
	maxJammed = 512
	// patience is how long a cart keeps its other locks while it waits for one. It doubles, up to
	// maxPatience, each time the cart gives way, so that carts finish even where all locks are slow.
	patience    = 100 * time.Millisecond
	maxPatience = 8 * patience
	// tick is how often waits are checked. One ticker costs less than a timer for each request.
	tick = 20 * time.Millisecond
)

var (
	errClosed = unavailable(errors.New("the engine is closed"))
	errFull   = unavailable(errors.New("too many requests are waiting"))
	errSlow   = unavailable(errors.New("the store is too slow to take the request"))
)

// queue gathers locks for requests, and offers the committer those that have all theirs.
// It never blocks: goroutines of their own acquire and release the locks.
type queue struct {
	locker    *holdfast.Locker
	arrived   chan struct{} // signals that ready is not empty
	busy      chan struct{} // signals that queued is not zero
	lockCalls sync.WaitGroup

	mu     sync.Mutex
	open   map[string]*turn // by lock name: the turns that a request may still join
	ready  []*request
	queued int // the weight of the requests that have no verdict
	closed bool
}

// turn is one acquisition of a lock, shared by every request that wants it before its batch starts.
// Those who come later start the next turn, which waits behind other processes.
type turn struct {
	name    string
	since   time.Time
	giveUp  context.CancelFunc // stops the wait
	lease   *holdfast.Lease    // nil until granted
	waiters []*request
	holders int
}

// call is the requests that one caller waits for.
type call struct {
	deadline  time.Time
	abandoned atomic.Bool
	left      int // guarded by queue.mu
	done      chan struct{}
}

// request is a command on its way to a verdict. From submit until its call is done, it is the queue's.
type request struct {
	command
	verdict
	locks []string // sorted, and without repeats
	// firstRead is when, on the database's clock, it was first decided.
	firstRead time.Time
	conflict  error // why its latest batch wrote nothing

	call     *call
	held     []*turn
	patience time.Duration
	next     int // locks[:next] are held
}

func (r *request) weight() int { return max(1, len(r.locks)) }

func newQueue(locker *holdfast.Locker) *queue {
	return &queue{locker: locker, arrived: make(chan struct{}, 1), busy: make(chan struct{}, 1), open: make(map[string]*turn)}
}

// submit queues all the requests, or none.
func (q *queue) submit(requests []*request, deadline time.Time) (*call, error) {
	c := &call{deadline: deadline, left: len(requests), done: make(chan struct{})}
	weight := 0
	for _, r := range requests {
		weight += r.weight()
	}
	now := time.Now()
	q.mu.Lock()
	defer q.mu.Unlock()
	switch {
	case q.closed:
		return nil, errClosed
	case q.queued+weight > maxQueued:
		return nil, errFull
	case q.queued == 0:
		await.Signal(q.busy)
	}
	q.queued += weight
	for _, r := range requests {
		r.call, r.patience = c, patience
		// A request that names a stuck lock waits for that one first, and holds nothing meanwhile.
		switch t := q.stuck(r.locks, now, patience); {
		case t == nil:
			q.advance(r)
		case len(t.waiters) >= maxJammed && now.Sub(t.since) > jamTime:
			q.finish(r, verdict{err: t.stillLocked()})
		default:
			t.waiters = append(t.waiters, r)
		}
	}
	return c, nil
}

// stuck returns a turn on one of the locks that has been awaited for longer than limit, or nil.
func (q *queue) stuck(locks []string, now time.Time, limit time.Duration) *turn {
	for _, name := range locks {
		if t := q.open[name]; t != nil && t.lease == nil && now.Sub(t.since) > limit {
			return t
		}
	}
	return nil
}

// jammed reports whether one of the locks is jammed.
func (q *queue) jammed(locks []string) bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stuck(locks, time.Now(), jamTime) != nil
}

// advance takes the request's locks in order, until it has to wait or is ready.
func (q *queue) advance(r *request) {
	for ; r.next < len(r.locks); r.next++ {
		name := r.locks[r.next]
		if len(r.held) > r.next && (r.held[0].name == name || r.held[len(r.held)-1].name == name) {
			continue // just granted, or taken out of order
		}
		t := q.open[name]
		if t == nil {
			t = q.startTurn(name)
		}
		if t.lease == nil {
			t.waiters = append(t.waiters, r)
			return
		}
		r.hold(t)
	}
	q.ready = append(q.ready, r)
	await.Signal(q.arrived)
}

func (r *request) hold(t *turn) {
	t.holders++
	r.held = append(r.held, t)
}

func (q *queue) startTurn(name string) *turn {
	ctx, giveUp := context.WithCancel(context.Background())
	t := &turn{name: name, since: time.Now(), giveUp: giveUp}
	q.open[name] = t
	q.lockCalls.Go(func() {
		lease, err := q.locker.Acquire(ctx, name, holdfast.Label("stock"))
		q.grant(t, lease, err)
	})
	return t
}

func (q *queue) grant(t *turn, lease *holdfast.Lease, err error) {
	q.mu.Lock()
	defer q.mu.Unlock()
	waiters := t.waiters
	t.lease, t.waiters = lease, nil
	for _, r := range waiters {
		if err != nil {
			q.finish(r, verdict{err: unavailable(err)})
			continue
		}
		r.hold(t)
		q.advance(r)
	}
	q.endIfUnused(t)
}

// trickling reports whether many locks are on their way, for more requests than are ready.
func (q *queue) trickling() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	if len(q.ready) == 0 {
		return false
	}
	coming, waiting, recent := 0, 0, time.Now().Add(-patience)
	for _, t := range q.open {
		if t.lease == nil && t.since.After(recent) {
			coming, waiting = coming+1, waiting+len(t.waiters)
		}
	}
	return coming >= minComing && waiting >= len(q.ready)
}

// take removes up to limit ready requests for a batch, and shuts their turns to newcomers.
func (q *queue) take(limit int) []*request {
	q.mu.Lock()
	defer q.mu.Unlock()
	n := min(limit, len(q.ready))
	batch := slices.Clone(q.ready[:n])
	q.ready = slices.Delete(q.ready, 0, n)
	for _, r := range batch {
		for _, t := range r.held {
			q.shut(t)
		}
	}
	return batch
}

// answer releases the locks that only the batch holds, and gives each request its verdict.
func (q *queue) answer(batch []*request, verdicts []verdict) {
	q.mu.Lock()
	defer q.mu.Unlock()
	// Releases go first, or they would wait for a processor behind every answer, and with them
	// the next server.
	for _, r := range batch {
		q.letGo(r)
	}
	for i, r := range batch {
		q.finish(r, verdicts[i])
	}
}

func (q *queue) finish(r *request, v verdict) {
	q.letGo(r)
	q.queued -= r.weight()
	r.verdict = v
	if r.call.left--; r.call.left == 0 {
		close(r.call.done)
	}
}

func (q *queue) letGo(r *request) {
	for _, t := range r.held {
		t.holders--
		q.shut(t)
		q.endIfUnused(t)
	}
	r.held, r.next = nil, 0
}

func (q *queue) shut(t *turn) {
	if q.open[t.name] == t {
		delete(q.open, t.name)
	}
}

func (q *queue) endIfUnused(t *turn) {
	if t.holders > 0 || len(t.waiters) > 0 {
		return
	}
	q.shut(t)
	t.giveUp()
	if lease := t.lease; lease != nil {
		// A loss is the committer's to notice, and the Locker sees a slow release through.
		q.lockCalls.Go(func() { _ = lease.Release(context.Background()) })
	}
}

func (t *turn) stillLocked() error {
	return unavailable(fmt.Errorf("the lock %q has not been granted for %v", t.name, time.Since(t.since).Round(tick)))
}
