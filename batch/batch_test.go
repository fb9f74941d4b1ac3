package batch_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"go.uber.org/goleak"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/batch"
	"github.com/holdfast-go/holdfast/memlock"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

type (
	batcher  = batch.Batcher[string, string]
	function = func(context.Context, holdfast.Token, []string) ([]string, error)
)

// shop is some processes on one back end, on a fake clock.
type shop struct {
	*testing.T
	backend *memlock.Backend
}

func script(t *testing.T, run func(*shop)) {
	synctest.Test(t, func(t *testing.T) { run(&shop{t, memlock.NewBackend()}) })
}

func (s *shop) is(err error, wanted ...error) {
	s.Helper()
	for _, want := range wanted {
		if !errors.Is(err, want) {
			s.Fatalf("got error %v, want %v", err, want)
		}
	}
}

func (s *shop) locker() *holdfast.Locker {
	locker := s.backend.Locker(nil)
	s.Cleanup(func() { s.is(locker.Close(), nil) })
	return locker
}

func (s *shop) batcher(run function, opts *batch.Options[string]) *batcher {
	b, err := batch.New(s.locker(), "stock", run, opts)
	s.is(err, nil)
	s.Cleanup(b.Close)
	return b
}

func (s *shop) hold(name string) (release func()) {
	s.Helper()
	lease, err := s.locker().Acquire(s.Context(), name, holdfast.Wait(100*time.Millisecond))
	s.is(err, nil)
	return func() { s.is(lease.Release(s.Context()), nil) }
}

// promptly requires a request to succeed with no time passing but its batch's.
func (s *shop) promptly(b *batcher, locks ...string) {
	s.Helper()
	start := time.Now()
	_, err := b.Do(s.Context(), "prompt", locks...)
	if s.is(err, nil); time.Since(start) > batchTime {
		s.Errorf("a request for %q took %s", locks, time.Since(start))
	}
}

const batchTime = 2 * time.Millisecond

func shout(_ context.Context, _ holdfast.Token, requests []string) (results []string, _ error) {
	time.Sleep(batchTime)
	for _, request := range requests {
		results = append(results, strings.ToUpper(request))
	}
	return results, nil
}

func TestThoseWhoComeDuringABatchShareTheNextWithinItsLimits(t *testing.T) {
	script(t, func(s *shop) {
		var batches []string
		b := s.batcher(func(ctx context.Context, token holdfast.Token, requests []string) ([]string, error) {
			batches = append(batches, strings.Join(requests, " "))
			return shout(ctx, token, requests)
		}, &batch.Options[string]{MaxBatch: 3, MaxWeight: 5, Weight: func(r string) int { return len(r) }})
		requests := strings.Fields("a b c d e ffff gg")
		var calls []*batch.Call[string, string]
		for _, request := range requests {
			calls = append(calls, b.Start(s.Context(), request))
			synctest.Wait()
		}
		for i, call := range calls {
			if result, err := call.Wait(); err != nil || result != strings.ToUpper(requests[i]) {
				s.Errorf("request %q gave %q, %v", requests[i], result, err)
			}
		}
		if want := []string{"a", "b c d", "e ffff", "gg"}; !slices.Equal(batches, want) {
			s.Errorf("the batches were %q, want %q", batches, want)
		}
	})
}

func TestARequestThatCannotBeQueuedIsRefusedAtOnce(t *testing.T) {
	script(t, func(s *shop) {
		locker := s.locker()
		b, err := batch.New(locker, "stock", shout, &batch.Options[string]{MaxWeight: 2, MaxQueued: 3})
		s.is(err, nil)
		defer s.hold("stock")()
		refused := func(ctx context.Context, cause error, locks ...string) {
			s.Helper()
			_, err := b.Do(ctx, "x", locks...)
			s.is(err, batch.ErrNotRun, cause)
		}
		refused(s.Context(), batch.ErrTooLarge, "a", "b", "c")
		refused(s.Context(), holdfast.ErrInvalid, "a//b")
		s.is(locker.Do(s.Context(), "a", func(ctx context.Context, _ *holdfast.Lease) error {
			refused(ctx, holdfast.ErrDeadlock, "/a")
			return nil
		}), nil)
		queued := b.Start(s.Context(), "x", "a", "b")
		refused(s.Context(), batch.ErrFull, "a", "b")
		b.Close()
		refused(s.Context(), batch.ErrClosed)
		_, err = queued.Wait()
		s.is(err, batch.ErrNotRun, batch.ErrClosed)
	})
}

func TestACallerThatLeavesIsNotRunUnlessItsBatchHasBegun(t *testing.T) {
	script(t, func(s *shop) {
		var ran []string
		b := s.batcher(func(ctx context.Context, token holdfast.Token, requests []string) ([]string, error) {
			ran = append(ran, requests...)
			return shout(ctx, token, requests)
		}, &batch.Options[string]{MaxQueued: 3})
		release := s.hold("busy")
		ctx, cancel := context.WithTimeout(s.Context(), batchTime/2)
		defer cancel()
		blocked, running := b.Start(ctx, "blocked", "busy"), b.Start(ctx, "running")
		synctest.Wait()
		waiting := b.Start(ctx, "waiting")
		_, err := running.Wait()
		s.is(err, batch.ErrOutcomeUnknown, context.DeadlineExceeded)
		for _, call := range []*batch.Call[string, string]{blocked, waiting} {
			_, err = call.Wait()
			s.is(err, batch.ErrNotRun, context.DeadlineExceeded)
		}
		release()
		time.Sleep(time.Second)
		s.promptly(b, "busy", "and", "room")
		if !slices.Equal(ran, []string{"running", "prompt"}) {
			s.Errorf("these ran: %q", ran)
		}
	})
}

func TestAFailedBatchFailsOnlyItself(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(func(ctx context.Context, token holdfast.Token, requests []string) ([]string, error) {
			switch requests[0] {
			case "panicked":
				panic("boom")
			case "0 results":
				return nil, nil
			case "EOF":
				return nil, io.EOF
			}
			return shout(ctx, token, requests)
		}, nil)
		for _, request := range []string{"panicked", "0 results", "EOF"} {
			_, err := b.Do(s.Context(), request, "a")
			if s.is(err, batch.ErrOutcomeUnknown); !strings.Contains(err.Error(), request) {
				s.Errorf("the error is %q", err)
			}
			s.promptly(b, "a")
		}
	})
}

func TestTheContextEndsOnTheLossOfAnyLock(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(func(ctx context.Context, _ holdfast.Token, requests []string) ([]string, error) {
			if requests[0] != "prompt" {
				s.is(s.backend.Lose(requests[0]), nil)
				<-ctx.Done()
			}
			return requests, nil
		}, nil)
		for _, name := range []string{"stock", "free", "busy"} {
			time.AfterFunc(time.Second, s.hold("busy"))
			_, err := b.Do(s.Context(), name, "free", "busy")
			s.is(err, batch.ErrOutcomeUnknown, holdfast.ErrLost)
			s.promptly(b, "free")
		}
	})
}

func TestALockThatStaysBusyDelaysNoOther(t *testing.T) {
	script(t, func(s *shop) {
		here, there := s.batcher(shout, nil), s.batcher(shout, nil)
		release := s.hold("x")
		var carts []*batch.Call[string, string]
		for range 20 {
			for _, b := range []*batcher{here, there} {
				carts = append(carts, b.Start(s.Context(), "cart", "a", "x", "z"))
				synctest.Wait()
				s.promptly(b, "a", "z")
				time.Sleep(time.Second)
			}
			s.hold("a")() // the holder of x would deadlock with a cart that kept a
		}
		release()
		for _, cart := range carts {
			_, err := cart.Wait()
			s.is(err, nil)
		}
	})
}

func TestThoseWhoWaitForABusyLockLeaveRoomForOthers(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(shout, &batch.Options[string]{MaxQueued: 8})
		defer s.hold("x")()
		var last *batch.Call[string, string]
		for range 9 {
			last = b.Start(s.Context(), "cart", "x")
			synctest.Wait()
		}
		_, err := last.Wait()
		s.is(err, batch.ErrNotRun, batch.ErrFull)
		s.promptly(b, "a")
	})
}

func TestARequestThatRanIsNeverSaidNotToHave(t *testing.T) {
	script(t, func(s *shop) {
		closed := s.batcher(shout, nil)
		closed.Close()
		_, err := s.batcher(func(ctx context.Context, _ holdfast.Token, requests []string) ([]string, error) {
			_, err := closed.Do(ctx, "a second step, after the first has been written")
			return requests, err
		}, nil).Do(s.Context(), "cart")
		if s.is(err, batch.ErrOutcomeUnknown); errors.Is(err, batch.ErrNotRun) {
			s.Errorf("the error claims both outcomes: %v", err)
		}
	})
}

func TestCloseMayComeWhileABatchTakesItsLocks(t *testing.T) {
	script(t, func(s *shop) {
		locker := s.backend.Locker(&holdfast.Options{OnEvent: func(event holdfast.Event) {
			if event.Kind == holdfast.EventAcquired && event.Name == "a" {
				time.Sleep(time.Second)
			}
		}})
		defer locker.Close()
		b, err := batch.New(locker, "stock", shout, nil)
		s.is(err, nil)
		call := b.Start(s.Context(), "cart", "a")
		synctest.Wait()
		b.Close()
		_, err = call.Wait()
		s.is(err, batch.ErrNotRun, batch.ErrClosed)
	})
}

func TestALockThatIsMisusedFailsOnlyThoseWhoNameIt(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(shout, nil)
		_, err := s.locker().Acquire(s.Context(), "semaphore", holdfast.Limit(2))
		s.is(err, nil)
		release := s.hold("stock")
		bad, good := b.Start(s.Context(), "bad", "a", "semaphore"), b.Start(s.Context(), "good", "a")
		release()
		_, err = bad.Wait()
		s.is(err, batch.ErrNotRun, holdfast.ErrMismatch)
		_, err = good.Wait()
		s.is(err, nil)
	})
}

func TestARequestFinishesThoughItsLocksAreNeverFreeTogether(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(shout, nil)
		ctx, stop := context.WithTimeout(s.Context(), time.Minute)
		var outsiders sync.WaitGroup
		defer outsiders.Wait()
		defer stop()
		names := []string{"a", "b", "c"}
		for i := range 2 * len(names) {
			locker := s.locker()
			outsiders.Go(func() {
				for ctx.Err() == nil {
					_ = locker.Do(ctx, names[i%3], func(context.Context, *holdfast.Lease) error {
						time.Sleep(time.Duration(300+70*i) * time.Millisecond)
						return nil
					})
				}
			})
		}
		synctest.Wait()
		_, err := b.Do(ctx, "cart", names...)
		s.is(err, nil)
	})
}

func TestAnOutsiderThatHoldsTheBatchsLockGetsAProductToo(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(shout, nil)
		releaseProduct := s.hold("a")
		cart := b.Start(s.Context(), "cart", "a")
		synctest.Wait()
		releaseStock := s.hold("stock")
		releaseProduct()
		s.hold("a")()
		releaseStock()
		_, err := cart.Wait()
		s.is(err, nil)
	})
}

func TestProcessesStopQueueingForAProductOnceTheOutsiderHasGone(t *testing.T) {
	script(t, func(s *shop) {
		ctx, stop := context.WithCancel(s.Context())
		var buyers sync.WaitGroup
		defer buyers.Wait()
		defer stop()
		release := s.hold("a")
		for range 3 {
			b := s.batcher(shout, nil)
			buyers.Go(func() {
				for ctx.Err() == nil {
					_, _ = b.Do(ctx, "cart", "a")
				}
			})
		}
		time.Sleep(time.Second)
		release()
		time.Sleep(time.Second + batchTime/2)
		if entries, err := s.locker().Entries(ctx, "a"); err != nil || len(entries) != 1 {
			s.Errorf("the queue of the product is %+v, %v", entries, err)
		}
	})
}

func TestCloseFinishesTheBatchInFlightAndFreesEveryLock(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(shout, nil)
		s.promptly(b, "a", "b")
		call := b.Start(s.Context(), "last", "c")
		synctest.Wait()
		b.Close()
		if result, err := call.Wait(); result != "LAST" {
			s.Errorf("the last request gave %q, %v", result, err)
		}
		if entries, err := s.locker().List(s.Context(), ""); err != nil || len(entries) > 0 {
			s.Errorf("the listing is %+v, %v", entries, err)
		}
	})
}

// Each request is the names of its locks, and outsiders take those in any order.
func TestProcessesAndOutsidersTakeTurnsAndAllFinish(t *testing.T) {
	for seed := range uint64(8) {
		script(t, func(s *shop) {
			var mu sync.Mutex
			inside, last := map[string]bool{}, holdfast.Token(0)
			visit := func(names []string, token holdfast.Token) {
				for _, entering := range []bool{true, false} {
					mu.Lock()
					for _, name := range slices.Compact(slices.Sorted(slices.Values(names))) {
						if inside[name] == entering {
							s.Errorf("seed %d: %s has two holders", seed, name)
						}
						inside[name] = entering
					}
					if entering && token != 0 && token <= last {
						s.Errorf("seed %d: token %s came after %s", seed, token, last)
					}
					last = max(last, token)
					if mu.Unlock(); entering {
						time.Sleep(batchTime)
					}
				}
			}
			var crowd sync.WaitGroup
			for process := range uint64(5) {
				locker, b := s.locker(), s.batcher(func(_ context.Context, token holdfast.Token, carts []string) ([]string, error) {
					visit(strings.Fields("stock "+strings.Join(carts, " ")), token)
					return carts, nil
				}, nil)
				for buyer := range uint64(4) {
					random := rand.New(rand.NewPCG(seed, process*10+buyer))
					crowd.Go(func() {
						for range 25 {
							names := []string{fmt.Sprint(random.IntN(12)), fmt.Sprint(random.IntN(12))}
							ctx, cancel := context.WithTimeout(s.Context(), time.Minute)
							var err error
							if process < 3 {
								_, err = b.Do(ctx, strings.Join(names, " "), names...)
							} else {
								err = locker.DoAll(ctx, names, func(context.Context, *holdfast.Group) error { visit(names, 0); return nil })
							}
							if cancel(); err != nil {
								s.Errorf("seed %d: %v", seed, err)
							}
						}
					})
				}
			}
			crowd.Wait()
		})
	}
}

func TestALockThatStaysBusyTakesOnlySoManyWaiters(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(shout, &batch.Options[string]{MaxStalled: 2})
		release := s.hold("x")
		var calls []*batch.Call[string, string]
		for range 3 {
			calls = append(calls, b.Start(s.Context(), "early", "x"))
		}
		time.Sleep(2 * time.Second)
		if x, y := b.BusyFor("y", "x"), b.BusyFor("y"); x != 2*time.Second || y != 0 {
			s.Errorf("x has been busy for %s, and y for %s", x, y)
		}
		_, err := b.Do(s.Context(), "late", "x")
		s.is(err, batch.ErrNotRun, batch.ErrFull)
		s.promptly(b, "y")
		release()
		for _, call := range calls {
			_, err := call.Wait()
			s.is(err, nil)
		}
	})
}

func TestACallerThatHasLeftCanStillLearnTheOutcome(t *testing.T) {
	script(t, func(s *shop) {
		ctx, leave := context.WithTimeout(s.Context(), batchTime/2)
		defer leave()
		call := s.batcher(shout, nil).Start(ctx, "cart")
		_, err := call.Wait()
		s.is(err, batch.ErrOutcomeUnknown)
		<-call.Done()
		if result, err := call.Wait(); result != "CART" || err != nil {
			s.Errorf("got %q, %v", result, err)
		}
	})
}

func TestTouchKeepsTheLockAndRunsNothing(t *testing.T) {
	script(t, func(s *shop) {
		s.batcher(func(context.Context, holdfast.Token, []string) ([]string, error) {
			s.Error("the function ran")
			return nil, nil
		}, nil).Touch()
		synctest.Wait()
		if entries, err := s.locker().Entries(s.Context(), "stock"); len(entries) != 1 || !entries[0].Kept {
			s.Errorf("got %+v, %v", entries, err)
		}
	})
}

func TestLocksThatAreNotNamedAgainAreNotKept(t *testing.T) {
	script(t, func(s *shop) {
		b, observer := s.batcher(shout, nil), s.locker()
		keptAfter := func(prefix string) int {
			names := make([]string, 200)
			for i := range names {
				names[i] = fmt.Sprint(prefix, i)
			}
			_, err := b.Do(s.Context(), "import", names...)
			s.is(err, nil)
			synctest.Wait()
			entries, err := observer.List(s.Context(), prefix)
			s.is(err, nil)
			return len(entries)
		}
		if got := []int{keptAfter("a/"), keptAfter("b/"), keptAfter("c/"), keptAfter("c/")}; !slices.Equal(got, []int{200, 200, 0, 200}) {
			s.Errorf("it kept %v", got)
		}
	})
}

func TestLocksThatAreNotKeptGoWhileTheNextBatchRuns(t *testing.T) {
	script(t, func(s *shop) {
		b := s.batcher(func(ctx context.Context, token holdfast.Token, requests []string) ([]string, error) {
			if requests[0] == "slow" {
				time.Sleep(time.Minute)
			}
			return shout(ctx, token, requests)
		}, nil)
		start := func(request, prefix string) *batch.Call[string, string] {
			names := []string{"hot"}
			for i := range 2100 {
				names = append(names, fmt.Sprint(prefix, i))
			}
			return b.Start(s.Context(), request, names...)
		}
		began := time.Now()
		for _, call := range []*batch.Call[string, string]{start("", "a/"), start("", "b/"), start("", "c/"), start("", "d/")} {
			_, err := call.Wait()
			s.is(err, nil)
		}
		if took := time.Since(began); took > 4*batchTime {
			s.Errorf("batches that share a lock took %s", took)
		}
		quick, slow := start("", "e/"), b.Start(s.Context(), "slow", slices.Repeat([]string{"other"}, 2100)...)
		_, err := quick.Wait()
		s.is(err, nil)
		s.hold("e/0")()
		_, err = slow.Wait()
		s.is(err, nil)
	})
}
