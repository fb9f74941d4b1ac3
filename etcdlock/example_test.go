package etcdlock_test

import (
	"context"
	"fmt"
	"log"
	"time"

	clientv3 "go.etcd.io/etcd/client/v3"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/etcdlock"
)

func ExampleOpen() {
	ctx := context.Background()
	locker, err := etcdlock.Open(ctx, "etcd://localhost:2379", nil)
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

func ExampleNew() {
	client, err := clientv3.NewFromURL("localhost:2379")
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()

	locker, err := etcdlock.New(context.Background(), client, &etcdlock.Options{Prefix: "/shop", Session: 5 * time.Second})
	if err != nil {
		log.Print(err)
		return
	}
	defer locker.Close()
}
