package zklock

import (
	"context"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/internal/zk"
)

const (
	// A session is crowded while a flight lists this many directories. Lookouts go on down to half of that.
	crowd = 4
	// lookoutInterval is how long lookouts wait for a flight that is leaving anyway.
	lookoutInterval = 2 * time.Millisecond
	// lookoutTime is how long a waiter may look out. After that it sets a watch, and is idle.
	lookoutTime = 100 * time.Millisecond
	// Lookouts are kept few, and to short queues, so that they never fill a flight.
	maxLookouts     = maxFlight / 2
	maxLookoutQueue = 32
)

// lookout waits for a node to go by having its directory listed with every flight. Where a session
// wants many locks at once, that is far cheaper than watches, each of which costs packets of its own.
type lookout struct {
	blocker string // the node's name
	until   time.Time
}

// lookOut returns when the blocker has gone, or is better watched. It leaves a listing for assess.
func (q *queue) lookOut(ctx context.Context, until time.Time) (err error) {
	_, name := splitPath(q.blocker)
	q.listings, err = q.session.read(ctx, &job{list: []string{q.path}, lookout: &lookout{name, until}})
	return err
}

// stillLooking divides a flight's listers into the lookouts that go again, and the rest.
func stillLooking(listers []*job, index map[string]int, results []zk.Result) (again, done []*job) {
	now := time.Now()
	done = slices.DeleteFunc(listers, func(j *job) bool {
		if j.lookout == nil || len(results) < crowd/2 || len(again) == maxLookouts || now.After(j.lookout.until) {
			return false
		}
		children := results[index[j.list[0]]].Children
		if len(children) > maxLookoutQueue || !slices.Contains(children, j.lookout.blocker) {
			return false
		}
		again = append(again, j)
		return true
	})
	return again, done
}
