package locks

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/memlock"
)

// inMemory stands for the URL of memlock, which has none.
const inMemory = "memory"

// Figures returns what a Locker costs, on each back end. scale multiplies the sizes.
func Figures(r *rig.Rig, scale int) []trial.Figure {
	local := func(context.Context, Shape) ([]string, error) { return []string{inMemory}, nil }
	var figures []trial.Figure
	add := func(f trial.Figure, backEnd string, start server, measure measure) {
		f.BackEnd, f.Size = backEnd, f.Size*scale
		f.Measure = func(ctx context.Context, size int) (float64, error) {
			urls, err := start(ctx, Shape{})
			if err != nil {
				return 0, err
			}
			var cleanup trial.Cleanup
			defer cleanup.Run()
			return measure(ctx, size, func() (*holdfast.Locker, error) {
				if urls[0] == inMemory {
					locker := memlock.New(nil)
					cleanup.Defer(func() { _ = locker.Close() })
					return locker, nil
				}
				return openLocker(ctx, urls[0], &cleanup)
			})
		}
		figures = append(figures, f)
	}
	for _, b := range []struct {
		name   string
		server server
		names  int
	}{
		{inMemory, local, 100_000}, {"zookeeper", zooKeeper(r.ZooKeeper), 3000}, {"etcd", single(rig.Server(r.Etcd)), 2000},
		{"redis", single(rig.Server(r.VolatileRedis)), 3000}, {"postgres", single(rig.Database(r.Postgres)), 2000}, {"mysql", single(rig.Database(r.MariaDB)), 2000},
	} {
		add(trial.Figure{Name: "idle", About: "heap and stacks of each idle Locker", Size: 2, Limit: 256 << 10}, b.name, b.server, idleLockers)
		add(trial.Figure{Name: "names", About: "heap kept after names used once", Size: b.names, Limit: 256 << 10}, b.name, b.server, namesUsedOnce)
		if b.name != inMemory { // whose heap has the server's side too
			add(trial.Figure{Name: "held", About: "heap of each held lock", Size: 200, Limit: 1536}, b.name, b.server, heldLocks)
		}
		add(trial.Figure{Name: "readers", About: "time for each reader to join", Size: 100, Timed: true}, b.name, b.server, readerTime)
	}
	slices.SortStableFunc(figures, func(a, b trial.Figure) int { return cmp.Compare(a.Name, b.Name) })
	zk := zooKeeper(r.ZooKeeper)
	add(trial.Figure{Name: "kept", About: "heap of each kept lock", Size: 200, Limit: 1536}, "zookeeper", zk, keptLocks)
	add(trial.Figure{Name: "waiters", About: "heap of each waiter, beyond its goroutine", Size: 10_000, Limit: 1 << 10}, "zookeeper", zk, waiterHeap)
	add(trial.Figure{Name: "serve", About: "time to serve each waiter", Size: 10_000, Timed: true}, "zookeeper", zk, waiterTime(false))
	add(trial.Figure{Name: "cancel", About: "time to cancel each waiter", Size: 10_000, Timed: true}, "zookeeper", zk, waiterTime(true))
	return figures
}

type measure func(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error)

// inUse returns the bytes of live objects, and of stacks.
func inUse() (heap, stacks float64) {
	runtime.GC()
	runtime.GC() // a sync.Pool lets go only at the second
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc), float64(stats.StackInuse)
}

func touch(ctx context.Context, locker *holdfast.Locker, name string) error {
	return locker.Do(ctx, name, func(context.Context, *holdfast.Lease) error { return nil })
}

func idleLockers(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
	var heapBefore, stacksBefore float64
	// The first pays for what a client library sets up once.
	for i := range 1 + size {
		locker, err := open()
		if err != nil {
			return 0, err
		}
		if err := touch(ctx, locker, parent+"/idle"); err != nil {
			return 0, err
		}
		if i == 0 {
			heapBefore, stacksBefore = inUse()
		}
	}
	heap, stacks := inUse()
	return (heap - heapBefore + max(0, stacks-stacksBefore)) / float64(size), nil
}

func namesUsedOnce(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
	locker, err := open()
	if err != nil {
		return 0, err
	}
	const workers = 128
	names := newLoad(parent, Shape{})
	use := func(count int) error {
		var group errgroup.Group
		group.SetLimit(workers)
		for range count {
			name, _ := names.choose()
			group.Go(func() error { return touch(ctx, locker, name) })
		}
		return group.Wait()
	}
	if err := use(8 * workers); err != nil { // buffers and pools reach their working size
		return 0, err
	}
	before, _ := inUse()
	err = use(size)
	after, _ := inUse()
	return max(0, after-before), err
}

func heldLocks(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
	return eachLock(size, open, func(locker *holdfast.Locker, names []string) error {
		_, err := locker.AcquireAll(ctx, names)
		return err
	})
}

func keptLocks(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
	return eachLock(size, open, func(locker *holdfast.Locker, names []string) error {
		return locker.DoAll(ctx, names, func(context.Context, *holdfast.Group) error { return nil }, holdfast.Keep(time.Hour))
	})
}

// eachLock returns what a lock costs once it is watched. A first set pays for buffers and listeners.
func eachLock(size int, open func() (*holdfast.Locker, error), take func(*holdfast.Locker, []string) error) (float64, error) {
	locker, err := open()
	var used [2]float64
	for round := 0; round < len(used) && err == nil; round++ {
		names := make([]string, size)
		for i := range names {
			names[i], _ = newLoad(parent, Shape{}).choose()
		}
		err = take(locker, names)
		time.Sleep(1500 * time.Millisecond) // nothing tells when the last watch has been set
		used[round], _ = inUse()
	}
	return max(0, used[1]-used[0]) / float64(size), err
}

func readerTime(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
	locker, err := open()
	name, _ := newLoad(parent, Shape{}).choose()
	start := time.Now()
	for i := 0; i < size && err == nil; i++ {
		_, err = locker.Acquire(ctx, name, holdfast.Shared())
	}
	return float64(time.Since(start)) / float64(size), err
}

// crowd is goroutines that wait behind one holder.
type crowd struct {
	holder  *holdfast.Lease
	heap    float64 // what their waiting takes
	cancel  context.CancelFunc
	waiters errgroup.Group
	served  atomic.Int64
}

func gather(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (*crowd, error) {
	const name = parent + "/crowd"
	locker, err := open()
	if err != nil {
		return nil, err
	}
	c := &crowd{}
	if c.holder, err = locker.Acquire(ctx, name); err != nil {
		return nil, err
	}
	ctx, c.cancel = context.WithCancel(ctx)
	var started, asking sync.WaitGroup
	started.Add(size)
	asking.Add(size)
	ask := make(chan struct{})
	for range size {
		c.waiters.Go(func() error {
			started.Done()
			<-ask
			asking.Done()
			if err := touch(ctx, locker, name); err != nil {
				return err
			}
			c.served.Add(1)
			return nil
		})
	}
	started.Wait()
	before, _ := inUse()
	close(ask)
	asking.Wait()
	time.Sleep(100 * time.Millisecond) // nothing tells when the last has joined the line
	after, _ := inUse()
	c.heap = after - before
	return c, nil
}

// disperse serves or cancels every waiter.
func (c *crowd) disperse(ctx context.Context, cancel bool) error {
	defer c.cancel()
	if served := c.served.Load(); served > 0 {
		return fmt.Errorf("wrong result: %d waiters passed the holder", served)
	}
	if !cancel {
		return errors.Join(c.holder.Release(ctx), c.waiters.Wait())
	}
	c.cancel()
	if err := c.waiters.Wait(); !errors.Is(err, context.Canceled) {
		return errors.Join(errors.New("wrong result: the waiters were not cancelled"), err)
	}
	return nil
}

func waiterHeap(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
	c, err := gather(ctx, size, open)
	if err != nil {
		return 0, err
	}
	return c.heap / float64(size), c.disperse(ctx, true)
}

func waiterTime(cancel bool) measure {
	return func(ctx context.Context, size int, open func() (*holdfast.Locker, error)) (float64, error) {
		c, err := gather(ctx, size, open)
		if err != nil {
			return 0, err
		}
		start := time.Now()
		err = c.disperse(ctx, cancel)
		return float64(time.Since(start)) / float64(size), err
	}
}
