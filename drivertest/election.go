package drivertest

import (
	"context"
	"fmt"
	"sync/atomic"

	"github.com/holdfast-go/holdfast"
)

var electionScenarios = []scenario{
	{"ObserversFollowTheLeader", 0, func(e *env) {
		election := e.observer.Election(e.name)
		_, err := election.Leader(e.ctx)
		e.is(err, holdfast.ErrNotHeld)

		ctx, stop := context.WithCancel(e.ctx)
		var seen atomic.Pointer[holdfast.Entry]
		ended := make(chan error, 1)
		go func() {
			for leader, err := range election.Observe(ctx) {
				if seen.Store(&leader); err != nil {
					ended <- err
				}
			}
		}()
		awaitLeader := func(id string) {
			e.Helper()
			e.eventually(func() error {
				if leader := seen.Load(); leader == nil || leader.Label != id || leader.Held != (id != "") {
					return fmt.Errorf("the observer sees %+v, want %q", leader, id)
				}
				return nil
			})
		}

		awaitLeader("")
		first, err := e.open().Election(e.name).Campaign(e.ctx, "first")
		e.ok(err)
		awaitLeader("first")
		second := e.queue(e.open(), holdfast.Strict(), holdfast.Label("second"))
		if leader, err := election.Leader(e.ctx); err != nil || leader.Label != "first" || leader.Token != first.Token() {
			e.Errorf("the leader is %+v, with error %v", leader, err)
		}
		e.ok(first.Resign(e.ctx))
		awaitLeader("second")
		e.release(e.granted(second))
		awaitLeader("")
		stop()
		e.is(<-ended, context.Canceled)
	}},
	{"ADeposedLeaderCampaignsAgain", 0, func(e *env) {
		election, terms := e.open().Election(e.name), 0
		e.ok(election.Run(e.ctx, "only", func(ctx context.Context, lease *holdfast.Lease) error {
			switch terms++; terms {
			case 1:
				e.ok(e.observer.Break(e.ctx, e.name, lease.Token()))
			case 2:
				e.ok(e.observer.Revoke(e.ctx, e.name, lease.Token()))
			default:
				return nil
			}
			e.await(ctx.Done(), "being deposed")
			return ctx.Err()
		}))
		if terms != 3 {
			e.Errorf("led %d times, want 3", terms)
		}
	}},
}
