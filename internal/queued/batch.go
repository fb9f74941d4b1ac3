package queued

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// call is one caller's share of a batch. Its steps travel together.
type call struct {
	steps     []step
	window    int // the least number of rows to read
	withdrawn bool

	done chan struct{} // closed once the following are set
	rows []Row
	err  error
}

// step is a change, and the entry of this session that asks for it, if any.
type step struct {
	Change
	entry *entry
}

// part is one name's share of a batch.
type part struct {
	line   *line
	calls  []*call
	window int
}

// sending notes that the part's changes may take effect from now on.
func (p part) sending() {
	for _, c := range p.calls {
		for _, step := range c.steps {
			if step.entry != nil {
				step.entry.sending(step.Op)
			}
		}
	}
}

// submit queues a call. The caller holds s.mu.
func (s *session) submit(name string, c *call) {
	c.done = make(chan struct{})
	l := s.lines[name]
	if l == nil {
		l = &line{session: s, name: name, window: minWindow, delay: minPoll}
		s.lines[name] = l
	}
	l.calls = append(l.calls, c)
	l.markReady()
}

// do sends a call with the next batch, and waits for the outcome.
func (s *session) do(ctx context.Context, name string, c *call) error {
	if s.alive.Err() != nil {
		return driver.ErrExpired
	}
	if err := ctx.Err(); err != nil {
		return err
	}
	s.mu.Lock()
	s.submit(name, c)
	s.mu.Unlock()

	err := s.await(ctx, c.done)
	if err == nil {
		return c.err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	c.withdrawn = true
	return err
}

func (s *session) await(ctx context.Context, event <-chan struct{}) error {
	select {
	case <-event:
		return nil
	case <-ctx.Done():
		return ctx.Err()
	case <-s.alive.Done():
		return driver.ErrExpired
	}
}

// crowd is how many names a batch must have for the next to be expected as a burst.
const crowd = 4

// run is the sender. A batch is whatever queued while the last one was in flight.
func (s *session) run(ctx context.Context) {
	for s.await(ctx, s.kick) == nil {
		for s.alive.Err() == nil && s.pending() {
			if s.crowded {
				await.Burst(s.readyLines)
			}
			_ = s.sendNext(ctx) // the callers have been given the error
		}
	}
}

func (s *session) readyLines() int {
	s.mu.Lock()
	defer s.mu.Unlock()
	return min(len(s.ready), s.info.MaxBatch)
}

func (s *session) pending() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return len(s.ready) > 0 || len(s.due) > 0 || len(s.wakes) > 0
}

func (s *session) sendNext(ctx context.Context) error {
	parts, wakes := s.take()
	if len(parts) == 0 && len(wakes) == 0 {
		return nil
	}
	s.crowded = len(parts) >= crowd
	err := s.send(ctx, parts, wakes)
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range parts {
		p.line.rest()
	}
	return err
}

// take fills a batch from the lines that have waited longest. Ready lines and routine reads are each
// sure of half the room, so that thousands of held locks delay no call, and a busy session still polls.
func (s *session) take() (parts []part, wakes []Wake) {
	s.mu.Lock()
	defer s.mu.Unlock()
	reserved := min(len(s.due), s.info.MaxBatch/2-1)
	room := s.info.MaxBatch - reserved
	parts = make([]part, 0, min(len(s.ready)+len(s.due), s.info.MaxBatch))
	add := func(l *line) {
		l.ready, l.due = false, false
		p, used := l.take(room)
		p.sending()
		parts = append(parts, p)
		room -= max(used, 1)
	}
	for len(s.ready) > 0 && room >= 2 {
		add(shift(&s.ready))
	}
	for room += reserved; len(s.due) > 0 && room > 0; {
		if l := shift(&s.due); l.due {
			add(l)
		}
	}
	for _, p := range parts {
		if len(p.line.calls) > 0 {
			p.line.markReady()
		}
	}
	n := min(len(s.wakes), s.info.MaxBatch)
	wakes, s.wakes = s.wakes[:n:n], s.wakes[n:]
	return parts, wakes
}

// shift removes the first item, and does not keep it in memory.
func shift[T any](queue *[]*T) *T {
	first := (*queue)[0]
	(*queue)[0], *queue = nil, (*queue)[1:]
	return first
}

// send makes the round trip and gives every caller its outcome.
func (s *session) send(ctx context.Context, parts []part, wakes []Wake) error {
	result, err := s.exchange(ctx, parts, wakes)
	refused := err != nil && !errors.Is(err, driver.ErrUnavailable) && !errors.Is(err, driver.ErrExpired)
	if refused {
		if singles := split(parts); len(singles) > 1 {
			// One member may be at fault, and it must not fail the others.
			s.mu.Lock()
			for _, p := range parts {
				p.sending()
			}
			s.mu.Unlock()
			for _, single := range singles {
				_ = s.send(ctx, []part{single}, nil)
			}
			return err
		}
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	for i, p := range parts {
		switch {
		case err == nil:
			result.Terms = p.line.settle(p.calls, result.Terms, result.Heads[i], result.Paused)
		case refused && len(p.calls) == 0:
			p.line.failWaiters(err)
		default:
			p.line.admitted = 0 // the batch's wake-ups may not have been sent
		}
		for _, c := range p.calls {
			if err != nil {
				c.err = err
			}
			close(c.done)
		}
	}
	return err
}

func split(parts []part) (singles []part) {
	for _, p := range parts {
		if len(p.calls) == 0 {
			singles = append(singles, p)
		}
		for one := range slices.Chunk(p.calls, 1) {
			singles = append(singles, part{p.line, one, p.window})
		}
	}
	return singles
}

// exchange applies a batch, and reads further into any queue whose holders fill the window.
func (s *session) exchange(ctx context.Context, parts []part, wakes []Wake) (Result, error) {
	batch := Batch{Changes: make([]Change, 0, len(parts)), Reads: make([]Read, len(parts)), Wakes: wakes}
	for i, p := range parts {
		batch.Reads[i] = Read{p.line.name, p.window}
		for _, c := range p.calls {
			for _, step := range c.steps {
				batch.Changes = append(batch.Changes, step.Change)
			}
		}
	}
	result, err := s.apply(ctx, batch)
	for err == nil {
		var short []int
		var reads []Read
		for i, head := range result.Heads {
			if head.More && holders(head.Rows) == len(head.Rows) {
				batch.Reads[i].Limit *= 16
				short, reads = append(short, i), append(reads, batch.Reads[i])
			}
		}
		if len(short) == 0 {
			break
		}
		var wider Result
		if wider, err = s.apply(ctx, Batch{Reads: reads}); err == nil {
			result.Paused = result.Paused || wider.Paused
			for j, i := range short {
				result.Heads[i] = wider.Heads[j]
			}
		}
	}
	return result, err
}

func (s *session) apply(ctx context.Context, batch Batch) (Result, error) {
	ctx, cancel := context.WithTimeout(ctx, s.patience())
	defer cancel()
	s.batches++
	batch.Number = s.batches
	result, err := s.conn.Apply(ctx, batch)
	if err != nil && ctx.Err() != nil {
		// The context's own error would be mistaken for the end of a caller's context.
		err = fmt.Errorf("%w: no answer within %v", driver.ErrUnavailable, s.patience())
	}
	return result, s.check(err)
}
