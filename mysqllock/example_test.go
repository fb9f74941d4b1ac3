package mysqllock_test

import (
	"context"
	"database/sql"
	"log"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/mysqllock"
)

func ExampleOpen() {
	ctx := context.Background()
	locker, err := mysqllock.Open(ctx, "mysql://app:secret@db.example.com/shop?session=10s", nil)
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
	db, err := sql.Open("mysql", "app:secret@tcp(db.example.com)/shop")
	if err != nil {
		log.Fatal(err)
	}
	defer db.Close()

	locker, err := mysqllock.New(ctx, db, nil)
	if err != nil {
		log.Println(err)
		return
	}
	defer locker.Close()
}
