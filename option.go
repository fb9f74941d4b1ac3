package holdfast

import (
	"fmt"
	"time"
	"unicode/utf8"

	"github.com/holdfast-go/holdfast/driver"
)

const (
	maxLabelLength = 1024
	maxLimit       = 1_000_000
	maxPermits     = 1024
)

// Option changes one acquisition.
type Option func(*call)

// Shared asks for the read side of a read-write lock: shared holders exclude only exclusive ones.
// Readers and writers are served in the order of the queue, so neither side starves.
func Shared() Option { return func(c *call) { c.shared = true } }

// Limit makes the lock a semaphore with n permits, up to a million. Everybody who uses the name at
// one time must give the same n, or get [ErrMismatch].
func Limit(n int) Option { return func(c *call) { c.limit = &n } }

// Permits takes n permits of a [Limit] at once, up to 1,024, instead of one.
func Permits(n int) Option { return func(c *call) { c.permits = &n } }

// Strict gives the call its own entry in the back end's queue, so that it is served in exact order
// of arrival across processes. It gives up the speed of turns.
func Strict() Option { return func(c *call) { c.strict = true } }

// Wait gives up after d, with [ErrHeld] if another had the lock and [ErrUnavailable] if the back
// end could not say. A first answer that is still on its way gets half a second more, so that a
// short wait does not miss a free lock. Wait(0) is [Locker.TryAcquire].
func Wait(d time.Duration) Option { return func(c *call) { c.wait, c.bounded = d, true } }

// Label shows text, of up to 1,024 bytes, beside the holder in listings.
func Label(text string) Option { return func(c *call) { c.label = text } }

// call is the sum of one acquisition's options.
type call struct {
	limit, permits          *int
	wait                    time.Duration
	label                   string
	shared, strict, bounded bool
}

func newCall(options []Option) (*call, error) {
	c := new(call)
	for _, option := range options {
		option(c)
	}
	if problem := c.problem(); problem != "" {
		return nil, fmt.Errorf("%w: %s", ErrInvalid, problem)
	}
	return c, nil
}

func (c *call) problem() string {
	switch claim := c.claim(); {
	case c.wait < 0:
		return fmt.Sprintf("the wait %s is negative", c.wait)
	case len(c.label) > maxLabelLength || !utf8.ValidString(c.label):
		return fmt.Sprintf("a label must be UTF-8 of at most %d bytes", maxLabelLength)
	case c.limit == nil && c.permits != nil:
		return "permits need a limit"
	case c.limit == nil:
		return ""
	case c.shared:
		return "a lock cannot be both shared and limited"
	case claim.Limit < 1 || claim.Limit > maxLimit:
		return fmt.Sprintf("the limit %d is not between 1 and %d", claim.Limit, maxLimit)
	case claim.Permits < 1 || claim.Permits > min(claim.Limit, maxPermits):
		return fmt.Sprintf("%d permits is not between 1 and %d", claim.Permits, min(claim.Limit, maxPermits))
	}
	return ""
}

func (c *call) claim() driver.Claim {
	switch {
	case c.limit != nil && c.permits != nil:
		return driver.Claim{Mode: driver.Limited, Limit: *c.limit, Permits: *c.permits}
	case c.limit != nil:
		return driver.Claim{Mode: driver.Limited, Limit: *c.limit, Permits: 1}
	case c.shared:
		return driver.Claim{Mode: driver.Shared}
	}
	return driver.Claim{Mode: driver.Exclusive}
}

func (c *call) try() bool { return c.bounded && c.wait == 0 }

func (c *call) takesTurns() bool { return !c.shared && c.limit == nil && !c.strict && !c.try() }
