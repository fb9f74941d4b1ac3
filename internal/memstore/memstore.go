// Package memstore keeps lock queues in memory. It is the shortest example of a [queued.Store].
package memstore

import (
	"container/list"
	"context"
	"fmt"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/queued"
)

// Store is a back end that any number of drivers can share.
type Store struct {
	timeout time.Duration

	mu       sync.Mutex // guards what follows, and every session
	last     int64      // the last term or session number given out
	queues   map[string]*list.List
	sessions map[string]*session
}

// New returns an empty store whose sessions last for timeout.
func New(timeout time.Duration) *Store {
	return &Store{timeout: timeout, queues: map[string]*list.List{}, sessions: map[string]*session{}}
}

type session struct {
	store *Store
	id    string
	rows  map[string]*list.Element // of *queued.Row, by id
	batch int64
	timer *time.Timer
	until time.Time
	wake  func(name string)
}

// Open implements [queued.Store].
func (s *Store) Open(context.Context) (queued.Conn, queued.Info, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.last++
	c := &session{store: s, id: strconv.FormatInt(s.last, 10), rows: map[string]*list.Element{}, until: time.Now().Add(s.timeout)}
	c.timer = time.AfterFunc(s.timeout, c.expire)
	s.sessions[c.id] = c
	return c, queued.Info{ID: c.id, Timeout: s.timeout, MaxBatch: 1024}, nil
}

// Close implements [queued.Store]. The store stays usable.
func (s *Store) Close() error { return nil }

func (c *session) Renew(context.Context) error {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[c.id] == nil {
		return driver.ErrExpired
	}
	c.until = time.Now().Add(s.timeout)
	c.timer.Reset(s.timeout)
	return nil
}

func (c *session) Apply(_ context.Context, batch queued.Batch) (queued.Result, error) {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.sessions[c.id] == nil {
		return queued.Result{}, driver.ErrExpired
	}
	if batch.Number <= c.batch {
		return queued.Result{}, fmt.Errorf("%w: batch %d came late", driver.ErrUnavailable, batch.Number)
	}
	c.batch = batch.Number
	var result queued.Result
	for _, change := range batch.Changes {
		result.Terms = append(result.Terms, s.change(change))
	}
	for _, read := range batch.Reads {
		result.Heads = append(result.Heads, s.head(read.Name, read.Limit))
	}
	for _, wake := range batch.Wakes {
		if other := s.sessions[wake.Session]; other != nil && other.wake != nil {
			other.wake(wake.Name)
		}
	}
	return result, nil
}

func (s *Store) change(change queued.Change) int64 {
	row := &queued.Row{Name: change.Name, ID: change.ID, Data: change.Data}
	owner := s.sessions[row.Session()]
	if owner == nil {
		return 0
	}
	at := owner.rows[row.ID]
	if at == nil {
		if change.Op == queued.Add {
			if s.queues[row.Name] == nil {
				s.queues[row.Name] = list.New()
			}
			s.last++
			row.Term = s.last
			owner.rows[row.ID] = s.queues[row.Name].PushBack(row)
		}
		return row.Term
	}
	row = at.Value.(*queued.Row)
	switch change.Op {
	case queued.Remove:
		owner.remove(at)
	case queued.Update:
		row.Data = change.Data
	case queued.Revoke:
		row.Revoked = true
	}
	return row.Term
}

func (c *session) remove(at *list.Element) {
	row := at.Value.(*queued.Row)
	queue := c.store.queues[row.Name]
	if queue.Remove(at); queue.Len() == 0 {
		delete(c.store.queues, row.Name)
	}
	delete(c.rows, row.ID)
}

func (s *Store) head(name string, limit int) (head queued.Head) {
	if queue := s.queues[name]; queue != nil {
		for at := queue.Front(); at != nil && len(head.Rows) < limit; at = at.Next() {
			head.Rows = append(head.Rows, *at.Value.(*queued.Row))
		}
		head.More = queue.Len() > limit
	}
	return head
}

func (c *session) List(_ context.Context, prefix string) (rows []queued.Row, _ error) {
	s := c.store
	s.mu.Lock()
	defer s.mu.Unlock()
	for name, queue := range s.queues {
		if strings.HasPrefix(name, prefix) {
			rows = append(rows, s.head(name, queue.Len()).Rows...)
		}
	}
	return rows, nil
}

func (c *session) Listen(ctx context.Context, wake func(name string)) error {
	c.store.mu.Lock()
	c.wake = wake
	c.store.mu.Unlock()
	wake("")
	<-ctx.Done()
	return ctx.Err()
}

func (c *session) End(context.Context) error {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	c.end()
	return nil
}

func (c *session) expire() {
	c.store.mu.Lock()
	defer c.store.mu.Unlock()
	if !time.Now().Before(c.until) { // a renewal may have taken the mutex first
		c.end()
	}
}

func (c *session) end() {
	c.timer.Stop()
	for _, at := range c.rows {
		c.remove(at)
	}
	delete(c.store.sessions, c.id)
}
