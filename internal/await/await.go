// Package await has the small waits that the packages above the root share.
package await

import (
	"context"
	"runtime"
	"time"
)

// Sleep returns nil once d has passed, or ctx's error if that ends first.
func Sleep(ctx context.Context, d time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(d):
		return nil
	}
}

// Signal leaves word in a channel that has room for one. It never blocks.
func Signal(c chan<- struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// Burst yields the processor for as long as that makes count rise. The first request of a burst
// wakes its sender, and this lets the rest catch up, with no timer. count must have a bound.
func Burst(count func() int) {
	for before, now := 0, count(); now > before; before, now = now, count() {
		runtime.Gosched()
	}
}
