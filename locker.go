package holdfast

import (
	"cmp"
	"context"
	"errors"
	"log/slog"
	"os"
	"sync"
	"time"

	"github.com/holdfast-go/holdfast/driver"
)

// Options are the settings that all back ends have. Nil and the zero value are the defaults.
type Options struct {
	// Logger hears of outages, expired sessions and lost locks. By default nothing is logged.
	Logger *slog.Logger
	// OnEvent is the hook for metrics. It is called from many goroutines at once, and must neither
	// block nor call the Locker.
	OnEvent func(Event)
}

// Locker grants the locks of one back end. It is safe for concurrent use, and is fastest when a
// whole process shares one.
type Locker struct {
	driver  driver.Driver
	log     *slog.Logger
	onEvent func(Event)
	host    string
	pid     int

	ctx        context.Context // ends on Close
	cancel     context.CancelFunc
	closing    context.Context // ends a little later, and with it the attempts to close sessions
	giveUp     context.CancelFunc
	goroutines sync.WaitGroup
	timers     sync.Pool // not shared between Lockers, since a timer belongs to one synctest bubble
	close      func() error

	// mu guards the fields below, and the state of every session, line, turn, grant and lease.
	mu       sync.Mutex
	current  *session // takes new entries; nil while another is being opened
	sessions map[*session]struct{}
	timeout  time.Duration // of the latest session
	trouble  error         // why the back end is out of reach; nil when it is not
	changed  chan struct{} // closed and replaced when current or trouble changes
	lines    map[*line]struct{}
	byName   map[string]*line // the lines that new callers may join
	grants   int              // not yet released, whether live or lost
	drained  chan struct{}    // made when calls are first refused; closed when nothing is left
}

// closeTime bounds how long Close tries to reach the back end.
const closeTime = 2 * time.Second

// Open returns a Locker on the driver, which it now owns. Only the author of a back end calls it:
// everybody else calls that back end's Open. ctx bounds the first connection only.
func Open(ctx context.Context, d driver.Driver, opts *Options) (*Locker, error) {
	first, err := d.Connect(ctx)
	if err != nil {
		return nil, errors.Join(err, d.Close())
	}
	opts = cmp.Or(opts, &Options{})
	l := &Locker{
		driver:   d,
		log:      cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)),
		onEvent:  opts.OnEvent,
		pid:      os.Getpid(),
		sessions: map[*session]struct{}{},
		changed:  make(chan struct{}),
		lines:    map[*line]struct{}{},
		byName:   map[string]*line{},
	}
	l.host, _ = os.Hostname() // only for listings, where it may be blank
	l.ctx, l.cancel = context.WithCancel(context.Background())
	l.closing, l.giveUp = context.WithCancel(context.Background())
	l.close = sync.OnceValue(l.closeNow)
	l.mu.Lock()
	defer l.mu.Unlock()
	l.adopt(first)
	return l, nil
}

// SessionTimeout returns the session time that the back end granted: how long the locks of a dead
// holder stay taken.
func (l *Locker) SessionTimeout() time.Duration {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.timeout
}

// Close ends live leases now, as lost, refuses waiters with [ErrClosed], and frees every lock. If
// the back end is out of reach it gives up after two seconds, and the locks go when the session
// runs out. It may be called again.
func (l *Locker) Close() error { return l.close() }

func (l *Locker) closeNow() error {
	l.mu.Lock()
	l.refuseCalls()
	l.cancel()
	for s := range l.sessions {
		s.end()
		s.close()
	}
	l.mu.Unlock()

	defer l.giveUp()
	defer time.AfterFunc(closeTime, l.giveUp).Stop()
	l.goroutines.Wait()
	return l.driver.Close()
}

// Shutdown refuses waiters and new calls with [ErrClosed], lets holders finish, and closes the
// Locker. If ctx ends first it closes the Locker all the same, and returns ctx's error.
func (l *Locker) Shutdown(ctx context.Context) error {
	l.mu.Lock()
	l.refuseCalls()
	drained := l.drained
	l.mu.Unlock()

	select {
	case <-drained:
	case <-l.ctx.Done():
	case <-ctx.Done():
		if !isClosed(drained) {
			return errors.Join(ctx.Err(), l.Close())
		}
	}
	return l.Close()
}

// refuseCalls needs l.mu.
func (l *Locker) refuseCalls() {
	if l.drained != nil {
		return
	}
	l.drained = make(chan struct{})
	for ln := range l.lines {
		ln.refuseAll(ErrClosed)
	}
	l.noteIfDrained()
}

// noteIfDrained needs l.mu.
func (l *Locker) noteIfDrained() {
	if l.drained != nil && l.grants == 0 && !isClosed(l.drained) {
		close(l.drained)
	}
}
