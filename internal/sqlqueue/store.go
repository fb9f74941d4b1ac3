package sqlqueue

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"math"
	"math/rand/v2"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/sync/semaphore"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/queued"
)

const (
	// maxBatch keeps stripes locked only briefly. Beyond it, sharing a commit saves little.
	maxBatch = 128
	// maxListings keeps a crowd of listings from using up the server's connections.
	maxListings = 2
)

// New returns a store whose sessions last for timeout. It owns db.
func New(db Database, timeout time.Duration) queued.Store {
	return &store{Database: db, timeout: timeout, listings: semaphore.NewWeighted(maxListings)}
}

type store struct {
	Database
	timeout  time.Duration
	listings *semaphore.Weighted
}

func (s *store) Open(ctx context.Context) (queued.Conn, queued.Info, error) {
	attempt, cancel := context.WithTimeout(ctx, queued.ConnectTime)
	defer cancel()
	// Unlike a sequence, a random id is not given out again by a restored or promoted database.
	c := &session{store: s, id: rand.Int64N(math.MaxInt64) + 1}
	err := s.Check(attempt)
	if err == nil {
		err = c.open(attempt)
	}
	// Only a client that finds something missing needs the right to make it.
	if errors.Is(err, ErrNotInstalled) {
		installErr := s.Install(attempt)
		if err = c.open(attempt); errors.Is(err, ErrNotInstalled) && installErr != nil {
			err = fmt.Errorf("make the lock tables: %w", installErr)
		}
	}
	if err != nil {
		return nil, queued.Info{}, cmp.Or(ctx.Err(), err)
	}
	return c, queued.Info{ID: c.name(), Timeout: s.timeout, MaxBatch: maxBatch}, nil
}

func (c *session) open(ctx context.Context) error {
	format, err := c.store.Format(ctx)
	if err != nil {
		return err
	}
	if format != Format {
		return fmt.Errorf("the lock tables are in format %d, and this version of Holdfast uses format %d", format, Format)
	}
	return verdict(c.store.Session(ctx, Open, c.id, c.store.timeout))
}

func verdict(status Status, err error) error {
	switch {
	case err != nil || status == OK:
		return err
	case status == Expired:
		return driver.ErrExpired
	}
	return fmt.Errorf("%w: the request was %s", driver.ErrUnavailable, status)
}

// orDropped is verdict for a session that has been open: if its tables are gone, so is it.
func orDropped(status Status, err error) error {
	if errors.Is(err, ErrNotInstalled) {
		return fmt.Errorf("%w: %w", driver.ErrExpired, err)
	}
	return verdict(status, err)
}

type session struct {
	store *store
	id    int64
}

func (c *session) name() string { return strconv.FormatInt(c.id, 10) }

func (c *session) act(ctx context.Context, action Action) error {
	return orDropped(c.store.Session(ctx, action, c.id, c.store.timeout))
}

func (c *session) Renew(ctx context.Context) error { return c.act(ctx, Renew) }

func (c *session) End(ctx context.Context) error { return c.act(ctx, End) }

func (c *session) Apply(ctx context.Context, batch queued.Batch) (queued.Result, error) {
	changes, err := byStripe(batch.Changes)
	if err != nil {
		return queued.Result{}, err
	}
	reply, err := c.store.Apply(ctx, Batch{Session: c.id, Number: batch.Number, Changes: changes, Reads: batch.Reads, Wakes: batch.Wakes})
	if err := orDropped(reply.Status, err); err != nil {
		return queued.Result{}, err
	}
	if len(reply.Terms) != len(changes) || len(reply.Heads) != len(batch.Reads) {
		return queued.Result{}, fmt.Errorf("%w: the database's answer is incomplete", driver.ErrUnavailable)
	}
	result := queued.Result{Terms: make([]int64, len(changes)), Heads: make([]queued.Head, len(batch.Reads))}
	for i, change := range changes {
		result.Terms[change.place] = reply.Terms[i]
	}
	for i, rows := range reply.Heads {
		result.Heads[i] = queued.Head{Rows: rows, More: len(rows) == batch.Reads[i].Limit}
	}
	return result, nil
}

// byStripe keeps the order among the changes of one name.
func byStripe(changes []queued.Change) ([]Change, error) {
	sorted := make([]Change, len(changes))
	for i, change := range changes {
		owner, serial, _ := strings.Cut(change.ID, ".")
		session, sessionErr := strconv.ParseInt(owner, 10, 64)
		number, numberErr := strconv.ParseInt(serial, 10, 64)
		if err := cmp.Or(sessionErr, numberErr); err != nil {
			return nil, fmt.Errorf("entry id %q: %w", change.ID, err)
		}
		sorted[i] = Change{change, session, number, int(crc32.ChecksumIEEE([]byte(change.Name)) % stripes), i}
	}
	slices.SortStableFunc(sorted, func(a, b Change) int { return a.Stripe - b.Stripe })
	return sorted, nil
}

func (c *session) List(ctx context.Context, prefix string) ([]queued.Row, error) {
	if err := c.store.listings.Acquire(ctx, 1); err != nil {
		return nil, err
	}
	defer c.store.listings.Release(1)
	if err := c.act(ctx, Sweep); err != nil {
		return nil, err
	}
	return c.store.List(ctx, []byte(prefix), []byte(prefix+"\xFF")) // UTF-8 has no such byte
}

func (c *session) Listen(ctx context.Context, wake func(name string)) error {
	return c.store.Listen(ctx, c.name(), wake)
}
