package holdfast_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/memlock"
)

var ctx = context.Background()

func must[T any](value T, err error) T {
	if err != nil {
		log.Fatal(err)
	}
	return value
}

func ExampleLocker_Do() {
	locker := memlock.New(nil) // across machines: zklock.Open(ctx, "zk://h1,h2,h3", nil)
	defer locker.Close()

	err := locker.Do(ctx, "products/1001", func(ctx context.Context, lease *holdfast.Lease) error {
		// Pass ctx on, as it ends if the lock is lost, and give lease.Token() to your store.
		fmt.Println("holding", lease.Name())
		return ctx.Err()
	})
	fmt.Println(err)
	// Output:
	// holding products/1001
	// <nil>
}

func ExampleLocker_Acquire() {
	locker := memlock.New(nil)
	defer locker.Close()

	lease := must(locker.Acquire(ctx, "reports", holdfast.Label("nightly")))
	fmt.Println(lease.Err())
	fmt.Println(lease.Release(ctx), lease.Err())
	// Output:
	// <nil>
	// <nil> lock was released
}

func ExampleLocker_TryAcquire() {
	locker := memlock.New(nil)
	defer locker.Close()

	must(locker.TryAcquire(ctx, "migration"))
	_, err := locker.TryAcquire(ctx, "migration")
	fmt.Println(errors.Is(err, holdfast.ErrHeld))
	// Output: true
}

func ExampleLocker_AcquireAll() {
	locker := memlock.New(nil)
	defer locker.Close()

	accounts := must(locker.AcquireAll(ctx, []string{"accounts/9", "accounts/4"}))
	for _, lease := range accounts.Leases() {
		fmt.Println(lease.Name())
	}
	fmt.Println(accounts.Release(ctx))
	// Output:
	// accounts/4
	// accounts/9
	// <nil>
}

func ExampleShared() {
	locker := memlock.New(nil)
	defer locker.Close()

	must(locker.Acquire(ctx, "prices", holdfast.Shared()))
	must(locker.Acquire(ctx, "prices", holdfast.Shared()))
	_, err := locker.TryAcquire(ctx, "prices")
	fmt.Println(err)
	// Output: acquire "prices": lock is held
}

func ExampleLease_Downgrade() {
	locker := memlock.New(nil)
	defer locker.Close()

	writer := must(locker.Acquire(ctx, "prices"))
	fmt.Println(writer.Downgrade(ctx))
	_, err := locker.TryAcquire(ctx, "prices", holdfast.Shared())
	fmt.Println(err)
	// Output:
	// <nil>
	// <nil>
}

func ExampleLimit() {
	locker := memlock.New(nil)
	defer locker.Close()

	must(locker.Acquire(ctx, "exports", holdfast.Limit(3), holdfast.Permits(2)))
	must(locker.Acquire(ctx, "exports", holdfast.Limit(3)))
	_, err := locker.TryAcquire(ctx, "exports", holdfast.Limit(3))
	fmt.Println(err)
	// Output: acquire "exports": lock is held
}

func ExampleLease_Reenter() {
	locker := memlock.New(nil)
	defer locker.Close()

	outer := must(locker.Acquire(ctx, "ledger"))
	inner := must(outer.Reenter())
	fmt.Println(outer.Holds())
	fmt.Println(inner.Release(ctx), outer.Holds())
	// Output:
	// 2
	// <nil> 1
}

func ExampleLocker_List() {
	locker := memlock.New(nil)
	defer locker.Close()

	must(locker.Acquire(ctx, "jobs/backup", holdfast.Label("nightly")))
	for _, entry := range must(locker.List(ctx, "jobs/")) {
		fmt.Println(entry.Name, entry.Mode, entry.Label, entry.Held)
	}
	// Output: jobs/backup exclusive nightly true
}

func ExampleLocker_Revoke() {
	locker := memlock.New(nil)
	defer locker.Close()

	lease := must(locker.Acquire(ctx, "reindex"))
	fmt.Println(locker.Revoke(ctx, "reindex", lease.Token()))
	<-lease.Revoked() // asked to stop, but still the holder
	fmt.Println(lease.Release(ctx))
	// Output:
	// <nil>
	// <nil>
}

func ExampleLocker_Break() {
	locker := memlock.New(nil)
	defer locker.Close()

	lease := must(locker.Acquire(ctx, "reindex"))
	fmt.Println(locker.Break(ctx, "reindex", lease.Token()))
	<-lease.Context().Done()
	fmt.Println(lease.Release(ctx))
	// Output:
	// <nil>
	// lock was lost
}

func ExampleElection_Run() {
	locker := memlock.New(nil)
	defer locker.Close()

	election := locker.Election("scheduler")
	err := election.Run(ctx, "node-1", func(ctx context.Context, _ *holdfast.Lease) error {
		// Lead until ctx ends. After a loss, Run campaigns again and calls this anew.
		fmt.Println(must(election.Leader(ctx)).Label, "leads")
		return nil
	})
	fmt.Println(err)
	// Output:
	// node-1 leads
	// <nil>
}

func ExampleElection_Observe() {
	locker := memlock.New(nil)
	defer locker.Close()

	election := locker.Election("scheduler")
	leadership := must(election.Campaign(ctx, "node-1"))
	for leader, err := range election.Observe(ctx) {
		if !must(leader, err).Held {
			fmt.Println("nobody leads")
			break
		}
		fmt.Println(leader.Label, "leads")
		fmt.Println(leadership.Resign(ctx))
	}
	// Output:
	// node-1 leads
	// <nil>
	// nobody leads
}
