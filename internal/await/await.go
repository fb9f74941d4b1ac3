// Package await has the two small waits that the packages above the root share.
package await

import (
	"context"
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
