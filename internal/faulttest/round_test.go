//go:build unix

package faulttest

import (
	"cmp"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast/internal/servers"
)

// fault breaks something, calls last, which returns when the fault should end, and mends it.
type fault struct {
	kind   string
	inject func(last func()) error
}

// lane is the faults of one target. They come one at a time.
type lane struct {
	target string
	faults []fault
	// work counts what the target has done. A fault waits for more, since it would prove little
	// against a target that had not recovered from the last one.
	work func() int64
}

// enoughWork is how many grants or answers show that a node is at work.
const enoughWork = 20

// event is a line of the history that a failure saves.
type event struct {
	at   time.Duration
	text string
}

// round is one seeded run, from the start of its servers to the check of its history.
type round struct {
	*testing.T
	dice
	serverSession time.Duration // of the stock servers

	mu       sync.Mutex
	injected map[string]int // by kind
	events   []event
	logs     map[string]*servers.Process
}

func newRound(t *testing.T, seed uint64) *round {
	r := &round{T: t, dice: newDice(seed), serverSession: session,
		injected: map[string]int{}, logs: map[string]*servers.Process{}}
	t.Logf("seed %d", seed)
	return r
}

func (r *round) note(at time.Duration, format string, args ...any) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event{at, fmt.Sprintf(format, args...)})
}

// nemesis injects every fault of the back ends' lanes once, and meanwhile the faults of the nodes'
// lanes over and over, for at least the given time. It leaves everything mended.
func (r *round) nemesis(least time.Duration, backEnds, nodes []lane) {
	var once, repeating sync.WaitGroup
	done := make(chan struct{})
	for _, l := range nodes {
		if err := eventually(func() error {
			if l.work() < enoughWork {
				return errors.New("it does no work even without faults")
			}
			return nil
		}); err != nil {
			r.Errorf("%s: %v", l.target, err)
			return
		}
	}
	once.Go(func() { time.Sleep(least) })
	for _, l := range backEnds {
		d := r.fork()
		l.work = func() (sum int64) {
			for _, node := range nodes {
				sum += node.work()
			}
			return sum / int64(len(nodes))
		}
		once.Go(func() { r.deal(l, d, nil) })
	}
	for _, l := range nodes {
		d := r.fork()
		repeating.Go(func() {
			for r.deal(l, d, done) {
			}
		})
	}
	once.Wait()
	close(done)
	repeating.Wait()
}

// deal injects a lane's faults in a random order, and reports whether it got through them all.
func (r *round) deal(l lane, d dice, done <-chan struct{}) bool {
	for _, i := range d.Perm(len(l.faults)) {
		if !awaitWork(l, d.between(0, session/2), done) {
			return false
		}
		length := d.between(session*6/5, session*9/5)
		if done != nil && d.oneIn(2) { // or the nodes would seldom be working when a fault came
			length = d.between(session/20, session)
		}
		if !r.inject(l.target, l.faults[i], length) {
			return false
		}
	}
	return true
}

// awaitWork waits for the target to be at work, within limits, and reports false if done comes first.
func awaitWork(l lane, least time.Duration, done <-chan struct{}) bool {
	for start, before := time.Now(), l.work(); ; {
		select {
		case <-done:
			return false
		case <-time.After(50 * time.Millisecond):
		}
		if calm := time.Since(start); calm > least && l.work() >= before+enoughWork || calm > 3*session {
			return true
		}
	}
}

func (r *round) inject(target string, f fault, length time.Duration) bool {
	r.note(now(), "FAULT %s: %s", target, f.kind)
	if err := f.inject(func() { time.Sleep(length) }); err != nil {
		r.Errorf("%s: %s: %v", target, f.kind, err)
		return false
	}
	r.note(now(), "MENDED %s: %s", target, f.kind)
	r.mu.Lock()
	defer r.mu.Unlock()
	r.injected[f.kind]++
	return true
}

func (r *round) faultCount() (n int) {
	for _, count := range r.injected {
		n += count
	}
	return n
}

// judge fails the test on a violation. For any failure it prints the faults, and saves the whole
// history with the nodes' logs.
func (r *round) judge(violations error) {
	r.Helper()
	if violations != nil {
		r.Errorf("%.6000s", violations)
	}
	if !r.Failed() {
		return
	}
	slices.SortStableFunc(r.events, func(a, b event) int { return cmp.Compare(a.at, b.at) })
	var history, faults strings.Builder
	for _, e := range r.events {
		fmt.Fprintln(&history, e.at, e.text)
		if strings.HasPrefix(e.text, "FAULT") || strings.HasPrefix(e.text, "MENDED") {
			fmt.Fprintln(&faults, e.at, e.text)
		}
	}
	dir, err := os.MkdirTemp("", "holdfast-history-")
	must(r.T, err)
	must(r.T, os.WriteFile(filepath.Join(dir, "history.txt"), []byte(history.String()), 0o600))
	for name, process := range r.logs {
		log, err := os.ReadFile(process.LogFile())
		must(r.T, errors.Join(err, os.WriteFile(filepath.Join(dir, name+".log"), log, 0o600)))
	}
	r.Logf("the faults were:\n%sthe whole history and the logs are in %s", &faults, dir)
}
