package zklock

import (
	"sync"
	"time"
)

// allowance is a token bucket. The zero value is full.
type allowance struct {
	mu   sync.Mutex
	full time.Time // when it will be full again
}

// take reports whether n tokens were left in a bucket that holds burst and gains one each interval.
func (a *allowance) take(n, burst int, interval time.Duration) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	debt := max(time.Until(a.full), 0) + time.Duration(n)*interval
	if debt > time.Duration(burst)*interval {
		return false
	}
	a.full = time.Now().Add(debt)
	return true
}
