package zklock

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/zk"
)

// change is one update of a value, through collisions and lost replies.
type change struct {
	*Value
	next func(Snapshot) ([]byte, error)

	base     zk.Result // the node that data was worked out from
	data     []byte
	doubtful bool // a write of data over base was not answered
}

func (v *Value) update(ctx context.Context, next func(Snapshot) ([]byte, error)) error {
	select {
	case v.writing <- struct{}{}:
		defer func() { <-v.writing }()
	case <-ctx.Done():
		return v.explain(ctx.Err())
	}
	c := &change{Value: v, next: next}
	for backoff := time.Millisecond; ; backoff = min(2*backoff, 32*time.Millisecond) {
		err := v.attempt(ctx, c.try)
		switch {
		case c.doubtful:
			return errors.Join(ErrOutcomeUnknown, err)
		case !collided(err):
			return err
		}
		if err := pause(ctx, rand.N(backoff)); err != nil {
			return v.explain(err)
		}
	}
}

// try leaves c.doubtful set unless it knows whether the change was made.
//
// An unanswered write is sent again with the same version, so at most one of the two takes effect.
// If the second is refused, the next version shows whose it was, unless its data is the same as ours.
func (c *change) try(ctx context.Context, client *zk.Session) error {
	if err := client.Ready(ctx); err != nil {
		return err
	}
	resending := c.doubtful
	if !resending {
		if err := c.prepare(ctx, client); err != nil {
			return err
		}
	}
	c.doubtful = true
	err := c.write(ctx, client)
	switch refusal := zk.Code(0); {
	case err == nil:
		c.doubtful = false
	case !resending:
		c.doubtful = !errors.As(err, &refusal) || errors.Is(err, zk.ErrExpired) || errors.Is(err, zk.ErrConnection)
	case collided(err):
		now, readErr := readOne(ctx, client.Read, zk.Get(c.path))
		if readErr != nil {
			return readErr
		}
		c.doubtful = now.Err != nil || now.Stat.Version != c.nextVersion() || bytes.Equal(now.Data, c.data)
	}
	if errors.Is(err, zk.ErrNotEmpty) {
		return fmt.Errorf("%w: the path has other nodes below it", holdfast.ErrMismatch)
	}
	return err
}

func (c *change) prepare(ctx context.Context, client *zk.Session) (err error) {
	for synced := false; ; synced = true {
		if c.base, err = readOne(ctx, client.Read, zk.Get(c.path)); err != nil {
			return err
		}
		if c.base.Stat.Owner != 0 {
			return fmt.Errorf("%w: the path is an ephemeral node", holdfast.ErrMismatch)
		}
		c.data, err = c.next(snapshotOf(c.base))
		if len(c.data) > MaxValueSize {
			return fmt.Errorf("%w: the value has %d bytes, and the limit is %d", holdfast.ErrInvalid, len(c.data), MaxValueSize)
		}
		if err == nil || synced {
			return err
		}
		// The server checks a write against the latest version, but a refusal could rest on a stale read.
		if err := client.Sync(ctx); err != nil {
			return err
		}
	}
}

func (c *change) write(ctx context.Context, client *zk.Session) (err error) {
	switch {
	case c.base.Err != nil:
		_, err = c.create(ctx, client, c.data)
		if err == nil && len(c.data) == 0 {
			return zk.ErrNodeExists // it still looks blank, so go on to the next case
		}
	case blank(c.base):
		// The node is made again so that it is surely persistent, and set so that its version moves.
		create := zk.Create(c.path, nil, zk.Persistent, c.client.sessions.acl)
		_, err = client.Multi(ctx, zk.Delete(c.path, 0), create, zk.Set(c.path, c.data, 0))
	default:
		_, err = client.Do(ctx, zk.Set(c.path, c.data, c.base.Stat.Version))
	}
	return err
}

func (c *change) nextVersion() int32 {
	if c.base.Err != nil {
		return 0
	}
	return c.base.Stat.Version + 1
}

// collided reports whether a write failed because another came first.
func collided(err error) bool {
	return errors.Is(err, zk.ErrBadVersion) || errors.Is(err, zk.ErrNodeExists) || errors.Is(err, zk.ErrNoNode)
}
