package zklock

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-go/holdfast/internal/await"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// job is one entry's write, which is atomic, and the listings to read behind it. Either may be empty.
type job struct {
	owner            *entry // of the nodes that it creates
	dir              string // their parent, which is made if it is missing
	deletes, creates []zk.Op
	shared           bool // its creates may share a zxid with other such creates in dir
	list             []string
	lookout          *lookout // if set, the one listing is read until it is worth having

	// The batcher's own.
	failures int
	alone    bool // it shares a multi with no other job
	fresh    bool // its write makes dir

	done     chan struct{} // closed once the fields below are set
	err      error         // of the write
	created  []zk.Result
	litter   []string   // the parents that it made and should remove again
	listings []*listing // nil if listErr is not
	listErr  error
}

func (j *job) wait(ctx context.Context) error {
	select {
	case <-j.done:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// maxFlight bounds the jobs in one flight, so that a heartbeat never queues behind much.
const maxFlight = 1000

// batcher sends together whatever jobs queued while the last flight was out. It never connects:
// that is up to the callers, so that a session which nobody wants runs out.
type batcher struct {
	ensemble *ensemble
	zk       *zk.Session
	probe    bool        // the last flight met a missing parent, so the next looks before it writes
	streak   int         // directories in a row that were missing below an existing one
	guessed  bool        // this flight took its directories to be missing without looking
	crowded  atomic.Bool // the last flight listed many directories
	wake     chan struct{}
	stopped  chan struct{}

	mu     sync.Mutex
	queue  []*job
	closed bool
}

func newBatcher(e *ensemble, client *zk.Session) *batcher {
	b := &batcher{ensemble: e, zk: client, wake: make(chan struct{}, 1), stopped: make(chan struct{})}
	go b.run()
	return b
}

func (b *batcher) submit(j *job) {
	j.done = make(chan struct{})
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.closed {
		j.err, j.listErr = zk.ErrExpired, zk.ErrExpired
		close(j.done)
		return
	}
	b.queue = append(b.queue, j)
	await.Signal(b.wake)
}

// stop follows the end of the session, which fails every flight at once.
func (b *batcher) stop() {
	b.mu.Lock()
	b.closed = true
	close(b.wake)
	b.mu.Unlock()
	<-b.stopped
}

func (b *batcher) run() {
	defer close(b.stopped)
	var jobs []*job
	for {
		if jobs = b.gather(jobs); len(jobs) == 0 {
			return
		}
		jobs = b.fly(jobs)
	}
}

// gather adds queued jobs to those that must go again, and returns when their flight is due: at
// once, unless they are all lookouts. It returns none only after the batcher has stopped.
func (b *batcher) gather(jobs []*job) []*job {
	var due <-chan time.Time
	for open := true; ; {
		jobs = b.take(jobs)
		if b.crowded.Load() {
			await.Burst(func() int {
				jobs = b.take(jobs)
				return len(jobs)
			})
		}
		if !open || len(jobs) == maxFlight || slices.ContainsFunc(jobs, func(j *job) bool { return j.lookout == nil }) {
			return jobs
		}
		if len(jobs) > 0 && due == nil {
			due = time.After(lookoutInterval)
		}
		select {
		case _, open = <-b.wake:
		case <-due:
			return jobs
		}
	}
}

func (b *batcher) take(jobs []*job) []*job {
	b.mu.Lock()
	defer b.mu.Unlock()
	n := min(len(b.queue), maxFlight-len(jobs))
	jobs = append(jobs, b.queue[:n]...)
	clear(b.queue[:n])
	if b.queue = b.queue[n:]; len(b.queue) == 0 {
		b.queue = nil
	}
	return jobs
}
