package sqlstore_test

import (
	"context"
	"fmt"
	"log"
	"os"

	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/inventory/sqlstore"
	"github.com/holdfast-go/holdfast/memlock"
)

func ExampleOpen() {
	ctx := context.Background()
	dir, err := os.MkdirTemp("", "stock")
	if err != nil {
		log.Panic(err)
	}
	defer os.RemoveAll(dir)

	store, err := sqlstore.Open(ctx, "sqlite:///"+dir+"/stock.db", nil) // or postgres://, or mysql://
	if err != nil {
		log.Panic(err)
	}
	defer store.Close()
	locker := memlock.New(nil)
	defer locker.Close()
	engine, err := inventory.New(locker, store, nil)
	if err != nil {
		log.Panic(err)
	}
	defer engine.Close()

	level, err := engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(100))})
	fmt.Println(level.Available, err)
	// Output: 100 <nil>
}
