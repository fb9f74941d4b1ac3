package zklock

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/await"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// retryPause separates the attempts of a call while ZooKeeper is out of reach.
const retryPause = 20 * time.Millisecond

// place is the path of one recipe.
type place struct {
	client     *Client
	name, path string
	invalid    error // of the name, which every call then returns
}

func (c *Client) place(name string) place {
	clean, err := holdfast.CleanName(name)
	return place{client: c, name: clean, path: c.sessions.path(clean), invalid: err}
}

// step is work that is safe to start again after a broken connection, even on a new session.
type step func(context.Context, *zk.Session) error

// persist repeats the step until it gets through, ctx ends or the client closes.
func (p place) persist(ctx context.Context, do step) error {
	if p.invalid != nil {
		return p.invalid
	}
	for {
		err := do(ctx, p.client.sessions.latest.Load().zk)
		if !errors.Is(err, zk.ErrConnection) && !errors.Is(err, zk.ErrExpired) {
			return p.explain(err)
		}
		// This is also how the Locker learns of an expiry without waiting for its next heartbeat.
		if err := p.client.locker.Ping(ctx); err != nil && !errors.Is(err, driver.ErrUnavailable) && !errors.Is(err, driver.ErrExpired) {
			return p.explain(err)
		}
		if err := await.Sleep(ctx, retryPause); err != nil {
			return p.explain(err)
		}
	}
}

// attempt is persist for one session time.
func (p place) attempt(ctx context.Context, do step) error {
	limit := p.client.locker.SessionTimeout()
	bounded, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	err := p.persist(bounded, do)
	if errors.Is(err, context.DeadlineExceeded) && ctx.Err() == nil {
		cause := cmp.Or(p.client.sessions.latest.Load().zk.Outage(), zk.ErrConnection)
		return p.explain(fmt.Errorf("no answer in %s: %w", limit, cause))
	}
	return err
}

func (p place) explain(err error) error {
	if err == nil {
		return nil
	}
	return fmt.Errorf("%q: %w", p.name, translate(err))
}

// create sends writes that begin by creating the place's node, and makes any missing parents.
func (p place) create(ctx context.Context, client *zk.Session, writes ...zk.Op) (zk.Stat, error) {
	e := p.client.sessions.ensemble
	for {
		if stat, err := lastStat(client.Multi(ctx, writes...)); !errors.Is(err, zk.ErrNoNode) {
			return stat, err
		}
		for i := 1; i < len(p.path); i++ {
			if parent := p.path[:i]; p.path[i] == '/' {
				_, err := client.Do(ctx, zk.Create(parent, nil, e.parentMode(parent), e.acl))
				if errors.Is(err, zk.ErrNoAuth) { // which the server says even of a node that exists
					if _, absent := client.Do(ctx, zk.Exists(parent)); absent == nil {
						continue
					}
				}
				if err != nil && !errors.Is(err, zk.ErrNodeExists) && !errors.Is(err, zk.ErrNoNode) {
					return zk.Stat{}, err
				}
			}
		}
	}
}

func lastStat(results []zk.Result, err error) (zk.Stat, error) {
	if err != nil {
		return zk.Stat{}, err
	}
	return results[len(results)-1].Stat, nil
}
