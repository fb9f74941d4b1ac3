package zklock

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/driver"
	"github.com/holdfast-go/holdfast/internal/zk"
)

const maxMembers = 10_000

// DoubleBarrier lets a number of members start a piece of work together, and finish it together,
// like Curator's DistributedDoubleBarrier. It can be used for round after round.
type DoubleBarrier struct {
	place
	members int
}

// DoubleBarrier returns the double barrier of the given name, which opens for that many members, up
// to 10,000. It sends nothing.
func (c *Client) DoubleBarrier(name string, members int) *DoubleBarrier {
	b := &DoubleBarrier{c.place(name), members}
	if members < 1 || members > maxMembers {
		b.invalid = fmt.Errorf("%w: %d members is not between 1 and %d", holdfast.ErrInvalid, members, maxMembers)
	}
	return b
}

// Enter waits until enough members have entered. One who comes later joins the round at once.
// After an error the caller does not count as a member.
func (b *DoubleBarrier) Enter(ctx context.Context) (*Member, error) {
	if b.invalid != nil {
		return nil, b.invalid
	}
	lease, err := b.client.locker.Acquire(ctx, b.name, holdfast.Limit(b.members))
	if err != nil {
		return nil, err
	}
	return &Member{place: b.place, lease: lease}, nil
}

// Member is a place in a round of a [DoubleBarrier].
type Member struct {
	place
	lease   *holdfast.Lease
	leaving sync.Mutex
	round   round
}

// Context ends when the member leaves or is lost, like that of a [holdfast.Lease]. A running member
// hears of a loss before the others stop waiting for it.
func (m *Member) Context() context.Context { return m.lease.Context() }

// Leave waits until all who opened the round have left or died. If ctx ends first, the caller has
// left all the same. It returns [holdfast.ErrLost] if the others may not have waited for the caller.
func (m *Member) Leave(ctx context.Context) error {
	m.leaving.Lock()
	defer m.leaving.Unlock()
	err := m.persist(ctx, func(ctx context.Context, client *zk.Session) error {
		return watchUntil(ctx, client, func(read reader) (bool, error) { return m.awaitOthers(ctx, client, read) })
	})
	return errors.Join(err, m.lease.Release(ctx))
}

// awaitOthers follows Curator's protocol, whose members count on it: the one whose name sorts
// first keeps its node until the others' have gone, and they wait for that one.
func (m *Member) awaitOthers(ctx context.Context, client *zk.Session, read reader) (done bool, err error) {
	term := int64(m.lease.Token()) / driver.GrantsPerTerm
	for {
		opened := m.round.opened
		if err := m.round.read(ctx, client, m.path); err != nil || opened != 0 && m.round.opened != opened {
			return true, err
		}
		own := slices.IndexFunc(m.round.members, func(name string) bool { return m.round.joined[name] == term })
		others := slices.DeleteFunc(m.round.founders(), func(name string) bool { return own >= 0 && name == m.round.members[own] })
		if own != 0 || len(others) == 0 {
			_ = m.lease.Release(ctx) // Leave reports the outcome
		}
		if len(others) == 0 {
			return true, m.round.close(ctx, client, m.path)
		}
		awaited := others[0]
		if own == 0 {
			awaited = others[len(others)-1]
		}
		if node, err := readOne(ctx, read, zk.Get(m.path+"/"+awaited)); err != nil || node.Err == nil {
			return false, err
		}
	}
}
