// Package batch runs together, under one lock, the requests that would otherwise each wait for it.
//
// When a crowd buys one product, a lock or an UPDATE for each order makes every buyer wait for the
// commit of the one before. A [Batcher] hands your function all the orders that are waiting, so that
// they share one lock, one read and one commit. A batch is whatever became ready while the last one
// ran, so a lone request waits for nobody.
//
// # Outcomes
//
// Every caller learns one of three things: its result; an error that wraps [ErrNotRun], after which
// the function never sees the request; or one that wraps [ErrOutcomeUnknown], after which it may have
// taken effect. Give requests ids, so that it is safe to send one again.
//
// # Other programs' locks
//
// A request may name more locks, such as those that an older program takes for each product. Only
// the holder of the batch's lock takes them, as a set, and it keeps them until somebody else asks,
// unless most are new, as in an import.
// A request whose locks are busy waits for them, and delays no other.
//
// A lock binds only those who take it, and not a holder that is frozen. So let the function's writes
// be conditional, or have them check the token.
package batch

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/await"
)

// The outcomes other than a result. Each error of a request wraps one of them, and its cause.
var (
	// ErrNotRun means that the function has not seen the request, and never will.
	ErrNotRun = errors.New("the request was not run")
	// ErrOutcomeUnknown means that the request may have taken effect: the function failed or
	// panicked, a lock was lost while it ran, or the caller left meanwhile.
	ErrOutcomeUnknown = errors.New("the outcome of the request is unknown")
)

// Causes of [ErrNotRun], besides the errors of a context and of a Locker.
var (
	// ErrFull means that the queue has no room.
	ErrFull = errors.New("too many requests are waiting")
	// ErrTooLarge means that the request is too heavy for any batch.
	ErrTooLarge = errors.New("the request is too large")
	// ErrClosed means that the Batcher has been closed.
	ErrClosed = errors.New("the batcher is closed")
)

// Options configure a [Batcher]. Nil and the zero value are the defaults.
type Options[Request any] struct {
	// Weight is a request's size, such as the lines of a cart. A request weighs at least 1, and at
	// least as much as the number of its locks.
	Weight func(Request) int
	// MaxBatch bounds the requests in a batch. The default is 2,048.
	MaxBatch int
	// MaxWeight bounds the weight of a batch, and so of one request. The default is 4,096.
	MaxWeight int
	// MaxQueued bounds the weight of all the requests that have no outcome yet. The default is 32,768.
	// Its last quarter is for requests whose locks are not known to be busy.
	MaxQueued int
	// MaxStalled bounds the requests that wait for one lock which has been busy for a second. Set it
	// if each ties up something that others need, such as a connection. By default there is no bound.
	MaxStalled int
	// Keep is how long the locks are kept after a batch if nobody else asks for them. The default is 10 s.
	Keep time.Duration
	// Label is shown beside the batch's lock in listings, and OthersLabel beside the others. Its default is Label.
	Label, OthersLabel string
}

// keepUnseen is how long locks are kept where waiters cannot be seen, and so how long those wait.
const keepUnseen = 20 * time.Millisecond

// Batcher runs requests in batches. It is safe for concurrent use, and a process needs only one for
// each lock.
type Batcher[Request, Result any] struct {
	locker  *holdfast.Locker
	name    string
	run     func(context.Context, holdfast.Token, []Request) ([]Result, error)
	opts    Options[Request]
	queue   *queue
	reuse   *reuse // the loop's own
	unkept  unkept // likewise
	workers sync.WaitGroup
}

// New starts a Batcher. run is called with one batch at a time, under the named lock, so in one
// process at a time. It returns one result for each request, in their order: a refusal of one
// request belongs in its result, since an error fails them all. Its context ends if any of the
// batch's locks is lost, and the token rises with each batch. opts may be nil.
//
// The Locker remains the caller's, to close after the Batcher.
func New[Request, Result any](locker *holdfast.Locker, name string,
	run func(ctx context.Context, token holdfast.Token, requests []Request) ([]Result, error),
	opts *Options[Request],
) (*Batcher[Request, Result], error) {
	name, err := holdfast.CleanName(name)
	if err != nil {
		return nil, err
	}
	o := *cmp.Or(opts, &Options[Request]{})
	o.MaxBatch, o.MaxWeight, o.Keep = cmp.Or(o.MaxBatch, 2048), cmp.Or(o.MaxWeight, 4096), cmp.Or(o.Keep, 10*time.Second)
	o.OthersLabel = cmp.Or(o.OthersLabel, o.Label)
	switch o.MaxQueued = cmp.Or(o.MaxQueued, 32768); {
	case locker == nil || run == nil:
		return nil, fmt.Errorf("%w: a batcher needs a Locker and a function", holdfast.ErrInvalid)
	case min(o.MaxBatch, o.MaxWeight, o.MaxQueued, o.MaxStalled) < 0 || o.Keep < 0:
		return nil, fmt.Errorf("%w: a batcher's limits cannot be negative", holdfast.ErrInvalid)
	}
	b := &Batcher[Request, Result]{locker: locker, name: name, run: run, opts: o, reuse: newReuse()}
	b.queue = newQueue(o.MaxQueued, cmp.Or(o.MaxStalled, o.MaxQueued), b.workers.Go, func(ctx context.Context, name string) (*holdfast.Lease, error) {
		return locker.Acquire(ctx, name, holdfast.Label(o.OthersLabel))
	})
	b.workers.Go(b.loop)
	return b, nil
}

// Do has the request run in a batch, under the batch's lock and any that it names, and returns its
// result. If ctx ends first, the request is not run unless its batch has begun.
func (b *Batcher[Request, Result]) Do(ctx context.Context, request Request, locks ...string) (Result, error) {
	return b.Start(ctx, request, locks...).Wait()
}

// Start is [Batcher.Do] without the wait, for a caller that has many requests at once.
func (b *Batcher[Request, Result]) Start(ctx context.Context, request Request, locks ...string) *Call[Request, Result] {
	c := &Call[Request, Result]{queue: b.queue, request: request}
	c.ticket = ticket{ctx: ctx, call: c, weight: max(1, len(locks)), done: make(chan struct{})}
	if b.opts.Weight != nil {
		c.weight = max(c.weight, b.opts.Weight(request))
	}
	if err := cmp.Or(b.admit(&c.ticket, locks), ctx.Err()); err != nil {
		c.fail(ErrNotRun, err)
	} else {
		b.queue.add(&c.ticket)
	}
	return c
}

func (b *Batcher[Request, Result]) admit(t *ticket, locks []string) error {
	if limit := min(b.opts.MaxWeight, b.opts.MaxQueued); t.weight > limit {
		return fmt.Errorf("%w: it weighs %d, and the limit is %d", ErrTooLarge, t.weight, limit)
	}
	if b.locker.HeldIn(t.ctx, b.name) {
		return fmt.Errorf("%q: %w", b.name, holdfast.ErrDeadlock)
	}
	t.locks = slices.Grow(t.locks, len(locks))
	for _, name := range locks {
		switch name, err := holdfast.CleanName(name); {
		case err != nil:
			return err
		case b.locker.HeldIn(t.ctx, name):
			return fmt.Errorf("%q: %w", name, holdfast.ErrDeadlock)
		case name != b.name:
			t.locks = append(t.locks, name)
		}
	}
	return nil
}

// Queued returns the weight of the requests that have no outcome yet, which Options.MaxQueued bounds.
func (b *Batcher[Request, Result]) Queued() int {
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	return b.queue.weight
}

// BusyFor returns the longest that requests have now been waiting for any of the locks. It lets
// background work put off what would only join them. The names must have no leading slash.
func (b *Batcher[Request, Result]) BusyFor(locks ...string) time.Duration {
	b.queue.mu.Lock()
	defer b.queue.mu.Unlock()
	if w := b.queue.longestWait(locks); w != nil {
		return time.Since(w.since)
	}
	return 0
}

// Touch has the batch's lock taken and kept as a request would, and does not wait for that.
func (b *Batcher[Request, Result]) Touch() {
	b.queue.touched.Store(true)
	await.Signal(b.queue.arrived)
}

// Close lets the batch in flight finish, fails the other requests with [ErrClosed], and frees the
// locks. It may be called again, but not by the batch's function.
func (b *Batcher[Request, Result]) Close() {
	b.queue.close()
	b.workers.Wait()
	b.locker.ReleaseKept(context.Background(), b.name)
}

// Call is a request on its way to an outcome.
type Call[Request, Result any] struct {
	ticket
	queue   *queue
	request Request
	result  Result
}

// Done is closed once the request has its outcome, which [Call.Wait] then returns even if its
// context has ended. Only Wait takes a request out of the queue when that happens.
func (c *Call[Request, Result]) Done() <-chan struct{} { return c.done }

// Wait returns the outcome, as [Batcher.Do] does.
func (c *Call[Request, Result]) Wait() (result Result, err error) {
	select {
	case <-c.done:
	case <-c.ctx.Done():
		if !c.queue.withdraw(&c.ticket) {
			return result, fmt.Errorf("%w: %w", ErrOutcomeUnknown, c.ctx.Err())
		}
	}
	if c.err != nil {
		return result, c.err
	}
	return c.result, nil
}
