package queued_test

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/queued"
)

func TestLoneCallsTakeOneRoundTrip(t *testing.T) {
	inBubble(t, func(s *spy) {
		session := s.connect()
		var entry driver.Entry
		next := session.NewEntry(driver.Request{Name: "a", Claim: exclusive})
		for i, action := range []func(){
			func() { entry = s.join(session, exclusive, true) },
			func() {
				s.ok(entry.Leave(s.Context(), next))
				if granted, err := next.Join(s.Context()); !granted || next.Term() <= entry.Term() {
					s.Errorf("the next entry was not granted a later term: %v", err)
				}
			},
			func() { s.ok(next.Leave(s.Context(), nil)) },
		} {
			if batches, _, _ := s.cost(action); batches != 1 {
				s.Errorf("action %d took %d round trips", i, batches)
			}
		}
	})
}

// joinMany joins the names "0" to n-1 at once, and returns each one's error.
func joinMany(s *spy, n int) []error {
	session, errs := s.connect(), make([]error, n)
	var joins sync.WaitGroup
	for i := range n {
		joins.Go(func() {
			_, errs[i] = session.NewEntry(driver.Request{Name: strconv.Itoa(i), Claim: exclusive}).Join(s.Context())
		})
	}
	joins.Wait()
	return errs
}

func TestCallsThatAreReadyTravelTogether(t *testing.T) {
	inBubble(t, func(s *spy) {
		if batches, _, _ := s.cost(func() { s.ok(errors.Join(joinMany(s, 490)...)) }); batches > 11 {
			s.Errorf("490 joins took %d batches of up to 50", batches)
		}
	})
}

func TestARefusedMemberFailsAlone(t *testing.T) {
	inBubble(t, func(s *spy) {
		refusal := errors.New("refused")
		s.misbehave(func(ctx context.Context, batch queued.Batch, apply applyFunc) (queued.Result, error) {
			if slices.ContainsFunc(batch.Changes, func(c queued.Change) bool { return c.Name == "7" || c.Name == "8" }) {
				return queued.Result{}, refusal
			}
			return apply(ctx, batch)
		})
		for i, err := range joinMany(s, 20) {
			if bad := i == 7 || i == 8; bad && !errors.Is(err, refusal) || !bad && err != nil {
				s.Errorf("join %d gave %v", i, err)
			}
		}
	})
}

func TestAReleaseWakesOneWaiterHoweverManyWait(t *testing.T) {
	inBubble(t, func(s *spy) {
		holder := s.join(s.connect(), exclusive, true)
		first := s.queue(exclusive)
		for range 200 {
			s.queue(exclusive)
		}
		batches, rows, wakes := s.cost(func() { s.ok(holder.Leave(s.Context(), nil)) })
		s.within(roundTrip, first)
		if batches > 3 || rows > 10 || wakes != 1 {
			s.Errorf("the hand-over took %d batches, %d rows and %d wake-ups", batches, rows, wakes)
		}
	})
}

func TestAWriterWakesEveryReaderBehindIt(t *testing.T) {
	inBubble(t, func(s *spy) {
		writer := s.join(s.connect(), exclusive, true)
		var readers []<-chan error
		for range 120 {
			readers = append(readers, s.queue(shared))
		}
		s.ok(writer.Leave(s.Context(), nil))
		for _, reader := range readers {
			s.within(10*roundTrip, reader)
		}
	})
}

func TestClosingASessionWakesTheNext(t *testing.T) {
	inBubble(t, func(s *spy) {
		session, err := queued.Driver(s).Connect(s.Context())
		s.ok(err)
		s.join(session, exclusive, true)
		waiter := s.queue(exclusive)
		s.settle()
		s.ok(session.Close(s.Context()))
		s.within(3*roundTrip, waiter)
	})
}

func TestARepeatedReleaseWakesTheNext(t *testing.T) {
	inBubble(t, func(s *spy) {
		holder := s.join(s.connect(), exclusive, true)
		waiter := s.queue(exclusive)
		s.ok(holder.Update(s.Context(), driver.Exclusive, driver.Note{})) // now it knows who is next
		s.settle()
		s.misbehave(func(context.Context, queued.Batch, applyFunc) (queued.Result, error) {
			return queued.Result{}, driver.ErrUnavailable
		})
		if err := holder.Leave(s.Context(), nil); !errors.Is(err, driver.ErrUnavailable) {
			s.Fatalf("got %v, want ErrUnavailable", err)
		}
		s.misbehave(nil)
		s.ok(holder.Leave(s.Context(), nil))
		s.within(3*roundTrip, waiter)
	})
}

func TestALostWakeUpOnlyDelays(t *testing.T) {
	inBubble(t, func(s *spy) {
		s.misbehave(func(ctx context.Context, batch queued.Batch, apply applyFunc) (queued.Result, error) {
			batch.Wakes = nil
			return apply(ctx, batch)
		})
		holder := s.join(s.connect(), exclusive, true)
		waiter := s.queue(exclusive)
		s.settle()
		s.ok(holder.Leave(s.Context(), nil))
		s.within(timeout/10, waiter)
	})
}

func TestWaitersAreNearlyIdle(t *testing.T) {
	for noWakes, most := range map[bool]int{false: 6, true: 35} {
		inBubble(t, func(s *spy) {
			s.noWakes = noWakes
			holder := s.join(s.connect(), exclusive, true)
			waiter := s.queue(exclusive)
			if batches, _, _ := s.cost(func() { time.Sleep(timeout / 2) }); batches > most {
				s.Errorf("with noWakes %v, five seconds of waiting took %d reads", noWakes, batches)
			}
			s.ok(holder.Leave(s.Context(), nil))
			s.within(210*time.Millisecond, waiter)
		})
	}
}

func TestExpiryCountsFromTheSendTime(t *testing.T) {
	inBubble(t, func(s *spy) {
		session := s.connect()
		time.Sleep(time.Second)
		sent := time.Now()
		s.ok(session.Renew(s.Context()))
		if got := session.Expiry().Sub(sent); got != timeout {
			s.Errorf("the session lasts %v from the send time, want %v", got, timeout)
		}
		time.Sleep(timeout)
		if err := session.Renew(s.Context()); !errors.Is(err, driver.ErrExpired) {
			s.Errorf("a late renewal gave %v, want ErrExpired", err)
		}
	})
}

func TestARefusedLimitAdmitsNobody(t *testing.T) {
	inBubble(t, func(s *spy) {
		session := s.connect()
		holder := s.join(session, limited(1), true)
		misfit := session.NewEntry(driver.Request{Name: "a", Claim: limited(9)})
		if _, err := misfit.Join(s.Context()); !errors.Is(err, driver.ErrMismatch) {
			s.Fatalf("got %v, want ErrMismatch", err)
		}
		first, second := s.queue(limited(1)), s.queue(limited(1))
		s.ok(holder.Leave(s.Context(), nil))
		s.settle()
		s.ok(misfit.Leave(s.Context(), nil))
		s.within(5*roundTrip, first)
		if time.Sleep(timeout / 5); len(second) > 0 {
			s.Error("two hold a semaphore with limit 1")
		}
	})
}

func pause(ctx context.Context, batch queued.Batch, apply applyFunc) (queued.Result, error) {
	result, err := apply(ctx, batch)
	result.Paused = true
	return result, err
}

func TestAPausedStoreGrantsNothing(t *testing.T) {
	inBubble(t, func(s *spy) {
		holder := s.join(s.connect(), exclusive, true)
		waiter := s.queue(shared)
		s.misbehave(pause)
		s.ok(holder.Leave(s.Context(), nil))
		newcomer := s.connect().NewEntry(driver.Request{Name: "a", Claim: shared})
		if _, err := newcomer.Join(s.Context()); !errors.Is(err, driver.ErrUnavailable) {
			s.Errorf("joining a free lock gave %v, want ErrUnavailable", err)
		}
		if time.Sleep(timeout / 2); len(waiter) > 0 {
			s.Fatal("the waiter was granted")
		}
		s.misbehave(nil)
		if granted, err := newcomer.Join(s.Context()); !granted {
			s.Errorf("after the pause the newcomer was not granted: %v", err)
		}
		s.within(timeout/10+roundTrip, waiter)
	})
}

func TestAnEntryThatWasBrokenDuringAPauseDoesNotHoldOnItsOldTerm(t *testing.T) {
	inBubble(t, func(s *spy) {
		s.misbehave(pause)
		try := s.connect().NewEntry(driver.Request{Name: "a", Claim: exclusive, Try: true})
		if _, err := try.Join(s.Context()); !errors.Is(err, driver.ErrUnavailable) {
			s.Fatalf("got %v, want ErrUnavailable", err)
		}
		s.misbehave(nil)
		other := s.connect()
		records, err := other.List(s.Context(), "a")
		s.ok(err)
		s.ok(other.Break(s.Context(), records[0]))
		s.ok(s.join(other, exclusive, true).Leave(s.Context(), nil))
		if granted, err := try.Join(s.Context()); granted || !errors.Is(err, driver.ErrGone) {
			s.Errorf("Join gave %v, %v; want ErrGone", granted, err)
		}
		s.ok(try.Leave(s.Context(), nil))
		s.join(other, exclusive, true)
	})
}

func TestThousandsOfHeldLocksDelayNoCall(t *testing.T) {
	inBubble(t, func(s *spy) {
		s.noWakes = true
		session := s.connect()
		for i := range 2000 {
			go func() {
				entry := session.NewEntry(driver.Request{Name: strconv.Itoa(i), Claim: exclusive})
				if _, err := entry.Join(s.Context()); err == nil {
					_ = entry.Watch(s.Context())
				}
			}()
		}
		time.Sleep(time.Second)
		for range 150 {
			start := time.Now()
			s.ok(s.join(session, exclusive, true).Leave(s.Context(), nil))
			if took := time.Since(start); took > 4*roundTrip {
				s.Fatalf("a join and a leave took %v", took)
			}
		}
	})
}
