package holdfast_test

import (
	"context"
	"fmt"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-go/holdfast"
)

var keep = holdfast.Keep(time.Minute)

// use takes a lock and releases it.
func (b *bench) use(locker *holdfast.Locker, name string, options ...holdfast.Option) holdfast.Token {
	b.Helper()
	lease := b.start(locker, name, options...).lease
	b.release(lease)
	return lease.Token()
}

func (b *bench) listed(locker *holdfast.Locker, prefix string) []holdfast.Entry {
	b.Helper()
	synctest.Wait()
	entries, err := locker.List(b.Context(), prefix)
	b.is(err, nil)
	return entries
}

func TestAKeptLockNeedsNoServerUntilItsTokensRunOut(t *testing.T) {
	script(t, func(b *bench) {
		locker, tap := b.open()
		last := b.use(locker, "a", keep)
		for i := range 1500 {
			if i == 1000 && tap.submits.Load() != 2 {
				b.Errorf("a thousand calls made %d requests, not a join and a watch", tap.submits.Load())
			}
			token := b.use(locker, "a", keep, holdfast.Wait(time.Duration(i%2)))
			if token <= last {
				b.Fatalf("token %s came after %s", token, last)
			}
			last = token
		}
		if made := tap.entries.Load(); made != 2 {
			b.Errorf("made %d entries", made)
		}
	})
}

func TestAKeptLockGoesWhenItsTimeSinceTheLastReleaseIsUp(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		for range 2 {
			b.use(locker, "a", keep)
			time.Sleep(time.Minute - time.Millisecond)
			if entries := b.listed(locker, ""); len(entries) != 1 || !entries[0].Kept {
				b.Fatalf("the listing is %+v", entries)
			}
		}
		time.Sleep(time.Millisecond)
		if entries := b.listed(locker, ""); len(entries) != 0 {
			b.Errorf("the listing is %+v", entries)
		}
	})
}

func TestWhoeverComesDuringALongHoldIsNotOvertakenByTheKeeper(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		other, _ := b.open()
		holder := b.start(locker, "a", keep)
		time.Sleep(time.Second)
		if entries := b.listed(locker, ""); entries[0].Kept {
			b.Error("a long holder is listed as kept")
		}
		rival, next := b.start(other, "a", keep), b.start(locker, "a", keep)
		b.release(holder.lease)
		b.waiting(next)
		b.release(rival.lease)
		b.release(next.lease)
		if entries := b.listed(locker, ""); len(entries) != 0 {
			b.Errorf("a lock that was waited for is kept: %+v", entries)
		}
	})
}

func TestAKeptLockMakesWayForItsOwnProcess(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		for _, options := range [][]holdfast.Option{{holdfast.Shared(), holdfast.Wait(0)}, {holdfast.Strict()}, {holdfast.Limit(2)}, nil} {
			b.use(locker, "a", keep)
			b.use(locker, "a", options...)
			if entries := b.listed(locker, ""); len(entries) != 0 {
				b.Errorf("the listing is %+v", entries)
			}
		}
	})
}

func TestAKeptLockIsNotGrantedAfterItsSessionsDeadline(t *testing.T) {
	script(t, func(b *bench) {
		locker, tap := b.open()
		b.use(locker, "a", keep)
		tap.behind.Store(int64(session))
		b.waiting(b.start(locker, "a", keep))
		b.is(locker.Close(), nil)
	})
}

func TestTheLeastRecentlyUsedKeptLocksGoFirst(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		const limit = 10_240
		for i := range limit + 4 {
			b.use(locker, fmt.Sprintf("%05d", i), keep)
			b.use(locker, "00000", keep)
		}
		if entries := b.listed(locker, ""); len(entries) != limit || entries[0].Name != "00000" || entries[1].Name != "00005" {
			b.Errorf("%d locks are kept, the first being %+v", len(entries), entries[:2])
		}
	})
}

func TestReleasingAnEmptyNameLeavesKeptLocksAlone(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		b.use(locker, "a", keep)
		for _, name := range []string{"", "/"} {
			locker.ReleaseKept(b.Context(), name)
			if entries := b.listed(locker, ""); len(entries) != 1 {
				b.Errorf("after releasing %q the listing is %+v", name, entries)
			}
		}
	})
}

func TestLocksThatAreKeptWithAnotherGoWithIt(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		other, _ := b.open()
		b.is(locker.Do(b.Context(), "lead", func(ctx context.Context, lead *holdfast.Lease) error {
			return locker.DoAll(ctx, numbered(3), func(context.Context, *holdfast.Group) error { return nil }, keep, holdfast.KeepWith(lead))
		}, keep), nil)
		b.use(locker, "unrelated", keep)
		if entries := b.listed(locker, ""); len(entries) != 5 {
			b.Errorf("the listing is %+v", entries)
		}
		b.use(other, "lead")
		if entries := b.listed(locker, ""); len(entries) != 1 {
			b.Errorf("the listing is %+v", entries)
		}
	})
}

// inDemand returns a lease that had to be waited for, as a leader's usually has.
func (b *bench) inDemand(locker, other *holdfast.Locker, name string) *holdfast.Lease {
	b.Helper()
	first := b.acquire(other, name)
	second := b.start(locker, name)
	b.release(first)
	return second.lease
}

func TestALockThatIsKeptWithAnotherAndAlwaysInUseGoesToWhoeverWaits(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		other, _ := b.open()
		withLeader := holdfast.KeepWith(b.inDemand(locker, other, "lead"))
		b.use(locker, "a", keep, withLeader)
		var waited time.Duration
		go func() {
			start := time.Now()
			_ = other.Do(b.Context(), "a", func(context.Context, *holdfast.Lease) error {
				waited = time.Since(start)
				return nil
			})
		}()
		for range 100 {
			b.is(locker.Do(b.Context(), "a", func(context.Context, *holdfast.Lease) error {
				time.Sleep(7 * time.Millisecond)
				return nil
			}, keep, withLeader), nil)
		}
		if synctest.Wait(); waited == 0 || waited > 250*time.Millisecond {
			b.Errorf("the other was served after %s", waited)
		}
		b.is(other.Close(), nil)
	})
}

func TestOneSlowHoldOfALockThatIsKeptWithAnotherNeedsNoServer(t *testing.T) {
	script(t, func(b *bench) {
		locker, tap := b.open()
		withLeader := holdfast.KeepWith(b.acquire(locker, "lead"))
		b.use(locker, "a", keep, withLeader)
		time.Sleep(time.Second) // for the leader to be watched
		before := tap.submits.Load()
		lease := b.start(locker, "a", keep, withLeader).lease
		time.Sleep(900 * time.Millisecond)
		if b.release(lease); tap.submits.Load() != before {
			b.Errorf("it made %d requests", tap.submits.Load()-before)
		}
		lease = b.start(locker, "a", keep, withLeader).lease
		time.Sleep(1100 * time.Millisecond)
		if entries := b.listed(locker, "a"); len(entries) != 1 || entries[0].Kept || entries[0].Token != lease.Token() {
			b.Errorf("a long hold is listed as %+v", entries)
		}
	})
}

func TestALockThatIsKeptWithAnotherHearsOfAWaiterDuringAnyHold(t *testing.T) {
	for _, earlierUses := range []int{0, 1} {
		script(t, func(b *bench) {
			locker, _ := b.open()
			other, _ := b.open()
			withLeader := holdfast.KeepWith(b.acquire(locker, "lead"))
			for range earlierUses {
				b.use(locker, "a", keep, withLeader)
			}
			lease := b.start(locker, "a", keep, withLeader).lease
			waiter := b.start(other, "a")
			time.Sleep(400 * time.Millisecond)
			b.is(lease.Release(b.Context()), nil)
			b.waiting(b.start(locker, "a", keep, withLeader))
			b.release(waiter.lease)
		})
	}
}

func TestALockThatIsKeptWithAnotherStillGoesWhenItsTimeIsUp(t *testing.T) {
	script(t, func(b *bench) {
		locker, _ := b.open()
		other, _ := b.open()
		b.use(locker, "a", holdfast.Keep(time.Millisecond), holdfast.KeepWith(b.inDemand(locker, other, "lead")))
		time.Sleep(time.Millisecond)
		if entries := b.listed(locker, "a"); len(entries) != 0 {
			b.Errorf("the listing is %+v", entries)
		}
	})
}

func TestLocksThatAreKeptWithEachOtherLeaveOnce(t *testing.T) {
	script(t, func(b *bench) {
		locker, tap := b.open()
		first := b.start(locker, "a", keep).lease
		second := b.start(locker, "b", keep, holdfast.KeepWith(first)).lease
		b.release(second)
		b.release(first)
		b.use(locker, "a", keep, holdfast.KeepWith(second))

		tap.behind.Store(int64(session * 3 / 4)) // too near the deadline to use the kept entry
		next := b.start(locker, "a")
		tap.behind.Store(0)
		time.Sleep(session / 10)
		synctest.Wait()
		b.release(next.lease)
		if entries := b.listed(locker, ""); len(entries) != 0 || tap.entries.Load() != 3 {
			b.Errorf("it made %d entries, and left %+v", tap.entries.Load(), entries)
		}
	})
}
