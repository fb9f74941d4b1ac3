package zklock

import (
	"context"
	"strings"
	"sync/atomic"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/driver"
)

// Client has the recipes that only ZooKeeper offers: barriers, counters and shared values, each
// stored as Curator stores it. It is safe for concurrent use.
//
// Names follow the rules of lock names. Each recipe needs its path to itself, with no lock or other
// recipe at or below it.
//
// Calls that wait for other programs go on through outages and expired sessions. The rest give up
// with [holdfast.ErrUnavailable] after one session time.
type Client struct {
	sessions *memberDriver
	// locker keeps the session alive and replaces it. Its only locks are places in double barriers.
	locker *holdfast.Locker
}

// Connect returns a Client. It takes the same URL and options as [Open], and ignores the layout.
func Connect(ctx context.Context, url string, opts *Options) (*Client, error) {
	if opts == nil {
		opts = &Options{}
	}
	e, err := parseURL(url, opts)
	if err != nil {
		return nil, err
	}
	e.layout, e.labelOnly = curatorLayout, false
	c := &Client{sessions: &memberDriver{ensemble: e}}
	if c.locker, err = holdfast.Open(ctx, c.sessions, &opts.Options); err != nil {
		return nil, err
	}
	return c, nil
}

// Close fails the calls under way with [holdfast.ErrClosed], and takes the client out of any double
// barrier. Barriers that it set, counters and values stay.
func (c *Client) Close() error { return c.locker.Close() }

// memberDriver makes sessions whose entries are members of double barriers.
type memberDriver struct {
	*ensemble
	latest atomic.Pointer[session]
}

func (d *memberDriver) Connect(ctx context.Context) (driver.Session, error) {
	opened, err := d.ensemble.Connect(ctx)
	if err != nil {
		return nil, err
	}
	d.latest.Store(opened.(*session))
	return memberSession{opened.(*session), d}, nil
}

// memberSession makes entries that hold once their double barrier has opened. So a member has the
// cleanup, the loss signal and the second try after an expiry that a lock has.
type memberSession struct {
	*session
	driver *memberDriver
}

// Renew keeps the driver's session a live one: the last to be opened may be the first to close.
func (s memberSession) Renew(ctx context.Context) error {
	err := s.session.Renew(ctx)
	if err == nil {
		s.driver.latest.Store(s.session)
	}
	return err
}

func (s memberSession) NewEntry(request driver.Request) driver.Entry {
	e := s.session.NewEntry(request).(*entry)
	e.recipe = &entrant{entry: e, name: strings.Trim(strings.TrimPrefix(e.stem(), "_c_"), "-")}
	return e
}
