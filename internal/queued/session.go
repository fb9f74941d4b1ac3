package queued

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// retryDelay is the pause before a failed End or Listen is tried again.
const retryDelay = 100 * time.Millisecond

// Driver returns a driver that keeps its queues in store.
func Driver(store Store) driver.Driver { return storeDriver{store} }

type storeDriver struct{ Store }

func (d storeDriver) Connect(ctx context.Context) (driver.Session, error) {
	opened := time.Now()
	conn, info, err := d.Open(ctx)
	if err != nil {
		return nil, err
	}
	s := &session{conn: conn, info: info, opened: opened, kick: make(chan struct{}, 1), lines: map[string]*line{}}
	s.alive, s.end = context.WithCancel(context.Background())
	var sending context.Context
	sending, s.abort = context.WithCancel(context.Background())
	s.workers.Go(func() { s.run(sending) })
	return s, nil
}

type session struct {
	conn    Conn
	info    Info
	opened  time.Time
	renewed atomic.Int64 // when the last successful renewal was sent, as a duration since opened
	entries atomic.Int64 // the number in the last entry's id

	alive   context.Context // ends on expiry or Close
	end     context.CancelFunc
	abort   context.CancelFunc // gives up the batch in flight
	kick    chan struct{}      // tells the sender that there is work
	workers sync.WaitGroup

	// The sender's own.
	batches int64 // the last batch's number
	crowded bool  // it had a crowd of names

	mu        sync.Mutex // guards what follows, and every line, entry and call
	lines     map[string]*line
	ready     []*line // lines that need a batch, oldest first
	due       []*line // lines that need a routine read, unless they have had one since
	wakes     []Wake  // not yet sent
	listener  bool    // listen has been started
	listening bool    // wake-ups are arriving
}

func (s *session) Timeout() time.Duration { return s.info.Timeout }

func (s *session) Expiry() time.Time {
	return s.opened.Add(time.Duration(s.renewed.Load()) + s.info.Timeout)
}

func (s *session) Renew(ctx context.Context) error {
	if s.alive.Err() != nil {
		return driver.ErrExpired
	}
	sent := time.Since(s.opened)
	if err := s.conn.Renew(ctx); err != nil {
		return s.check(err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.renewed.Store(max(s.renewed.Load(), int64(sent)))
	return nil
}

// check passes err on, and ends the session if err says that it has expired.
func (s *session) check(err error) error {
	if errors.Is(err, driver.ErrExpired) {
		s.end()
	}
	return err
}

// patience bounds one round trip, so that a silent connection cannot hold up later batches.
func (s *session) patience() time.Duration { return max(s.info.Timeout/4, time.Second) }

func (s *session) Close(ctx context.Context) error {
	defer s.abort()
	s.mu.Lock() // so that the listener cannot start after the Wait below
	s.end()
	s.mu.Unlock()

	grace, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	context.AfterFunc(grace, s.abort)
	s.workers.Wait()
	s.handOver(grace)

	for {
		err := s.conn.End(ctx)
		if errors.Is(err, driver.ErrExpired) {
			return nil
		}
		if !errors.Is(err, driver.ErrUnavailable) || await.Sleep(ctx, retryDelay) != nil {
			return err
		}
	}
}

// handOver removes the remaining entries in the usual way, which wakes those behind them as End
// would not. It is only a courtesy, so it stops at the first failure.
func (s *session) handOver(ctx context.Context) {
	s.mu.Lock()
	for _, l := range s.lines {
		l.stopTimer()
		l.calls = nil
		for at := l.entries.Front(); at != nil; at = at.Next() {
			e := at.Value.(*entry)
			s.submit(l.name, &call{steps: []step{e.step(Remove, "")}})
		}
	}
	s.mu.Unlock()
	for s.sendNext(ctx) == nil && s.pending() {
		continue
	}
}
