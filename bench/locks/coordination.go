package locks

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/zklock"
)

// A coordination takes a sample of a recipe that is no lock.
type coordination func(ctx context.Context, plan trial.Plan, clients []*zklock.Client, name string) (trial.Sample, error)

func coordinated(sample coordination) func(string) opener {
	return func(parent string) opener {
		return func(ctx context.Context, urls []string, shape Shape, cleanup *trial.Cleanup) (trial.Run, error) {
			var clients []*zklock.Client
			for i := range shape.Clients {
				client, err := zklock.Connect(ctx, urls[i%len(urls)], nil)
				if err != nil {
					return nil, err
				}
				cleanup.Defer(func() { _ = client.Close() })
				clients = append(clients, client)
			}
			return func(ctx context.Context, plan trial.Plan) (trial.Sample, error) {
				return sample(ctx, plan, clients, parent+"/0")
			}, nil
		}
	}
}

var errEarly = errors.New("wrong result: somebody passed a barrier early")

// barrierRounds sets a barrier, gives every client a moment to wait on it, and removes it.
func barrierRounds(ctx context.Context, plan trial.Plan, clients []*zklock.Client, name string) (trial.Sample, error) {
	gate := clients[0].Barrier(name)
	return trial.Drive(ctx, plan, []trial.Step{func(ctx context.Context) error {
		if err := gate.Set(ctx); err != nil {
			return err
		}
		var opening atomic.Bool
		waiters, ctx := errgroup.WithContext(ctx)
		for _, client := range clients {
			waiters.Go(func() error {
				if err := client.Barrier(name).Wait(ctx); err != nil || opening.Load() {
					return err
				}
				return errEarly
			})
		}
		waiters.Go(func() error {
			pause(time.Millisecond)
			opening.Store(true)
			return gate.Remove(ctx)
		})
		return waiters.Wait()
	}})
}

// doubleBarrierRounds has every client enter and leave.
func doubleBarrierRounds(ctx context.Context, plan trial.Plan, clients []*zklock.Client, name string) (trial.Sample, error) {
	all := int32(len(clients))
	return trial.Drive(ctx, plan, []trial.Step{func(ctx context.Context) error {
		var entering, leaving atomic.Int32
		members, ctx := errgroup.WithContext(ctx)
		for _, client := range clients {
			members.Go(func() error {
				entering.Add(1)
				member, err := client.DoubleBarrier(name, len(clients)).Enter(ctx)
				if err != nil {
					return err
				}
				together := entering.Load() == all
				leaving.Add(1)
				if err := member.Leave(ctx); err != nil || together && leaving.Load() == all {
					return err
				}
				return errEarly
			})
		}
		return members.Wait()
	}})
}

func counterAdds(ctx context.Context, plan trial.Plan, clients []*zklock.Client, name string) (trial.Sample, error) {
	return increments(ctx, plan, clients, clients[0].Counter(name), func(client *zklock.Client) trial.Step {
		counter := client.Counter(name)
		return func(ctx context.Context) error {
			_, err := counter.Add(ctx, 1)
			return err
		}
	})
}

// valueSwaps counts in a shared value, by compare-and-set.
func valueSwaps(ctx context.Context, plan trial.Plan, clients []*zklock.Client, name string) (trial.Sample, error) {
	witness := clients[0].Counter32(name)
	if err := witness.Set(ctx, 0); err != nil {
		return trial.Sample{}, err
	}
	return increments(ctx, plan, clients, witness, func(client *zklock.Client) trial.Step {
		value := client.Value(name)
		seen := zklock.Snapshot{Data: make([]byte, 4)} // the first refusal brings the real one
		return func(ctx context.Context) (err error) {
			for {
				next := binary.BigEndian.AppendUint32(nil, binary.BigEndian.Uint32(seen.Data)+1)
				if seen, err = value.CompareAndSet(ctx, seen.Version, next); !errors.Is(err, zklock.ErrChanged) {
					return err
				}
			}
		}
	})
}

// increments drives a step for each client, and checks that the witness rose by one for each.
func increments(ctx context.Context, plan trial.Plan, clients []*zklock.Client, witness *zklock.Counter,
	newStep func(*zklock.Client) trial.Step,
) (trial.Sample, error) {
	before, err := witness.Get(ctx)
	if err != nil {
		return trial.Sample{}, err
	}
	var made atomic.Int64
	var steps []trial.Step
	for _, client := range clients {
		step := newStep(client)
		steps = append(steps, func(ctx context.Context) error {
			made.Add(1)
			return step(ctx)
		})
	}
	sample, err := trial.Drive(ctx, plan, steps)
	if err != nil {
		return trial.Sample{}, err
	}
	after, err := witness.Get(ctx)
	if err == nil && after-before != made.Load() {
		err = fmt.Errorf("wrong result: %d increments added %d", made.Load(), after-before)
	}
	return sample, err
}
