package holdfast

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// Entry is a holder of a lock, or a place in its queue. Goroutines that take turns through one
// Locker show as one entry.
type Entry struct {
	Name string `json:"name"`
	// Mode is "exclusive", "shared" or "limited".
	Mode    driver.Mode `json:"mode"`
	Limit   int         `json:"limit,omitempty"`
	Permits int         `json:"permits,omitempty"`
	// Held is false for a waiter, which has no Token.
	Held  bool  `json:"held"`
	Token Token `json:"token,omitempty"`
	// Kept marks a holder that has released the lock but keeps it, until somebody else waits: see
	// [Keep]. The mark stays through holds of less than 50 ms, or a second with [KeepWith].
	Kept bool `json:"kept,omitempty"`
	// Since is when the hold or the wait began. For the first 50 ms of a hold it, Label and the
	// low part of Token may still be those of the wait.
	Since time.Time `json:"since,omitzero"`
	Host  string    `json:"host,omitempty"`
	PID   int       `json:"pid,omitempty"`
	Label string    `json:"label,omitempty"`
	// Session is the back end's id for the owner's session.
	Session string `json:"session"`
	// Foreign marks the entry of a program that is not Holdfast. It has no Host or PID.
	Foreign bool `json:"foreign,omitempty"`
}

func newEntry(r driver.Record) Entry {
	entry := Entry{
		Name: r.Name, Mode: r.Mode, Limit: r.Limit, Permits: r.Permits, Held: r.Held,
		Since: r.Note.Since, Host: r.Note.Host, PID: r.Note.PID, Label: r.Note.Label,
		Session: r.Session, Foreign: r.Foreign,
	}
	if r.Held {
		entry.Token, entry.Kept = newToken(r.Term, r.Note.Grant), r.Note.Kept
	}
	return entry
}

func newEntries(records []driver.Record) []Entry {
	entries := make([]Entry, len(records))
	for i, record := range records {
		entries[i] = newEntry(record)
	}
	return entries
}

// List returns the holders and waiters of every lock whose name starts with prefix, sorted by name
// and then in queue order. Different names are not read at the same instant.
func (l *Locker) List(ctx context.Context, prefix string) ([]Entry, error) {
	prefix, err := cleanPrefix(prefix)
	if err != nil {
		return nil, err
	}
	var records []driver.Record
	err = l.ask(ctx, func(ctx context.Context, s *session) (err error) {
		records, err = s.List(ctx, prefix)
		return err
	})
	if err != nil {
		return nil, fmt.Errorf("list locks: %w", err)
	}
	slices.SortStableFunc(records, func(a, b driver.Record) int { return strings.Compare(a.Name, b.Name) })
	return newEntries(records), nil
}

// Entries returns the holders and then the waiters of one lock.
func (l *Locker) Entries(ctx context.Context, name string) ([]Entry, error) {
	records, err := l.queue(ctx, name)
	return newEntries(records), err
}

// Revoke asks a holder to let go, through [Lease.Revoked], and does not wait for it to. It asks
// the holder with the given token, or all of them for [AnyHolder], and returns [ErrNotHeld] if
// there is none. Making sure that a token's holder has not just passed the lock on takes 200 ms.
func (l *Locker) Revoke(ctx context.Context, name string, token Token) error {
	return l.eachHolder(ctx, name, token, func(ctx context.Context, s *session, holder driver.Record) error {
		return s.Revoke(ctx, holder)
	})
}

// Break takes the lock from a holder, chosen as in [Locker.Revoke]. The next waiter is granted at
// once, perhaps before the holder hears of its loss: only tokens make that safe.
func (l *Locker) Break(ctx context.Context, name string, token Token) error {
	return l.eachHolder(ctx, name, token, func(ctx context.Context, s *session, holder driver.Record) error {
		if err := s.Break(ctx, holder); err != nil {
			return err
		}
		l.loseLocal(holder)
		return nil
	})
}

// loseLocal tells a holder in this very Locker without waiting for its watch.
func (l *Locker) loseLocal(holder driver.Record) {
	l.mu.Lock()
	defer l.unlock()
	for _, e := range l.entries {
		if e.term == holder.Term && e.queue.name == holder.Name {
			e.on(gone)
		}
	}
}

func (l *Locker) eachHolder(ctx context.Context, name string, token Token, act func(context.Context, *session, driver.Record) error) error {
	if token <= 0 && token != AnyHolder {
		return fmt.Errorf("%w: %s is no holder's token; to choose every holder, give AnyHolder", ErrInvalid, token)
	}
	holders, err := l.holders(ctx, name, token)
	if err == nil && token != AnyHolder && holders[0].Mode == driver.Exclusive && !holders[0].Foreign {
		// The token's holder may have passed the lock on within its process, which a listing shows late.
		if err = await.Sleep(ctx, listingLag); err == nil {
			holders, err = l.holders(ctx, name, token)
		}
	}
	if err != nil {
		return err
	}
	for _, holder := range holders {
		err := l.ask(ctx, func(ctx context.Context, s *session) error { return act(ctx, s, holder) })
		if err != nil && !errors.Is(err, driver.ErrGone) { // gone is what was wanted, and may be our own doing
			return fmt.Errorf("lock %q: %w", holder.Name, err)
		}
	}
	return nil
}

// holders returns at least one holder that the token may be of.
func (l *Locker) holders(ctx context.Context, name string, token Token) ([]driver.Record, error) {
	records, err := l.queue(ctx, name)
	// Some layouts list the first token of a turn for all of it, so a later one matches too.
	records = slices.DeleteFunc(records, func(r driver.Record) bool {
		return !r.Held || token != AnyHolder && (token.term() != r.Term || token < newEntry(r).Token)
	})
	switch {
	case err != nil || len(records) > 0:
		return records, err
	case token != AnyHolder:
		return nil, fmt.Errorf("%q: %w with token %s", name, ErrNotHeld, token)
	}
	return nil, fmt.Errorf("%q: %w", name, ErrNotHeld)
}

func (l *Locker) queue(ctx context.Context, name string) (records []driver.Record, err error) {
	if name, err = CleanName(name); err != nil {
		return nil, err
	}
	err = l.ask(ctx, func(ctx context.Context, s *session) error {
		return s.Observe(ctx, name, func(queue []driver.Record) bool {
			records = queue
			return false
		})
	})
	if err != nil {
		return nil, fmt.Errorf("read lock %q: %w", name, err)
	}
	return records, nil
}
