package driver

import (
	"fmt"
	"time"
)

// GrantsPerTerm relates tokens to terms: a token is its entry's term times this, plus [Note.Grant].
const GrantsPerTerm = 1024

// Mode says whom an entry excludes.
type Mode string

// The modes of an entry.
const (
	Exclusive Mode = "exclusive" // excludes everybody
	Shared    Mode = "shared"    // excludes exclusive entries
	Limited   Mode = "limited"   // takes some of a semaphore's permits
)

// Claim is what an entry asks for.
type Claim struct {
	Mode Mode
	// Limit and Permits are zero unless the mode is Limited. Then 1 ≤ Permits ≤ Limit.
	Limit, Permits int
}

// Note tells an operator who is behind an entry. A back end stores it and gives it back.
type Note struct {
	Host  string `json:"host"`
	PID   int    `json:"pid"`
	Label string `json:"label,omitempty"`
	// Since is when the wait or the hold began, on the owner's clock. It is only for display.
	Since time.Time `json:"since"`
	// Grant is the holder's index within its turn, the low part of its token.
	Grant int `json:"grant,omitempty"`
	// Kept says that the entry has no holder, or only short ones, and goes when somebody waits.
	Kept bool `json:"kept,omitempty"`
	// Keeps says that the entry is or will be kept, so its owner should be told of a waiter.
	Keeps bool `json:"keeps,omitempty"`
}

// Request describes a new entry.
type Request struct {
	// Name is valid UTF-8 of at most 512 bytes, in segments that "/" separates. No segment is
	// empty; any other text may appear, and names compare as bytes.
	Name string
	Claim
	Note Note
	// Try says that the entry will leave instead of waiting. A driver should look before it adds
	// one, or each miss would stand in the way of the next try.
	Try bool
	// Rare says that the name is not expected again soon, so nothing need be left ready for it.
	Rare bool
}

// Record is an entry as a listing shows it.
type Record struct {
	Name string
	// ID identifies the entry to Revoke and Break. It is never used for another entry of the name.
	ID string
	Claim
	Note Note
	Term int64
	Held bool
	// Session is the server's id for the owner's session, as its own tools print it.
	Session string
	// Foreign marks an entry that another program made.
	Foreign bool
}

// Holders returns how many entries at the head of a queue hold the lock. Nobody overtakes, so a
// waiting writer stops later readers, and a large claim on a semaphore stops later small ones.
func Holders(queue []Claim) int {
	permits := 0
	for i, claim := range queue {
		if i > 0 && !claim.HoldsWith(queue[0], permits) {
			return i
		}
		permits += claim.Permits
	}
	return len(queue)
}

// HoldsWith reports whether c may hold beside the holders of a queue, given the first of them and
// the permits that they have taken.
func (c Claim) HoldsWith(first Claim, permits int) bool {
	return first.Mode != Exclusive && c.Mode == first.Mode && permits+c.Permits <= first.Limit
}

// Fits returns an error that wraps [ErrMismatch] if c cannot share a queue with an earlier claim:
// a name is either a semaphore with one limit, or no semaphore at all.
func (c Claim) Fits(earlier Claim) error {
	if c.Limit == earlier.Limit {
		return nil
	}
	return fmt.Errorf("%w: asked for %s, but others use it as %s", ErrMismatch, c.kind(), earlier.kind())
}

func (c Claim) kind() string {
	if c.Mode == Limited {
		return fmt.Sprintf("a semaphore with limit %d", c.Limit)
	}
	return "a lock"
}
