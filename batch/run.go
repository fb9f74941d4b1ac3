package batch

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"runtime/debug"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/await"
)

// burstSize is how large a batch must be for its callers to be expected back together.
const burstSize = 4

// loop runs one batch after another, until the Batcher is closed.
func (b *Batcher[Request, Result]) loop() {
	options := []holdfast.Option{holdfast.Keep(b.opts.Keep), holdfast.KeepUnseen(keepUnseen), holdfast.Label(b.opts.Label)}
	for size := 0; b.queue.awaitReady(); {
		lease, err := b.locker.Acquire(b.queue.open, b.name, options...)
		if err != nil {
			b.queue.failReady(err)
			continue
		}
		if size >= burstSize {
			await.Burst(b.queue.readyCount)
		}
		size = b.serve(lease, append(options, holdfast.Label(b.opts.OthersLabel)))
		b.release(lease, size)
	}
}

// release lets go of the batch's lock. If requests are waiting it lets the loop ask again first, so
// that the next batch can run in the same turn, and saves a hand-over between processes.
func (b *Batcher[Request, Result]) release(lease *holdfast.Lease, size int) {
	if size >= burstSize {
		runtime.Gosched() // its callers may be back at once
	}
	release := func() { _ = lease.Release(context.Background()) } // the callers have heard of any loss that mattered
	if b.queue.readyCount() > 0 {
		b.workers.Go(release)
	} else {
		release()
	}
}

// serve runs a batch under the lease, and returns its size.
func (b *Batcher[Request, Result]) serve(lease *holdfast.Lease, options []holdfast.Option) int {
	batch := b.queue.take(b.opts.MaxBatch, b.opts.MaxWeight)
	held := []lock{lease}
	outlook := b.reuse.judge(batch.names)
	switch outlook {
	case frequent:
		options = append(options, holdfast.KeepWith(lease))
	case occasional:
		options = append(options, holdfast.Keep(0))
	case rare:
		options = append(options, holdfast.Keep(0), holdfast.KeepWith(lease)) // the back end then leaves nothing ready for them
	}
	b.unkept.releaseIfAny(batch.names)
	free := b.takeFree(lease.Context(), batch, options)
	b.unkept.release()
	if free != nil {
		if outlook == frequent {
			defer func() { _ = free.Release(context.Background()) }() // as for the batch's own lock
		} else {
			defer b.releaseLater(free)
		}
		held = append(held, free)
	}
	ctx, cancel := context.WithCancelCause(held[len(held)-1].Context())
	defer cancel(nil)
	for _, w := range batch.waits {
		held = append(held, w.lease)
	}
	for _, h := range held {
		defer context.AfterFunc(h.Context(), func() { cancel(context.Cause(h.Context())) })()
	}

	var err error
	if b.queue.begin(batch, firstLoss(held) == nil); len(batch.tickets) > 0 {
		if err = b.call(ctx, lease.Token(), batch.tickets); err == nil {
			err = firstLoss(held)
		}
	}
	b.queue.end(batch, err)
	return len(batch.tickets)
}

// takeFree takes those of the batch's locks that are free, and puts off the requests that name others.
func (b *Batcher[Request, Result]) takeFree(ctx context.Context, batch *plan, options []holdfast.Option) *holdfast.Group {
	if len(batch.names) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	defer context.AfterFunc(b.queue.open, cancel)()
	free, busy, err := b.locker.AcquireFree(ctx, batch.names, options...)
	if err != nil {
		busy = batch.names // waiting for each by itself finds out which is at fault
	}
	b.queue.putOff(batch, busy)
	return free
}

// lock is a lease, or a group of them.
type lock interface {
	Context() context.Context
	Err() error
}

func firstLoss(locks []lock) error {
	for _, l := range locks {
		if err := l.Err(); err != nil {
			return err
		}
	}
	return nil
}

// call runs the user's function, and gives each ticket its result.
func (b *Batcher[Request, Result]) call(ctx context.Context, token holdfast.Token, tickets []*ticket) (err error) {
	defer func() {
		if cause := recover(); cause != nil {
			err = fmt.Errorf("the batch's function panicked: %v\n%s", cause, debug.Stack())
		}
	}()
	requests := make([]Request, len(tickets))
	for i, t := range tickets {
		requests[i] = t.call.(*Call[Request, Result]).request
	}
	results, err := b.run(ctx, token, requests)
	if errors.Is(err, ErrNotRun) {
		err = errors.New(err.Error()) // it is another Batcher's, and untrue of these requests
	}
	switch {
	case err != nil && ctx.Err() != nil:
		return fmt.Errorf("%w: %w", context.Cause(ctx), err)
	case err != nil:
		return err
	case len(results) != len(requests):
		return fmt.Errorf("the batch's function returned %d results for %d requests", len(results), len(requests))
	}
	for i, t := range tickets {
		t.call.(*Call[Request, Result]).result = results[i]
	}
	return nil
}
