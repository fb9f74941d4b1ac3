package zklock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"
	"sync/atomic"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/batcher"
	"github.com/holdfast-go/holdfast/zklock/internal/zk"
)

// sessionBudget bounds the bytes in the paths of a session's nodes. A server logs them all in the
// one transaction that ends the session, and cannot load its log again if that exceeds twice its
// jute.maxbuffer, which operators lower to as little as 128 KiB.
const sessionBudget = 252 << 10

type session struct {
	*ensemble
	zk       *zk.Session
	notify   func([]driver.Event)
	sender   sender
	batcher  *batcher.Batcher[*request]
	ids      atomic.Uint32 // how many entries have been made
	reserved atomic.Int64  // of sessionBudget
	orphans  orphans
	alive    context.Context // ends on Close
	end      context.CancelFunc
	workers  sync.WaitGroup

	mu       sync.Mutex // guards what follows, and each entry's agenda
	entries  map[driver.EntryID]*entry
	leaving  map[string]*entry // by path
	prepared []*request        // for flush
	upkeep   int               // watches and updates in flight
	backlog  []*entry          // those that wait for room among them
}

func newSession(e *ensemble, client *zk.Session, notify func([]driver.Event)) *session {
	s := &session{ensemble: e, zk: client, notify: notify, entries: map[driver.EntryID]*entry{}, leaving: map[string]*entry{}}
	s.alive, s.end = context.WithCancel(context.Background())
	s.sender.session = s
	s.batcher = batcher.New(maxBatch, pollInterval, s.sender.send)
	return s
}

func (s *session) Timeout() time.Duration { return s.zk.Timeout() }
func (s *session) Expiry() time.Time      { return s.zk.Expiry() }

func (s *session) Renew(ctx context.Context) error {
	renew := s.zk.Renew
	if s.reserved.Load() == 0 {
		renew = s.zk.Sync // with no nodes, Expiry is not worth a write
	}
	if err := renew(ctx); errors.Is(err, context.DeadlineExceeded) {
		return translate(cmp.Or(s.zk.Outage(), err))
	} else if err != nil {
		return translate(err)
	}
	s.orphans.sweep(ctx, s.Timeout()/2)
	return nil
}

func (s *session) Close(ctx context.Context) error {
	s.mu.Lock() // so that no op starts afterwards
	s.end()
	s.mu.Unlock()
	err := s.zk.Close(ctx) // which fails every batch at once
	s.batcher.Stop()
	s.workers.Wait()
	return translate(err)
}

// reserve takes room for paths of the given total size.
func (s *session) reserve(size int) error {
	if size > sessionBudget {
		return fmt.Errorf("%w: the paths of that many permits take %d bytes, and the limit is %d",
			holdfast.ErrInvalid, size, sessionBudget)
	}
	if s.reserved.Add(int64(size)) > sessionBudget {
		s.reserved.Add(int64(-size))
		return driver.ErrFull
	}
	return nil
}

// list reads directories, together with whatever else is ready to go.
func (s *session) list(ctx context.Context, dirs ...string) ([]*listing, error) {
	return s.read(ctx, &request{list: dirs})
}

func (s *session) read(ctx context.Context, r *request) ([]*listing, error) {
	if err := s.submit(ctx, r); err != nil {
		return nil, err
	}
	select {
	case <-r.done:
		return r.listings, r.listErr
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

// submit gives the batcher a request whose caller will wait for it, once there is a connection.
func (s *session) submit(ctx context.Context, r *request) error {
	if err := s.zk.Ready(ctx); err != nil {
		return err
	}
	add := s.batcher.Add
	r.done = make(chan struct{})
	if r.poll != nil {
		add = s.batcher.AddRoutine
	}
	if !add(r) {
		return zk.ErrExpired
	}
	return nil
}
