package zklock_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/holdfast-go/holdfast/zklock"
)

func connect(ctx context.Context) *zklock.Client {
	client, err := zklock.Connect(ctx, "zk://127.0.0.1:2181/shop", nil)
	if err != nil {
		log.Fatal(err)
	}
	return client
}

func ExampleCounter() {
	ctx := context.Background()
	client := connect(ctx)
	defer client.Close()

	switch number, err := client.Counter("invoices/next").Add(ctx, 1); {
	case errors.Is(err, zklock.ErrOutcomeUnknown):
		fmt.Println("a number may have been skipped; ask for another")
	case err != nil:
		fmt.Println("nothing changed:", err)
	default:
		fmt.Println("invoice", number)
	}
}

func ExampleValue() {
	ctx := context.Background()
	client := connect(ctx)
	defer client.Close()

	for banner, err := range client.Value("config/banner").Observe(ctx) {
		if err != nil {
			log.Print(err)
			return
		}
		fmt.Printf("the banner is now %q\n", banner.Data)
	}
}

func ExampleBarrier() {
	ctx := context.Background()
	client := connect(ctx)
	defer client.Close()

	// Another program calls Set before a migration, and Remove after it.
	if err := client.Barrier("migrating").Wait(ctx); err != nil {
		log.Print(err)
		return
	}
	fmt.Println("free to start")
}

func ExampleDoubleBarrier() {
	ctx := context.Background()
	client := connect(ctx)
	defer client.Close()

	member, err := client.DoubleBarrier("stocktake", 3).Enter(ctx)
	if err != nil {
		log.Print(err)
		return
	}
	fmt.Println("all three have begun") // work under member.Context()
	fmt.Println("all three have finished:", member.Leave(ctx))
}
