package zklock

import (
	"context"
	"errors"
	"slices"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast/internal/zk"
)

// missingParents returns which of the jobs' directories and their ancestors do not exist. It looks
// only while parents have been missing lately: a read is cheaper than a write that fails.
func (b *batcher) missingParents(jobs []*job) map[string]bool {
	if !b.probe {
		return nil
	}
	var paths []string
	missing := map[string]bool{}
	for _, j := range jobs {
		for dir := j.dir; dir != "" && !missing[dir]; dir, _ = splitPath(dir) {
			missing[dir], paths = true, append(paths, dir)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	calls := zk.Split(gets(paths))
	b.zk.Send(calls...)
	results, err := zk.Gather(context.Background(), calls)
	if err != nil {
		return nil // the writes will report it
	}
	for i, result := range results {
		if !errors.Is(result.Err, zk.ErrNoNode) {
			delete(missing, paths[i])
		}
	}
	b.probe = len(missing) > 0
	return missing
}

// takeParents returns, from the top down, the missing nodes that lead to dir. They count as made.
func takeParents(dir string, missing map[string]bool) (parents []string) {
	for ; missing[dir]; dir, _ = splitPath(dir) {
		delete(missing, dir)
		parents = append(parents, dir)
	}
	slices.Reverse(parents)
	return parents
}

// parentMode keeps the chroot, which other clients cannot do without.
func (e *ensemble) parentMode(path string) zk.Mode {
	if e.layout.persistent || len(path) <= len(e.root) {
		return zk.Persistent
	}
	return zk.Container
}

// surplus returns those of the new parents that their maker should remove itself. The server reaps
// empty containers, and one that lingers saves work if its name comes again. But it reaps only
// 10,000 a minute, so names that are each used once would pile up.
func (e *ensemble) surplus(parents []string) []string {
	first := slices.IndexFunc(parents, func(path string) bool { return e.parentMode(path) == zk.Container })
	if first < 0 || e.litter.take(len(parents)-first) {
		return nil
	}
	return parents[first:]
}

// sweep removes parents if they are empty, and does not wait. The server reaps any that it misses.
func (b *batcher) sweep(parents []string) {
	for _, path := range slices.Backward(parents) {
		b.submit(&job{deletes: []zk.Op{zk.Delete(path, 0)}})
	}
}

// One client leaves the server at most this many containers at once, and then a tenth of what it reaps.
const (
	litterBurst    = 10_000
	litterInterval = time.Minute / 1000
)

// allowance is a token bucket.
type allowance struct {
	mu   sync.Mutex
	full time.Time // when it will be full again
}

func (a *allowance) take(n int) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	debt := max(time.Until(a.full), 0) + time.Duration(n)*litterInterval
	if debt > litterBurst*litterInterval {
		return false
	}
	a.full = time.Now().Add(debt)
	return true
}
