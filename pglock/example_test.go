package pglock_test

import (
	"context"
	"log"

	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/pglock"
)

func ExampleOpen() {
	ctx := context.Background()
	locker, err := pglock.Open(ctx, "postgres://app:secret@db.example.com/shop?session=10s", nil)
	if err != nil {
		log.Fatal(err)
	}
	defer locker.Close()

	err = locker.Do(ctx, "products/1001", func(_ context.Context, lease *holdfast.Lease) error {
		log.Println("holding with token", lease.Token())
		return nil
	})
	if err != nil {
		log.Println(err)
	}
}

func ExampleNew() {
	ctx := context.Background()
	pool, err := pgxpool.New(ctx, "postgres://app:secret@db.example.com/shop")
	if err != nil {
		log.Fatal(err)
	}
	defer pool.Close()

	locker, err := pglock.New(ctx, pool, nil)
	if err != nil {
		log.Println(err)
		return
	}
	defer locker.Close()
}
