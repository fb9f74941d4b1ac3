package redislock_test

import (
	"context"
	"fmt"
	"log"
	"time"

	"github.com/redis/go-redis/v9"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/redislock"
)

func ExampleOpen() {
	ctx := context.Background()
	locker, err := redislock.Open(ctx, "redis://localhost:6379", nil)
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
	client := redis.NewClient(&redis.Options{Addr: "localhost:6379"})
	defer client.Close()

	locker, err := redislock.New(context.Background(), client, &redislock.Options{Prefix: "shop", Session: 5 * time.Second})
	if err != nil {
		log.Print(err)
		return
	}
	defer locker.Close()
}
