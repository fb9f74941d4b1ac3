package inventory_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/memlock"
)

func (s *shop) awaitNoLocks() {
	s.t.Helper()
	s.eventually("no lock is held or awaited", func() bool {
		entries, err := s.Locks(s.t.Context())
		return err == nil && len(entries) == 0
	})
}

func TestWaitingOrdersShareABatchInArrivalOrder(t *testing.T) {
	var largest atomic.Int64
	s := quickShop(t, &inventory.Options{OnBatch: func(e inventory.BatchEvent) { largest.Store(max(largest.Load(), int64(e.Size))) }})
	s.stock(5, "a")
	release := s.lockFromOutside("products/a")
	var answers []<-chan error
	for i := range 10 {
		answers = append(answers, inBackground(func() error { return s.buy(fmt.Sprint(i), "a") }))
		s.awaitQueued(i + 1)
	}
	s.has("a", 5, 0)
	release()
	for i, answer := range answers {
		if err := <-answer; (err == nil) != (i < 5) {
			t.Errorf("order %d: %v", i, err)
		}
	}
	if largest.Load() != 10 {
		t.Errorf("the largest batch had %d orders, want 10", largest.Load())
	}
	s.awaitNoLocks()
}

func TestLockNames(t *testing.T) {
	for template, want := range map[string]string{"": "products/a%2Fb%25", "/shop/{sku}/lock": "shop/a%2Fb%25/lock", "/locks": "locks"} {
		t.Run(want, func(t *testing.T) {
			s := quickShop(t, &inventory.Options{LockName: template})
			release := s.lockFromOutside(want)
			answer := inBackground(func() error { return s.buy("o", "a/b%", "z") })
			s.eventually("the order waits for the lock", func() bool {
				entries, err := s.Locks(t.Context())
				return err == nil && slices.ContainsFunc(entries, func(e holdfast.Entry) bool { return e.Name == want && !e.Held })
			})
			release()
			s.fails(<-answer, inventory.ErrUnknownSKU)
		})
	}
	for _, template := range []string{"a//{sku}", "{SKU}", "{sku}/{sku}", "/"} {
		if _, err := inventory.New(nil, nil, &inventory.Options{LockName: template}); !errors.Is(err, holdfast.ErrInvalid) {
			t.Errorf("template %q: got %v", template, err)
		}
	}
	s := quickShop(t, nil)
	s.fails(s.buy("o", strings.Repeat("%", 200)), inventory.ErrInvalid)
}

func TestALockedProductLeavesTheOthersSelling(t *testing.T) {
	s := quickShop(t, nil)
	s.stock(100, "a", "m", "z")
	s.hold("stuck hold", "a", "m")
	s.hold("free hold", "z")
	release := s.lockFromOutside("products/m")
	stuck := inBackground(func() error { return s.buy("stuck", "a", "m", "z") })
	s.awaitQueued(3)

	other := s.server(nil)
	s.must(other.buy("cart", "a", "z"))
	s.must(s.buy("single", "a"))
	s.pass(time.Minute)
	s.eventually("the other product's hold expires", func() bool { return s.status("free hold") == inventory.Expired })
	select {
	case err := <-stuck:
		t.Fatalf("the stuck cart was answered before the others: %v", err)
	default:
	}
	release()
	s.must(<-stuck)
	s.eventually("the stuck hold expires", func() bool { return s.status("stuck hold") == inventory.Expired })
	s.has("a", 97, 0)
	s.awaitNoLocks()
}

func TestALockThatNeverComesIsUnavailable(t *testing.T) {
	s := quickShop(t, nil)
	s.stock(1000, "a", "b")
	release := s.lockFromOutside("products/a")
	start := time.Now()
	waiting := inBackground(func() error {
		return errors.Join(atOnce(inventory.MaxJammed, func(i int) error { return s.buy(fmt.Sprint(i), "a") })...)
	})
	s.awaitQueued(inventory.MaxJammed)
	time.Sleep(inventory.JamTime)
	s.fails(s.buy("one too many", "a"), inventory.ErrUnavailable)
	if s.Queued() != inventory.MaxJammed {
		t.Error("the order beyond the limit was not refused before the others")
	}
	s.must(s.buy("another product", "b"))
	s.fails(<-waiting, inventory.ErrUnavailable)
	if waited := time.Since(start); waited < inventory.MaxWait {
		t.Errorf("gave up after %v", waited)
	}
	release()
	s.awaitNoLocks()
	s.has("a", 1000, 0)
}

func TestAFullQueueIsUnavailable(t *testing.T) {
	s := quickShop(t, nil)
	defer s.lockFromOutside("products/0000")()
	var skus []string
	for i := range 512 {
		skus = append(skus, fmt.Sprintf("%04d", i))
	}
	ctx, cancel := context.WithCancel(t.Context())
	waiting := inBackground(func() error {
		return errors.Join(atOnce(inventory.MaxQueued/len(skus), func(i int) error {
			return third(s.Place(ctx, inventory.Cart{ID: fmt.Sprint(i), Items: items(skus...)}))
		})...)
	})
	s.awaitQueued(inventory.MaxQueued)
	s.fails(s.buy("o", "other"), inventory.ErrUnavailable)
	cancel()
	s.fails(<-waiting, context.Canceled)
	s.awaitQueued(0)
	s.fails(s.buy("o", "other"), inventory.ErrUnknownSKU)
}

func TestCartsThatHoldEachOthersLocksFinish(t *testing.T) {
	s := quickShop(t, nil)
	s.stock(2, "a", "b")
	other := s.server(nil)
	// The first cart gives way, and is then granted b while the second holds a and waits for b.
	release := s.lockFromOutside("products/b")
	first := inBackground(func() error { return s.buy("first", "a", "b") })
	onlyBIsListed := func() bool {
		entries, err := s.Locks(t.Context())
		return err == nil && len(entries) == 2 && entries[0].Name == "products/b"
	}
	s.awaitQueued(2)
	s.eventually("the first cart gives way", onlyBIsListed)
	second := inBackground(func() error { return other.buy("second", "a", "b") })
	other.awaitQueued(2)
	time.Sleep(20 * time.Millisecond) // too short a time only makes the test easier
	release()
	s.must(errors.Join(<-first, <-second))
	s.has("b", 0, 0)
}

func TestCloseFailsWaitersAndReleases(t *testing.T) {
	s := quickShop(t, nil)
	s.stock(1, "a", "b")
	release := s.lockFromOutside("products/b")
	waiting := inBackground(func() error { return s.buy("o", "a", "b") })
	s.awaitQueued(2)
	s.Close()
	s.fails(<-waiting, inventory.ErrUnavailable)
	s.fails(s.buy("later", "a"), inventory.ErrUnavailable)
	release()
	s.awaitNoLocks()
}

func TestServersWithDifferentLocksKeepTheCount(t *testing.T) {
	eachShop(t, func(t *testing.T, s *shop) {
		s.stock(50, "a", "b")
		rogue := *s
		rogue.locks = memlock.NewBackend()
		servers := []*shop{s, rogue.server(nil)}
		var sold atomic.Int64
		s.must(errors.Join(atOnce(8, func(worker int) error {
			for i := 0; ; i++ {
				err := error(inventory.ErrUnavailable)
				for errors.Is(err, inventory.ErrUnavailable) {
					err = servers[worker%2].buy(fmt.Sprint(worker, "-", i), "a", "b")
				}
				if errors.Is(err, inventory.ErrOutOfStock) {
					return nil
				} else if err != nil {
					return err
				}
				sold.Add(1)
			}
		})...))
		if sold.Load() != 50 {
			t.Errorf("sold %d of 50", sold.Load())
		}
		s.has("a", 0, 0)
		s.addsUp()
	})
}
