package locks

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/holdfast-go/holdfast/bench/trial"
)

// Shape is the size of a workload.
type Shape struct {
	// Each client has a connection or a pool of its own, as a process would, and that many workers.
	Clients, Workers int
	// Names is how many locks the workers choose from at random. With 0, each name is used once.
	Names int
	// Work is how long a holder sleeps.
	Work time.Duration

	// limit, unless zero, is a semaphore's. With readers, four holds in five are shared.
	limit   int
	readers bool
}

func (s Shape) String() string {
	text := fmt.Sprintf("%d × %d, ", s.Clients, s.Workers)
	switch s.Names {
	case 0:
		text += "each name once"
	case 1:
		text += "one name"
	default:
		text += fmt.Sprint(s.Names, " names")
	}
	if s.Work > 0 {
		text += fmt.Sprint(", ", s.Work, " of work")
	}
	return text
}

// A lockFunc waits for a lock. It belongs to one worker.
type lockFunc func(ctx context.Context, name string, shared bool) (unlock func() error, err error)

// A client makes the lockFunc of each of its workers.
type client func(context.Context) (lockFunc, error)

// A dialer connects a client to the server at a URL.
type dialer func(ctx context.Context, url string, cleanup *trial.Cleanup) (client, error)

// sharedBy is a client whose workers need nothing of their own.
func sharedBy(lock lockFunc) client {
	return func(context.Context) (lockFunc, error) { return lock, nil }
}

var errOverlap = errors.New("wrong result: more holders at once than the lock allows")

// namesUsed numbers the names that are used once, across contenders and runs.
var namesUsed atomic.Int64

// load is a shape's names, and who is inside each.
type load struct {
	Shape
	parent string
	names  []string
	inside []atomic.Int32
}

func newLoad(parent string, shape Shape) *load {
	l := &load{Shape: shape, parent: parent + "/", inside: make([]atomic.Int32, shape.Names)}
	for _, child := range children(shape) {
		l.names = append(l.names, l.parent+child)
	}
	return l
}

func children(shape Shape) []string {
	names := make([]string, shape.Names)
	for i := range names {
		names[i] = strconv.Itoa(i)
	}
	return names
}

// open connects the clients, spread over the URLs.
func (l *load) open(ctx context.Context, dial dialer, urls []string, cleanup *trial.Cleanup) (trial.Run, error) {
	var steps []trial.Step
	for i := range l.Clients {
		newWorker, err := dial(ctx, urls[i%len(urls)], cleanup)
		if err != nil {
			return nil, err
		}
		for range l.Workers {
			lock, err := newWorker(ctx)
			if err != nil {
				return nil, err
			}
			steps = append(steps, func(ctx context.Context) error { return l.cycle(ctx, lock) })
		}
		// Some clients connect only on their first call.
		if err := steps[len(steps)-1](ctx); err != nil {
			return nil, err
		}
	}
	return func(ctx context.Context, plan trial.Plan) (trial.Sample, error) { return trial.Drive(ctx, plan, steps) }, nil
}

// cycle takes a lock, works, and lets go.
func (l *load) cycle(ctx context.Context, lock lockFunc) error {
	name, inside := l.choose()
	shared := l.readers && rand.N(5) > 0
	unlock, err := lock(ctx, name, shared)
	if err != nil {
		return err
	}
	weight, room := l.weigh(shared)
	if inside.Add(weight) > room {
		err = errOverlap
	}
	if l.Work > 0 {
		time.Sleep(l.Work)
	} else if rand.N(16) == 0 {
		runtime.Gosched() // or the hold is too short for an intruder to be seen
	}
	inside.Add(-weight)
	return errors.Join(err, unlock())
}

func (l *load) choose() (name string, inside *atomic.Int32) {
	if l.Names == 0 {
		return l.parent + "once-" + strconv.FormatInt(namesUsed.Add(1), 10), new(atomic.Int32)
	}
	i := rand.N(l.Names)
	return l.names[i], &l.inside[i]
}

// weigh returns how much room a holder takes, and how much there is.
func (l *load) weigh(shared bool) (weight, room int32) {
	const whole = 1 << 16
	switch {
	case l.limit > 0:
		return 1, int32(l.limit)
	case shared:
		return 1, whole
	}
	return whole, whole
}
