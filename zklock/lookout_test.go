package zklock

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// crowdBehindStrangers returns a crowd of entries, each behind another program's node in a queue of its own.
func (s *lossy) crowdBehindStrangers() (entries []*entry, blockers []string) {
	for i := range crowd {
		name := fmt.Sprint("dir/", i)
		blockers = append(blockers, s.create("/"+name+"/_c_stranger-lock-", "", zk.EphemeralSequential))
		e := s.session.NewEntry(driver.Request{Name: name, Claim: exclusive}).(*entry)
		s.join(e, false, 2*(i+1))
		entries = append(entries, e)
	}
	return entries, blockers
}

func TestALookoutEndsWhenItsOwnBlockerGoes(t *testing.T) {
	t.Parallel()
	s := newLossy(t, "curator")
	entries, blockers := s.crowdBehindStrangers()
	var jobs []*job
	for i, e := range entries {
		_, name := splitPath(blockers[i])
		jobs = append(jobs, &job{list: []string{e.path}, lookout: &lookout{name, time.Now().Add(time.Hour)}, done: make(chan struct{})})
	}
	b := &batcher{ensemble: entries[0].session.ensemble, zk: s.zk}
	if again := b.fly(jobs); len(again) != len(jobs) || !b.crowded.Load() {
		t.Fatalf("%d of %d lookouts went on", len(again), len(jobs))
	}
	s.do(zk.Delete(blockers[0], zk.AnyVersion))
	jobs[1].lookout.until = time.Now()
	if again := b.fly(jobs); len(again) != len(jobs)-2 || len(jobs[0].listings[0].nodes) != 1 || len(jobs[1].listings[0].nodes) != 2 {
		t.Fatalf("%d lookouts went on; the first two saw %+v and %+v", len(again), jobs[0].listings, jobs[1].listings)
	}
	if again := b.fly(jobs[2:3]); len(again) != 0 {
		t.Error("a lookout went on with no company")
	}
}

func TestACrowdOfWaitersComesToRestOnWatches(t *testing.T) {
	t.Parallel()
	s := newLossy(t, "curator")
	entries, blockers := s.crowdBehindStrangers()
	entries[0].session.batcher.crowded.Store(true)
	ctx, cancel := context.WithTimeout(t.Context(), 30*time.Second)
	defer cancel()
	waits := make([]chan error, len(entries))
	for i, e := range entries {
		waits[i] = make(chan error, 1)
		go func() { waits[i] <- e.Wait(ctx) }()
	}
	for i, blocker := range blockers {
		s.eventually("the waiter watches", func() bool { return strings.Contains(strings.Join(s.nodes(), " "), "wchp "+blocker) })
		if len(waits[i]) > 0 {
			t.Fatalf("the wait ended behind its blocker, with %v", <-waits[i])
		}
	}
	for i, blocker := range blockers {
		s.do(zk.Delete(blocker, zk.AnyVersion))
		s.must(<-waits[i])
	}
}
