package zklock_test

import (
	"context"
	"fmt"
	"log"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/zklock"
)

// This takes the same lock as Java's new InterProcessMutex(client, "/shop/products/1001").
func ExampleOpen() {
	ctx := context.Background()
	locker, err := zklock.Open(ctx, "zk://127.0.0.1:2181/shop?session=10s", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer locker.Close()

	err = locker.Do(ctx, "products/1001", func(_ context.Context, lease *holdfast.Lease) error {
		fmt.Println("holding, with token", lease.Token())
		return nil
	})
	if err != nil {
		log.Print(err)
	}
}
