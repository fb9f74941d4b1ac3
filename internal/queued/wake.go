package queued

import (
	"errors"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
)

// Without wake-ups, the pause between reads grows from minPoll to maxPoll.
const (
	minPoll = 500 * time.Microsecond
	maxPoll = 200 * time.Millisecond
)

// wakeHolders wakes the sessions that l.freed may have let in.
func (l *line) wakeHolders(rows []Row) {
	woken := map[string]bool{}
	for _, row := range rows[:holders(rows)] {
		if row.Term <= l.admitted {
			continue
		}
		l.admitted = row.Term
		if l.freed == driver.Shared && claimOf(row.Data).Mode == driver.Shared {
			continue // a reader never waits for a reader
		}
		if owner := row.Session(); !woken[owner] {
			woken[owner] = true
			l.wake(owner)
		}
	}
}

func (l *line) wake(owner string) {
	if s := l.session; owner != s.info.ID {
		s.wakes = append(s.wakes, Wake{owner, l.name})
	}
}

// block notes that a caller waits for news of the name, until it calls l.blocked--.
func (l *line) block() {
	if s := l.session; !s.listener && s.alive.Err() == nil {
		s.listener = true
		s.workers.Go(s.listen)
	}
	if l.blocked++; l.blocked == 1 {
		l.schedule()
	}
}

func (s *session) listen() {
	for delay := retryDelay; ; delay = min(2*delay, s.info.Timeout) {
		err := s.conn.Listen(s.alive, s.woken)
		s.mu.Lock()
		if s.listening {
			s.listening, delay = false, retryDelay
			s.readAll()
		}
		s.mu.Unlock()
		if errors.Is(err, errors.ErrUnsupported) || await.Sleep(s.alive, delay) != nil {
			return
		}
	}
}

func (s *session) woken(name string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if name == "" {
		s.listening = true
		s.readAll()
	} else if l := s.lines[name]; l != nil {
		l.markReady()
	}
}

// readAll makes up for wake-ups that may have been missed.
func (s *session) readAll() {
	if s.alive.Err() == nil {
		for _, l := range s.lines {
			l.markDue()
		}
	}
}

// pace sets the delay before the next poll. It doubles while the queue stands still. When the queue
// moves it starts again, from a value that grows with the distance to the front.
func (l *line) pace(rows []Row, held int) {
	if slices.Equal(rows, l.head) {
		l.delay = min(2*l.delay, maxPoll)
		return
	}
	ahead := slices.IndexFunc(rows[held:], func(r Row) bool { return r.Session() == l.session.info.ID })
	if ahead < 0 {
		ahead = minWindow
	}
	l.delay = minPoll * time.Duration(1+ahead)
}

// schedule plans the next read for blocked callers. Even with wake-ups one is needed now and then:
// they can be lost, and a session that dies sends none.
func (l *line) schedule() {
	s := l.session
	if l.blocked == 0 || s.alive.Err() != nil {
		l.stopTimer()
		return
	}
	period := s.info.Timeout / 10
	if !s.listening {
		period = min(period, l.delay)
	}
	// Lines with the same period fall due together, and so share a batch.
	wait := period - time.Since(s.opened)%period
	if l.timer == nil {
		l.timer = time.AfterFunc(wait, l.poll)
	} else {
		l.timer.Reset(wait)
	}
}

func (l *line) poll() {
	s := l.session
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.lines[l.name] == l {
		l.markDue()
	}
}

func (l *line) stopTimer() {
	if l.timer != nil {
		l.timer.Stop()
	}
}
