package zklock

import (
	"context"
	"slices"
	"sync"
	"time"
)

const (
	// ghostLife is far longer than a server keeps a request that it cannot pass to the leader.
	ghostLife = 10 * time.Minute
	maxGhosts = 4 * maxFlight
)

// ghosts are entries that gave up a create whose reply was lost. It can still take effect, even
// after a search on a later connection: see package zk. Its node would then block the lock for as
// long as the session lives, so the heartbeat goes on looking for it.
type ghosts struct {
	mu   sync.Mutex
	list []ghost // oldest first

	sweeping sync.Mutex // guards swept, and the ghosts' entries
	swept    time.Time
}

type ghost struct {
	*entry
	since time.Time
}

// bury leaves the entry's id to a ghost, so that whatever is made under it is never in use.
// The entry must have no nodes.
func (e *entry) bury() {
	if !e.haunted {
		return
	}
	dead := e.session.newEntry(e.request)
	e.id, dead.id, e.haunted = dead.id, e.id, false
	g := &e.session.ghosts
	g.mu.Lock()
	defer g.mu.Unlock()
	g.list = append(g.list[max(0, len(g.list)+1-maxGhosts):], ghost{dead, time.Now()})
}

// sweep removes the ghosts' nodes, unless it last did so within the interval. After a failure the
// next sweep tries again.
func (g *ghosts) sweep(ctx context.Context, interval time.Duration) {
	if !g.sweeping.TryLock() {
		return
	}
	defer g.sweeping.Unlock()
	if time.Since(g.swept) < interval {
		return
	}
	g.swept = time.Now()
	g.mu.Lock()
	g.list = slices.DeleteFunc(g.list, func(old ghost) bool { return time.Since(old.since) > ghostLife })
	list := slices.Clone(g.list)
	g.mu.Unlock()

	var together sync.WaitGroup // so that their requests share flights
	for _, ghost := range list {
		together.Go(func() {
			if ghost.doubtful = true; ghost.settle(ctx) == nil {
				_, _ = ghost.remove(ctx, nil)
			}
		})
	}
	together.Wait()
}
