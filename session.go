package holdfast

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// session is the lease clock of one back-end session.
//
// The heartbeat and the deadline run apart, so that a hung renewal cannot hide a loss. At the
// deadline the session ends: its holders hear, and nothing keeps it alive any more. It is closed
// only after they have let go, because closing hands their locks on at once.
type session struct {
	driver.Session
	locker  *Locker
	timeout time.Duration
	ctx     context.Context // ends with the session
	cancel  context.CancelFunc

	// Guarded by locker.mu.
	users  int                // turns, unreleased grants and listings
	turns  map[*turn]struct{} // those that hold a lock
	alarm  *time.Timer        // for the deadline while there are turns; once ended, for closing
	closed bool
}

// deadline is when holders must hear. The tenth in hand covers clock drift and a late timer.
func (s *session) deadline() time.Time { return s.Expiry().Add(-s.timeout / 10) }

// afterlife is how long without a heartbeat makes it sure that a running server has ended the session.
func (s *session) afterlife() time.Duration { return 2 * s.timeout }

func (s *session) heartbeat() {
	ticks := time.NewTicker(s.timeout / 10)
	defer ticks.Stop()
	for {
		select {
		case <-s.ctx.Done():
			return
		case <-ticks.C:
		}
		began := time.Now()
		for retries := (backoff{longest: s.timeout / 100}); s.renew(s.ctx) != nil; {
			// A server may never say that the session is over: one that lost its data just hangs up.
			if time.Since(began) > s.afterlife() {
				s.expire()
			}
			if !retries.pause(s.ctx) {
				return
			}
		}
	}
}

// renew sends one heartbeat, and records whether the back end can be reached.
func (s *session) renew(ctx context.Context) error {
	limit := s.timeout / 5
	attempt, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := s.Renew(attempt)
	switch {
	case errors.Is(err, driver.ErrExpired):
		s.expire()
		return err
	case ctx.Err() != nil:
		return ctx.Err()
	case err != nil && attempt.Err() != nil && !errors.Is(err, ErrUnavailable):
		err = fmt.Errorf("%w: no answer in %s", ErrUnavailable, limit)
	}
	s.locker.setTrouble(s, err)
	return err
}

// retry repeats a driver call while the back end is unavailable. ctx must end with the session.
func (s *session) retry(ctx context.Context, call func(context.Context) error) error {
	for retries := (backoff{longest: s.timeout / 50}); ; {
		err := call(ctx)
		if errors.Is(err, driver.ErrExpired) {
			s.expire()
		}
		if !errors.Is(err, ErrUnavailable) || !retries.pause(ctx) {
			return err
		}
	}
}

// freshen renews until a new holder would have time to work: after a long wait, a pause or an
// outage, the deadline may be near or past although the session lives.
func (s *session) freshen(ctx context.Context) error {
	stale := func() bool { return time.Until(s.deadline()) < s.timeout/5 }
	for retries := (backoff{longest: s.timeout / 50}); stale(); {
		if err := s.retry(ctx, s.renew); err != nil {
			return err
		}
		if stale() && !retries.pause(ctx) {
			return ctx.Err()
		}
	}
	return nil
}

// watchDeadline needs locker.mu. The deadline never moves back, so an alarm that is already set
// is early enough.
func (s *session) watchDeadline() {
	if s.alarm != nil {
		return
	}
	s.alarm = time.AfterFunc(time.Until(s.deadline()), func() {
		s.locker.mu.Lock()
		defer s.locker.mu.Unlock()
		if len(s.turns) > 0 && !s.live(time.Now()) || s.ctx.Err() != nil {
			return
		}
		s.alarm = nil
		if len(s.turns) > 0 {
			s.watchDeadline()
		}
	})
}

// live reports whether the session's locks can be trusted, and ends it if not. It needs locker.mu.
func (s *session) live(now time.Time) bool {
	if !now.Before(s.deadline()) {
		s.end()
	}
	return s.ctx.Err() == nil
}

func (s *session) expire() {
	s.locker.mu.Lock()
	defer s.locker.mu.Unlock()
	s.end()
}

// end tells every holder, for good. It needs locker.mu.
func (s *session) end() {
	if s.ctx.Err() != nil {
		return
	}
	for t := range s.turns {
		t.lose()
	}
	s.cancel()
	s.locker.retire(s)
	if !s.closed {
		// Holders that never release are not waited for once the server has passed their locks on.
		s.setAlarm(time.AfterFunc(s.afterlife(), func() {
			s.locker.mu.Lock()
			defer s.locker.mu.Unlock()
			s.close()
		}))
	}
}

// done drops one user. It needs locker.mu.
func (s *session) done() {
	s.users--
	s.closeIfSpare()
}

// closeIfSpare needs locker.mu.
func (s *session) closeIfSpare() {
	if s.users == 0 && s != s.locker.current {
		s.close()
	}
}

// close needs locker.mu.
func (s *session) close() {
	if s.closed {
		return
	}
	l := s.locker
	s.closed = true
	s.cancel()
	s.setAlarm(nil)
	delete(l.sessions, s)
	l.goroutines.Go(func() {
		// A server that restarts may give the session a new life, and its locks would wait for that.
		ctx, cancel := context.WithTimeout(l.closing, 6*s.timeout)
		defer cancel()
		if err := s.Close(ctx); err != nil && !errors.Is(err, driver.ErrExpired) {
			l.log.Warn("lock session was left to run out", "error", err)
		}
	})
}

func (s *session) setAlarm(alarm *time.Timer) {
	if s.alarm != nil {
		s.alarm.Stop()
	}
	s.alarm = alarm
}
