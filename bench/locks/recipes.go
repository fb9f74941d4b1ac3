package locks

import (
	"context"
	"fmt"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
)

const semaphoreLimit = 3

// A recipe's name is also that of its counterpart in Curator.java.
var recipes = []struct {
	name, about string
	shape       Shape
	open        func(parent string) opener
}{
	{"rwlock", "four reads to a write", Shape{readers: true}, held("curator-rw", dialHoldfast())},
	{"semaphore", "three permits", Shape{limit: semaphoreLimit}, held("curator", dialHoldfast(holdfast.Limit(semaphoreLimit)))},
	{"election", "win and resign, beside LeaderLatch", Shape{}, held("curator-latch", dialCandidate)},
	{"barrier", "set, wait for 1 ms, remove", Shape{}, coordinated(barrierRounds)},
	{"double-barrier", "all enter and leave", Shape{}, coordinated(doubleBarrierRounds)},
	{"counter", "add one, beside DistributedAtomicLong", Shape{}, coordinated(counterAdds)},
	{"value", "compare and set, beside SharedCount", Shape{}, coordinated(valueSwaps)},
}

// recipeSuite gives each client one worker, so that Holdfast gains nothing from local queues.
func recipeSuite(r *rig.Rig, java *curator) trial.Suite {
	suite := trial.Suite{Name: "recipes", Title: "Recipes on ZooKeeper, with 1 client and with 8"}
	for _, recipe := range recipes {
		for _, clients := range []int{1, 8} {
			w := workload{fmt.Sprint(recipe.name, "-", clients), recipe.shape}
			w.Clients, w.Workers, w.Names = clients, 1, 1
			workload := w.between([]peer{
				{name: trial.Holdfast, open: recipe.open("/holdfast-" + recipe.name)},
				{name: "curator", open: java.recipe(recipe.name, "/curator-"+recipe.name), targets: targets{w.name: 1}},
			}, zooKeeper(r.ZooKeeper), Shape{})
			workload.About = recipe.about
			suite.Workloads = append(suite.Workloads, workload)
		}
	}
	return suite
}

// held is a recipe that is taken and let go as a lock is, in one of Curator's layouts.
func held(layout string, dial dialer) func(string) opener {
	return func(parent string) opener {
		return inGo(parent, func(ctx context.Context, url string, cleanup *trial.Cleanup) (client, error) {
			return dial(ctx, url+"?layout="+layout, cleanup)
		})
	}
}

func dialCandidate(ctx context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	locker, err := openLocker(ctx, url, cleanup)
	return sharedBy(func(ctx context.Context, name string, _ bool) (func() error, error) {
		leadership, err := locker.Election(name).Campaign(ctx, "candidate")
		return func() error { return leadership.Resign(ctx) }, err
	}), err
}
