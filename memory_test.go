package holdfast_test

import (
	"context"
	"fmt"
	"runtime"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
)

func liveHeap() int64 {
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int64(stats.HeapAlloc)
}

// requireFlatHeap fails if 10,000 steps keep as much as 32 bytes each.
func (b *bench) requireFlatHeap(step func(i int)) {
	b.Helper()
	const steps = 10_000
	step(steps)
	before := liveHeap()
	for i := range steps {
		step(i)
	}
	if kept := liveHeap() - before; kept > 32*steps {
		b.Errorf("%d steps kept %d bytes", steps, kept)
	}
}

func TestNothingIsKeptForAnUnusedName(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		b.requireFlatHeap(func(i int) { b.release(b.acquire(locker, fmt.Sprint("products/", i))) })
	})
}

func TestNothingIsKeptForATimeoutBehindAHolder(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		other, _ := b.open()
		holder := b.start(locker, "a")
		b.requireFlatHeap(func(i int) {
			ctx, cancel := context.WithTimeout(b.Context(), time.Millisecond)
			defer cancel()
			_, err := []*holdfast.Locker{locker, other}[i%2].Acquire(ctx, "a")
			b.is(err, context.DeadlineExceeded)
		})
		b.release(holder.lease)
	})
}
