package holdfast

import (
	"context"
	"math/rand/v2"
	"time"
)

// sleep reports whether d passed before ctx ended.
func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return ctx.Err() == nil
	}
}

// awaitClose reports whether either channel closed, or signalled, within d. Every acquisition
// calls it, so it uses its timers again.
func (l *Locker) awaitClose(a, b <-chan struct{}, d time.Duration) bool {
	timer, ok := l.timers.Get().(*time.Timer)
	if ok {
		timer.Reset(d)
	} else {
		timer = time.NewTimer(d)
	}
	defer l.timers.Put(timer)
	defer timer.Stop()
	select {
	case <-a:
	case <-b:
	case <-timer.C:
		return isClosed(a)
	}
	return true
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}

// backoff paces retries. The jitter keeps a fleet from returning to a server all at once.
type backoff struct{ last, longest time.Duration }

// pause reports false if ctx ended.
func (b *backoff) pause(ctx context.Context) bool {
	b.last = min(2*b.last+2*time.Millisecond, max(b.longest, time.Millisecond))
	return sleep(ctx, b.last/2+rand.N(b.last/2))
}
