package rig

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/go-zookeeper/zk"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/lockurl"
)

// warm has the servers compile what the workloads will ask of them. A JVM compiles again when it
// meets anything new, which takes a third of a small machine. So the rounds are like short
// workloads, each with clients that come and go.
func warm(ctx context.Context, addrs []string, duration time.Duration) error {
	rounds := slices.Repeat([]int{1000, 1, 30}, 3)
	for i := 0; i < len(rounds) && duration > 0; i++ {
		if err := warmRound(ctx, addrs, rounds[i], duration/time.Duration(len(rounds))); err != nil {
			return err
		}
	}
	return nil
}

// warmRound has Holdfast and go-zookeeper contend for the names.
func warmRound(ctx context.Context, addrs []string, count int, duration time.Duration) error {
	const parent, workers = "/warm", 32
	names := make([]string, count)
	for i := range names {
		names[i] = fmt.Sprint(i)
	}
	if err := Furnish(addrs[0], parent, names); err != nil {
		return err
	}
	name := func() string { return parent + "/" + names[rand.N(count)] }
	var steps []trial.Step
	for _, addr := range slices.Repeat(addrs, 2) {
		conn, err := DialZooKeeper(addr)
		if err != nil {
			return err
		}
		defer conn.Close()
		locker, err := lockurl.Open(ctx, "zk://"+addr, nil)
		if err != nil {
			return err
		}
		defer locker.Close()
		steps = append(steps, slices.Repeat([]trial.Step{func(context.Context) error {
			lock := zk.NewLock(conn, name(), Everybody)
			if err := lock.Lock(); err != nil {
				return err
			}
			return lock.Unlock()
		}}, workers/4)...)
		steps = append(steps, slices.Repeat([]trial.Step{func(ctx context.Context) error {
			return locker.Do(ctx, name(), func(context.Context, *holdfast.Lease) error { return nil })
		}}, workers)...)
	}
	_, err := trial.Drive(ctx, trial.Plan{Window: duration}, steps)
	return err
}
