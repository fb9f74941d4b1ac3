package zklock

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/faultnet"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/testenv"
)

func TestAHundredThousandNamesAtOnceDoNotHarmTheServer(t *testing.T) {
	const names, workers = 100_000, 1000
	s := siteOn(t, testenv.StartZooKeeper(t, servers.ZooKeeperOptions{}))
	locker := s.open("session=1m")
	var holding sync.WaitGroup
	for worker := range workers {
		holding.Go(func() {
			for i := worker; i < names; i += workers {
				if _, err := locker.Acquire(t.Context(), fmt.Sprintf("%d/%d", i%10, i)); err != nil {
					t.Error(err)
					return
				}
			}
		})
	}
	holding.Wait()
	if entries, err := s.open("session=1m").List(t.Context(), "7/"); err != nil || len(entries) != names/10 {
		t.Errorf("listed %d entries, with error %v", len(entries), err)
	}
	stats, err := s.server.Stats(t.Context())
	if err != nil || stats.Ephemerals != names {
		t.Fatalf("the server has %+v, with error %v", stats, err)
	}

	// Ending the sessions writes the transactions that the server must be able to load again.
	s.must(locker.Close())
	s.eventually("the nodes have gone", func() bool {
		stats, err := s.server.Stats(t.Context())
		return err == nil && stats.Ephemerals == 0
	})
	s.must(s.server.Restart(t.Context()))
	s.hold(s.open("session=1m"), "0/0")
}

func TestAFullSessionHasRoomAgainAfterALeave(t *testing.T) {
	t.Parallel()
	s := newLossy(t, "curator")
	join := func(name string, permits int) (*entry, error) {
		e := s.session.newEntry(driver.Request{Name: name, Claim: driver.Claim{Mode: driver.Limited, Limit: 5000, Permits: permits}})
		return e, joining(e)(t.Context())
	}
	name := strings.Repeat("n", 500)
	_, err := join(name, 1024)
	s.wantError(err, holdfast.ErrInvalid, "permits")
	first, err := join(name, 200)
	s.must(err)
	_, err = join(name, 200)
	s.must(err)
	_, err = join(name, 200)
	s.wantError(err, driver.ErrFull, "")
	s.must(first.leave(t.Context()))
	_, err = join(name, 200)
	s.must(err)
}

func TestTenThousandTimeoutsLeaveNoWatch(t *testing.T) {
	const timeouts, workers = 10_000, 50
	s := newLossy(t, "curator")
	s.hold(s.open("session=1m"), "dir/a")
	var waiting sync.WaitGroup
	for range workers {
		waiting.Go(func() {
			for i := range timeouts / workers {
				e := s.entry(driver.Claim{Mode: driver.Shared})
				err := joining(e)(t.Context())
				ctx, cancel := context.WithTimeout(t.Context(), time.Duration(i)*20*time.Microsecond)
				if err == nil {
					err = e.wait(ctx)
				}
				cancel()
				if left := e.leave(t.Context()); left != nil || !errors.Is(err, context.DeadlineExceeded) {
					t.Errorf("Wait gave %v, and Leave %v", err, left)
					return
				}
			}
		})
	}
	waiting.Wait()
	// The holder's node is left, and its own watch on it.
	watches, err := s.server.Ask(t.Context(), "wchc")
	s.must(err)
	if id := fmt.Sprintf("0x%x\n\t", s.session.zk.ID()); strings.Contains(watches, id) || len(s.nodes()) > 2 {
		t.Errorf("the server keeps %q, and the watches\n%s", s.nodes(), watches)
	}
}

func TestNamesUsedOnceDoNotPileUpOnTheServer(t *testing.T) {
	t.Parallel()
	never := servers.ZooKeeperOptions{JVM: []string{"-Dznode.container.checkIntervalMs=3600000"}}
	s := siteOn(t, testenv.StartZooKeeper(t, never))
	e, err := parseURL(s.server.URL()+s.root+"?session=1m", &Options{})
	s.must(err)
	e.containerLimit.AllowN(time.Now(), containerBurst-100)
	began := time.Now()
	locker, err := holdfast.Open(t.Context(), e, nil)
	s.must(err)
	defer locker.Close()
	var using sync.WaitGroup
	for i := range 2000 {
		using.Go(func() {
			if err := locker.Do(t.Context(), fmt.Sprint("once/", i), func(context.Context, *holdfast.Lease) error { return nil }); err != nil {
				t.Error(err)
			}
		})
	}
	using.Wait()
	allowed := 100 + int(time.Since(began).Seconds()*containerRate) + 1
	s.eventually("the surplus parents have gone", func() bool { return len(s.children("/once")) <= allowed })
}

func TestRareNamesLeaveNoParents(t *testing.T) {
	t.Parallel()
	never := servers.ZooKeeperOptions{JVM: []string{"-Dznode.container.checkIntervalMs=3600000"}}
	s := siteOn(t, testenv.StartZooKeeper(t, never))
	locker := s.open("session=1m")
	withLeader := holdfast.KeepWith(s.hold(locker, "products/lead"))
	s.must(s.hold(locker, "products/usual").Release(t.Context()))
	s.must(s.hold(locker, "products/rare", withLeader).Release(t.Context()))
	s.eventually("only the usual name's parent lingers", func() bool {
		return slices.Equal(slices.Sorted(slices.Values(s.children("/products"))), []string{"lead", "usual"})
	})
}

// It is not parallel, because it counts goroutines.
func TestThousandsOfKeptLocksTakeFewGoroutinesAndAllHearOfWaiters(t *testing.T) {
	s := newSite(t)
	proxy := testenv.Proxy(t, s.server.Addr())
	locker := s.openAt(proxy.Addr(), "session=1m")
	names := make([]string, 2000)
	for i := range names {
		names[i] = fmt.Sprint("kept/", i)
	}
	group, err := locker.AcquireAll(t.Context(), names, holdfast.Keep(time.Hour))
	s.must(err)
	proxy.Hold(faultnet.Replies)
	before := runtime.NumGoroutine()
	s.must(group.Release(t.Context()))
	if more := runtime.NumGoroutine() - before; more > 2*maxUpkeep {
		t.Errorf("their watches take %d goroutines", more)
	}
	proxy.Heal()
	_, err = s.open("session=1m").AcquireAll(t.Context(), names, holdfast.Wait(time.Minute))
	s.must(err)
}
