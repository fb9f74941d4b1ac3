package holdfast

import (
	"context"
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
func Limit(n int) Option { return func(c *call) { c.claim.Limit, c.limited = n, true } }

// Permits takes n permits of a [Limit] at once, up to 1,024, instead of one.
func Permits(n int) Option { return func(c *call) { c.claim.Permits, c.hasPermits = n, true } }

// Strict gives the call its own entry in the back end's queue, so that it is served in exact order
// of arrival across processes. It gives up the speed of turns.
func Strict() Option { return func(c *call) { c.strict = true } }

// Wait gives up after d, with [ErrHeld] if another had the lock and [ErrUnavailable] if the back
// end could not say. A first answer that is still on its way gets half a second more, so that a
// short wait does not miss a free lock. Wait(0) is [Locker.TryAcquire].
func Wait(d time.Duration) Option { return func(c *call) { c.wait, c.bounded = d, true } }

// Label shows text, of up to 1,024 bytes, beside the holder in listings.
func Label(text string) Option { return func(c *call) { c.label = text } }

// Keep has the process hold on to the lock for up to d after the release, so that its next call
// needs no server. It lets go as soon as it learns that somebody else waits. A lock that had to be
// waited for is not kept, and to another process's [Locker.TryAcquire] a kept lock is busy.
// Only plain exclusive locks can be kept.
func Keep(d time.Duration) Option { return func(c *call) { c.keep = d } }

// KeepUnseen shortens [Keep] to d where those who wait cannot be seen, as in ZooKeeper's node layout.
// There a lock is kept for that long from its grant, however much it is wanted.
func KeepUnseen(d time.Duration) Option { return func(c *call) { c.keepUnseen = &d } }

// KeepWith narrows [Keep] to as long as this process holds or keeps the lock of another lease of
// the same Locker. Locks that only that one's holder takes thus pass to the next process with it.
// Without Keep, it says that the names will not come again soon.
func KeepWith(lease *Lease) Option { return func(c *call) { c.keepWith = lease } }

// call is one acquisition, of one name or of a set.
type call struct {
	ctx   context.Context
	since time.Time

	claim                   driver.Claim
	wait, keep              time.Duration
	keepUnseen              *time.Duration
	keepWith                *Lease
	label                   string
	shared, strict, bounded bool
	limited, hasPermits     bool

	waited bool // the caller has reported waitEvent, and not yet its end

	// Guarded by locker.mu.
	gathering   bool          // it is a set that has not been returned yet
	mustRestart bool          // it has lost a lock while gathering
	unanswered  int           // waiters that have neither a lease nor an error
	woken       chan struct{} // closed when the last of them has; nil unless the caller sleeps
	waitEvent   *Event        // set once, when there is a hook and the call must wait
}

func newCall(ctx context.Context, options []Option) (*call, error) {
	c := &call{ctx: ctx, since: time.Now(), claim: driver.Claim{Mode: driver.Exclusive}}
	for _, option := range options {
		option(c)
	}
	if c.limited {
		c.claim.Mode = driver.Limited
	} else if c.shared {
		c.claim.Mode = driver.Shared
	}
	if c.limited && !c.hasPermits {
		c.claim.Permits = 1
	}
	if problem := c.problem(); problem != "" {
		return nil, fmt.Errorf("%w: %s", ErrInvalid, problem)
	}
	return c, nil
}

func (c *call) problem() string {
	switch claim := c.claim; {
	case c.wait < 0:
		return fmt.Sprintf("the wait %s is negative", c.wait)
	case c.keep < 0:
		return fmt.Sprintf("the time to keep, %s, is negative", c.keep)
	case c.keep > 0 && (c.strict || claim.Mode != driver.Exclusive):
		return "a shared, limited or strict lock cannot be kept"
	case len(c.label) > maxLabelLength || !utf8.ValidString(c.label):
		return fmt.Sprintf("a label must be UTF-8 of at most %d bytes", maxLabelLength)
	case !c.limited && c.hasPermits:
		return "permits need a limit"
	case !c.limited:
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

func (c *call) try() bool { return c.bounded && c.wait == 0 }

// rare reports whether the lock could have been kept with another, and was not thought worth it.
func (c *call) rare() bool { return c.keepWith != nil && c.keep == 0 }

// waits needs locker.mu.
func (c *call) waits() bool { return c.unanswered > 0 && !c.mustRestart }
