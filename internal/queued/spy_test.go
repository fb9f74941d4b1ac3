package queued_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/memstore"
	"github.com/holdfast-go/holdfast/internal/queued"
)

const (
	timeout   = 10 * time.Second
	roundTrip = time.Millisecond
)

var (
	exclusive = driver.Claim{Mode: driver.Exclusive}
	shared    = driver.Claim{Mode: driver.Shared}
)

func limited(limit int) driver.Claim {
	return driver.Claim{Mode: driver.Limited, Limit: limit, Permits: 1}
}

type applyFunc func(context.Context, queued.Batch) (queued.Result, error)

// spy is a store in memory that takes time to answer, counts its work, and can be made to misbehave.
type spy struct {
	queued.Store
	*testing.T
	noWakes bool

	mu      sync.Mutex
	tamper  func(context.Context, queued.Batch, applyFunc) (queued.Result, error)
	batches int
	rows    int
	wakes   int
}

// inBubble runs a test on the fake clock.
func inBubble(t *testing.T, test func(*spy)) {
	synctest.Test(t, func(t *testing.T) { test(&spy{Store: memstore.New(timeout), T: t}) })
}

type spyConn struct {
	queued.Conn
	spy *spy
}

func (s *spy) Open(ctx context.Context) (queued.Conn, queued.Info, error) {
	conn, info, err := s.Store.Open(ctx)
	info.MaxBatch = 50
	return spyConn{conn, s}, info, err
}

func (c spyConn) Listen(ctx context.Context, wake func(string)) error {
	if c.spy.noWakes {
		return errors.ErrUnsupported
	}
	return c.Conn.Listen(ctx, wake)
}

func (c spyConn) Renew(ctx context.Context) error {
	defer time.Sleep(roundTrip)
	return c.Conn.Renew(ctx)
}

func (c spyConn) Apply(ctx context.Context, batch queued.Batch) (result queued.Result, err error) {
	s := c.spy
	if max(len(batch.Changes), len(batch.Reads), len(batch.Wakes)) > 50 {
		s.Errorf("the batch is too large: %+v", batch)
	}
	time.Sleep(roundTrip)
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.tamper != nil {
		result, err = s.tamper(ctx, batch, c.Conn.Apply)
	} else {
		result, err = c.Conn.Apply(ctx, batch)
	}
	s.batches++
	s.wakes += len(batch.Wakes)
	for _, head := range result.Heads {
		s.rows += len(head.Rows)
	}
	return result, err
}

func (s *spy) misbehave(tamper func(context.Context, queued.Batch, applyFunc) (queued.Result, error)) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tamper = tamper
}

// cost returns the work that the store does for action and its aftermath.
func (s *spy) cost(action func()) (batches, rows, wakes int) {
	s.settle()
	s.mu.Lock()
	s.batches, s.rows, s.wakes = 0, 0, 0
	s.mu.Unlock()
	action()
	s.settle()
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.batches, s.rows, s.wakes
}

func (s *spy) settle() { time.Sleep(10 * roundTrip) }

func (s *spy) ok(err error) {
	s.Helper()
	if err != nil {
		s.Fatal(err)
	}
}

// connect returns a session that nobody renews.
func (s *spy) connect() driver.Session {
	session, err := queued.Driver(s).Connect(s.Context())
	s.ok(err)
	s.Cleanup(func() { s.ok(session.Close(context.Background())) })
	return session
}

func (s *spy) join(session driver.Session, claim driver.Claim, wantGranted bool) driver.Entry {
	s.Helper()
	entry := session.NewEntry(driver.Request{Name: "a", Claim: claim})
	if granted, err := entry.Join(s.Context()); err != nil || granted != wantGranted {
		s.Fatalf("Join gave %v, %v; want %v", granted, err, wantGranted)
	}
	return entry
}

// queue joins behind others in a new session. The channel gives the outcome of Wait.
func (s *spy) queue(claim driver.Claim) <-chan error {
	s.Helper()
	entry := s.join(s.connect(), claim, false)
	outcome := make(chan error, 1)
	go func() { outcome <- entry.Wait(s.Context()) }()
	return outcome
}

// within requires a wait to end well in time.
func (s *spy) within(limit time.Duration, outcome <-chan error) {
	s.Helper()
	select {
	case err := <-outcome:
		s.ok(err)
	case <-time.After(limit):
		s.Fatalf("no grant within %v", limit)
	}
}
