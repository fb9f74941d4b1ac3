package trial

import (
	"cmp"
	"context"
	"slices"
	"sync/atomic"
	"time"
)

// Sample is what one run measured.
type Sample struct {
	// Rate is in operations a second.
	Rate     float64
	P50, P99 time.Duration
	// Fairness is the slowest worker's operations over the mean.
	Fairness float64
	// PeakMemory is the most that any server process has had resident, in bytes, or 0 if unknown.
	PeakMemory int64
}

// Step is one operation of one worker.
type Step func(context.Context) error

// Tally is what one worker did.
type Tally struct {
	// Done counts the operations that ended within the window.
	Done int
	// Latencies also has the operation that the window's end found waiting, or a worker that
	// starves would leave no mark.
	Latencies []time.Duration
}

// Drive repeats each step on a goroutine of its own until the window ends.
func Drive(ctx context.Context, plan Plan, steps []Step) (Sample, error) {
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	w := &window{earliest: time.Now().Add(plan.Ramp), length: plan.Window}
	w.owed.Store(int64(len(steps)))
	finished := make(chan Tally, len(steps))
	for _, step := range steps {
		go func() {
			if tally, err := w.repeat(ctx, step); err != nil {
				fail(err)
			} else {
				finished <- tally
			}
		}()
	}
	tallies := make([]Tally, len(steps))
	for i := range tallies {
		select {
		case tallies[i] = <-finished:
		case <-ctx.Done(): // some peers take no context, and stop only once they are closed
			return Sample{}, context.Cause(ctx)
		}
	}
	return Summarize(plan, tallies), nil
}

// window opens after the ramp, and once there have been as many operations as workers: a queue
// that they all joined at the same instant is slow until it has gone round.
type window struct {
	earliest time.Time
	length   time.Duration
	owed     atomic.Int64
	closes   atomic.Pointer[time.Time] // nil until it opens
}

func (w *window) repeat(ctx context.Context, step Step) (Tally, error) {
	var tally Tally
	for start := time.Now(); ctx.Err() == nil; {
		if err := step(ctx); err != nil {
			return Tally{}, err
		}
		end := time.Now()
		if closes := w.closes.Load(); closes != nil {
			tally.Latencies = append(tally.Latencies, end.Sub(start))
			if end.After(*closes) {
				return tally, nil
			}
			tally.Done++
		} else if w.owed.Add(-1) <= 0 && end.After(w.earliest) {
			w.closes.CompareAndSwap(nil, new(end.Add(w.length)))
		}
		start = end
	}
	return Tally{}, context.Cause(ctx)
}

// Summarize makes a sample of the workers' tallies.
func Summarize(plan Plan, tallies []Tally) Sample {
	var latencies []time.Duration
	total, least := 0, tallies[0].Done
	for _, tally := range tallies {
		total += tally.Done
		least = min(least, tally.Done)
		latencies = append(latencies, tally.Latencies...)
	}
	slices.Sort(latencies)
	sample := Sample{
		Rate:     float64(total) / plan.Window.Seconds(),
		P50:      latencies[len(latencies)/2],
		P99:      latencies[len(latencies)*99/100],
		Fairness: float64(least*len(tallies)) / float64(max(total, 1)),
	}
	if total == 0 { // each worker's one operation outlasted the window
		sample.Rate = float64(len(tallies)) / sample.P99.Seconds()
	}
	return sample
}

// Typical has the median of each figure, but the highest peak of memory.
func (r Result) Typical() Sample {
	return Sample{
		Rate:       median(r.Samples, func(s Sample) float64 { return s.Rate }),
		P50:        median(r.Samples, func(s Sample) time.Duration { return s.P50 }),
		P99:        median(r.Samples, func(s Sample) time.Duration { return s.P99 }),
		Fairness:   median(r.Samples, func(s Sample) float64 { return s.Fairness }),
		PeakMemory: slices.MaxFunc(r.Samples, func(a, b Sample) int { return cmp.Compare(a.PeakMemory, b.PeakMemory) }).PeakMemory,
	}
}

func median[S any, T ~int64 | ~float64](samples []S, figure func(S) T) T {
	values := make([]T, len(samples))
	for i, sample := range samples {
		values[i] = figure(sample)
	}
	slices.Sort(values)
	return (values[(len(values)-1)/2] + values[len(values)/2]) / 2
}
