package holdfast_test

import (
	"context"
	"errors"
	"flag"
	"sync"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/holdfast-go/holdfast"
)

// plan is one caller's behaviour on the fake clock.
type plan struct {
	Locker                 int
	Start, Patience, Hold  time.Duration
	Shared, Strict, Deafen bool
}

func drawPlan(t *rapid.T) plan {
	duration := rapid.SampledFrom([]time.Duration{0, time.Millisecond, 6 * time.Millisecond, time.Second, session, 3 * session})
	rare := rapid.SampledFrom([]bool{false, false, false, false, true})
	return plan{
		Locker: rapid.IntRange(0, 2).Draw(t, "locker"),
		Start:  duration.Draw(t, "start"), Patience: duration.Draw(t, "patience"), Hold: duration.Draw(t, "hold"),
		Shared: rare.Draw(t, "shared"), Strict: rare.Draw(t, "strict"), Deafen: rare.Draw(t, "deafen"),
	}
}

func TestAnyMixOfCallersKeepsThePromises(t *testing.T) {
	if seed := flag.Lookup("rapid.seed").Value; seed.String() == "0" {
		_ = seed.Set("1")
	}
	rapid.Check(t, func(rt *rapid.T) {
		plans := rapid.SliceOfN(rapid.Custom(drawPlan), 1, 24).Draw(rt, "plans")
		var err error
		script(t, func(b *bench) { err = play(b, plans) })
		if err != nil {
			rt.Fatal(err)
		}
	})
}

func play(b *bench, plans []plan) error {
	var lockers [3]*holdfast.Locker
	var taps [3]*tap
	for i := range lockers {
		lockers[i], taps[i] = b.open()
	}
	var mu sync.Mutex
	shared := map[*holdfast.Lease]bool{}
	errs := make([]error, len(plans))
	var callers sync.WaitGroup
	for i, p := range plans {
		callers.Go(func() {
			options := []holdfast.Option{holdfast.Wait(p.Patience)}
			if p.Shared {
				options = append(options, holdfast.Shared())
			} else if p.Strict {
				options = append(options, holdfast.Strict())
			}
			time.Sleep(p.Start)
			_ = lockers[p.Locker].Do(b.Context(), "a", func(_ context.Context, lease *holdfast.Lease) error {
				mu.Lock()
				for earlier, wasShared := range shared {
					if readers := wasShared && p.Shared; !readers && (earlier.Context().Err() == nil || earlier.Token() >= lease.Token()) {
						errs[i] = errors.New("granted beside a live lease, or with a token that does not rise")
					}
				}
				shared[lease] = p.Shared
				mu.Unlock()
				taps[p.Locker].deaf.Store(p.Deafen)
				time.Sleep(p.Hold)
				taps[p.Locker].deaf.Store(false)
				return nil
			}, options...)
		})
	}
	callers.Wait()
	time.Sleep(session)
	if left, err := lockers[0].List(b.Context(), ""); err != nil || len(left) > 0 {
		errs = append(errs, errors.New("entries are left"), err)
	}
	return errors.Join(errs...)
}
