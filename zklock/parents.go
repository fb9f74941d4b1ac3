package zklock

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/zklock/internal/zk"
)

// freshStreak is how many directories in a row must be new before the next are taken to be new too.
const freshStreak = 64

// parentGuess is what recent batches suggest of whether directories exist.
type parentGuess struct {
	look    bool // the last batch met a missing parent, so the next looks before it writes
	streak  int  // directories in a row that were missing below an existing one
	guessed bool // this batch took its directories to be missing without looking
}

// missing returns which of the requests' directories and their ancestors seem not to exist. It
// looks only while that is hard to guess: a read is cheaper than a write that fails.
func (g *parentGuess) missing(client *zk.Session, requests []*request) map[string]bool {
	g.guessed = g.look && g.streak >= freshStreak
	if !g.look {
		return nil
	}
	missing := map[string]bool{}
	if g.guessed {
		for _, r := range requests {
			if r.dir != "" && len(r.deletes) == 0 {
				missing[r.dir] = true
			}
		}
		return missing
	}
	var paths []string
	for _, r := range requests {
		for dir := r.dir; dir != "" && !missing[dir]; dir, _ = splitPath(dir) {
			missing[dir], paths = true, append(paths, dir)
		}
	}
	if len(paths) == 0 {
		return nil
	}
	calls := zk.Split(gets(paths))
	client.Send(calls...)
	results, err := zk.Gather(context.Background(), calls)
	if err != nil {
		return nil // the writes will report it
	}
	for i, result := range results {
		if !errors.Is(result.Err, zk.ErrNoNode) {
			delete(missing, paths[i])
		}
	}
	g.look = len(missing) > 0
	g.countStreak(requests, missing)
	return missing
}

func (g *parentGuess) countStreak(requests []*request, missing map[string]bool) {
	for _, r := range requests {
		if r.dir == "" {
			continue
		}
		g.streak++
		if above, _ := splitPath(r.dir); !missing[r.dir] || missing[above] {
			g.streak = 0
			return
		}
	}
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
	if e.persistent || len(path) <= len(e.root) {
		return zk.Persistent
	}
	return zk.Container
}

// surplus returns those of the new parents that their maker should remove itself. The server reaps
// empty containers, and one that lingers saves work if its name comes again. But it reaps only
// 10,000 a minute, so names that are each used once would pile up. And among rare names, a few
// that linger make every batch look for its parents first.
func (e *ensemble) surplus(parents []string, rare bool) []string {
	first := slices.IndexFunc(parents, func(path string) bool { return e.parentMode(path) == zk.Container })
	if first < 0 || !rare && e.containerLimit.AllowN(time.Now(), len(parents)-first) {
		return nil
	}
	return parents[first:]
}

// removeParents removes them if they are empty, and does not wait. The server reaps any that it
// misses. It needs s.mu, and a flush afterwards.
func (s *session) removeParents(parents []string) {
	for _, path := range slices.Backward(parents) {
		s.prepared = append(s.prepared, &request{deletes: []zk.Op{zk.Delete(path, 0)}})
	}
}

// One client leaves the server at most this many containers at once, and then a tenth of what it reaps.
const (
	containerBurst = 10_000
	containerRate  = 1000.0 / 60 // a second
)
