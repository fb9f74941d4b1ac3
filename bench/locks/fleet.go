package locks

import (
	"context"
	"errors"
	"fmt"
	"os/exec"
	"slices"
	"strconv"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/internal/await"
)

// FleetSuites returns Once and Partitions on each kind of server, and the command beside etcdctl.
// binary returns the path of the holdfast command.
func FleetSuites(r *rig.Rig, binary func(context.Context) (string, error)) (suites []trial.Suite) {
	for _, s := range []struct {
		name, title string
		server      server
	}{
		{"zookeeper", "ZooKeeper", zooKeeper(r.ZooKeeper)},
		{"etcd", "etcd", single(rig.Server(r.Etcd))},
		{"redis", "Redis, with appendfsync always", single(rig.Server(r.Redis))},
		{"postgres", "PostgreSQL", single(rig.Database(r.Postgres))},
		{"mysql", "MariaDB", single(rig.Database(r.MariaDB))},
	} {
		suite := trial.Suite{Name: "fleet-" + s.name, Title: "Once and Partitions on " + s.title}
		add := func(name, about string, peers ...peer) {
			w := workload{name, Shape{Clients: 1, Workers: 1, Names: 1}}.between(peers, s.server, Shape{})
			w.About = about
			suite.Workloads = append(suite.Workloads, w)
		}
		add("once-due", "a job that runs each time", peer{name: trial.Holdfast, open: onceEvery(time.Nanosecond)})
		add("once-done", "a job that is skipped", peer{name: trial.Holdfast, open: onceEvery(time.Hour)})
		for _, n := range []int{64, 1000} {
			add(fmt.Sprint("join-", n), fmt.Sprint(n, " partitions settle after a fifth worker comes"), peer{name: trial.Holdfast, open: settling(n, true)})
			add(fmt.Sprint("leave-", n), fmt.Sprint(n, " partitions settle after it goes"), peer{name: trial.Holdfast, open: settling(n, false)})
		}
		if s.name == "etcd" {
			add("command", "run true under a free lock", peer{name: trial.Holdfast, open: command(binary, func(url string) []string {
				return []string{"run", "--locks", url, "job", "--", "true"}
			})}, peer{name: "etcdctl", targets: targets{"command": 1}, open: command(findEtcdctl, func(url string) []string {
				return []string{"--endpoints", hostOf(url), "lock", "job", "--", "true"}
			})})
		}
		suites = append(suites, suite)
	}
	return suites
}

func findEtcdctl(context.Context) (string, error) { return exec.LookPath("etcdctl") }

func command(find func(context.Context) (string, error), args func(url string) []string) opener {
	return func(ctx context.Context, urls []string, _ Shape, _ *trial.Cleanup) (trial.Run, error) {
		program, err := find(ctx)
		return repeating(func(ctx context.Context) error {
			if output, err := exec.CommandContext(ctx, program, args(urls[0])...).CombinedOutput(); err != nil {
				return fmt.Errorf("%w: %s", err, output)
			}
			return nil
		}), err
	}
}

func repeating(step trial.Step) trial.Run {
	return func(ctx context.Context, plan trial.Plan) (trial.Sample, error) {
		return trial.Drive(ctx, plan, []trial.Step{step})
	}
}

func onceEvery(gap time.Duration) opener {
	return func(ctx context.Context, urls []string, _ Shape, cleanup *trial.Cleanup) (trial.Run, error) {
		locker, err := openLocker(ctx, urls[0], cleanup)
		runs := 0
		return repeating(func(ctx context.Context) error {
			_, err := locker.Once(ctx, holdfast.Name("jobs", gap.String()), gap, func(context.Context, *holdfast.Lease) error {
				if runs++; runs > 1 && gap == time.Hour {
					return errors.New("wrong result: the job ran twice")
				}
				return nil
			})
			return err
		}), err
	}
}

// settling times a fifth worker's coming, or its going, until every partition is at work and the shares are even.
func settling(n int, timeJoin bool) opener {
	// Watchers poll quickly just after a change, which would flatter the next.
	const workers, calm = 5, 700 * time.Millisecond
	return func(ctx context.Context, urls []string, _ Shape, cleanup *trial.Cleanup) (trial.Run, error) {
		lockers := make([]*holdfast.Locker, workers)
		for i := range lockers {
			var err error
			if lockers[i], err = openLocker(ctx, urls[0], cleanup); err != nil {
				return nil, err
			}
		}
		return func(ctx context.Context, plan trial.Plan) (trial.Sample, error) {
			f := &fleet{taken: make([]bool, n), shares: make([]int, workers), changed: make(chan struct{}, 1)}
			defer f.running.Wait()
			ctx, f.fail = context.WithCancelCause(ctx)
			defer f.fail(nil)
			for i := range workers - 1 {
				f.start(ctx, lockers[i], i)
			}
			f.settle(ctx, workers-1)
			var times []time.Duration
			var total time.Duration
			for end := time.Now().Add(plan.Window); ctx.Err() == nil && (times == nil || time.Now().Before(end)); {
				time.Sleep(calm)
				stay, leave := context.WithCancel(ctx)
				f.start(stay, lockers[workers-1], workers-1)
				took := f.settle(ctx, workers)
				time.Sleep(calm)
				leave()
				if left := f.settle(ctx, workers-1); !timeJoin {
					took = left
				}
				times, total = append(times, took), total+took
			}
			if ctx.Err() != nil {
				return trial.Sample{}, context.Cause(ctx)
			}
			return trial.Summarize(trial.Plan{Window: total}, []trial.Tally{{Done: len(times), Latencies: times}}), nil
		}, nil
	}
}

// fleet is the workers of one set of partitions.
type fleet struct {
	running sync.WaitGroup
	fail    context.CancelCauseFunc
	changed chan struct{}

	mu     sync.Mutex
	taken  []bool // by partition
	shares []int  // by worker
}

func (f *fleet) start(ctx context.Context, locker *holdfast.Locker, worker int) {
	f.running.Go(func() {
		err := locker.Partitions("shards", len(f.taken)).Run(ctx, strconv.Itoa(worker), func(ctx context.Context, partition int, _ *holdfast.Lease) error {
			f.count(worker, partition, 1)
			<-ctx.Done()
			f.count(worker, partition, -1)
			return nil
		})
		if ctx.Err() == nil {
			f.fail(err)
		}
	})
}

func (f *fleet) count(worker, partition, change int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	if change > 0 && f.taken[partition] {
		f.fail(errors.New("wrong result: a partition has two workers"))
	}
	f.taken[partition] = change > 0
	f.shares[worker] += change
	await.Signal(f.changed)
}

// settle returns how long it takes until the first workers have all the partitions, in even shares.
func (f *fleet) settle(ctx context.Context, workers int) time.Duration {
	began := time.Now()
	for ctx.Err() == nil && !f.even(workers) {
		select {
		case <-f.changed:
		case <-ctx.Done():
		}
	}
	return time.Since(began)
}

func (f *fleet) even(workers int) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	shares, sum := f.shares[:workers], 0
	for _, share := range shares {
		sum += share
	}
	return sum == len(f.taken) && slices.Max(shares)-slices.Min(shares) <= 1
}
