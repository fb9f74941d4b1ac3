package memlock_test

import (
	"context"
	"errors"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/memlock"
)

// On the fake clock, a hand-over that relied on a timer would show as time passed.
func TestHandOversTakeNoTimeInABubble(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const lockers, rounds, work = 6, 20, time.Minute
		backend := memlock.NewBackend()
		start := time.Now()
		var workers sync.WaitGroup
		for range lockers {
			workers.Go(func() {
				locker := backend.Locker(nil)
				defer locker.Close()
				for range rounds {
					err := locker.Do(t.Context(), "a", func(context.Context, *holdfast.Lease) error {
						time.Sleep(work + 7*time.Millisecond)
						return nil
					})
					if err != nil {
						t.Error(err)
					}
				}
			})
		}
		workers.Wait()
		if got, want := time.Since(start), lockers*rounds*(work+7*time.Millisecond); got != want {
			t.Errorf("took %v, want %v", got, want)
		}
	})
}

func TestLoseNeedsAHolder(t *testing.T) {
	if err := memlock.NewBackend().Lose("a"); !errors.Is(err, holdfast.ErrNotHeld) {
		t.Errorf("got %v, want ErrNotHeld", err)
	}
}
