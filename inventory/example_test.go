package inventory_test

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"

	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/inventory/sqlstore"
	"github.com/holdfast-go/holdfast/memlock"
)

func check(err error) {
	if err != nil {
		log.Panic(err)
	}
}

// newEngine stands for a program's own setup, which would use zklock.Open and a postgres:// URL.
func newEngine(ctx context.Context) (engine *inventory.Engine, closeAll func()) {
	dir, err := os.MkdirTemp("", "stock")
	check(err)
	store, err := sqlstore.Open(ctx, "sqlite:///"+dir+"/stock.db", nil)
	check(err)
	locker := memlock.New(nil)
	engine, err = inventory.New(locker, store, nil)
	check(err)
	return engine, func() {
		engine.Close()
		check(errors.Join(locker.Close(), store.Close(), os.RemoveAll(dir)))
	}
}

func ExampleEngine_Place() {
	ctx := context.Background()
	engine, closeAll := newEngine(ctx)
	defer closeAll()
	_, err := engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(1))})
	check(err)

	for _, id := range []string{"o-1", "o-1", "o-2"} {
		order, placed, err := engine.Place(ctx, inventory.Cart{ID: id, Items: []inventory.Item{{SKU: "1001", Quantity: 1}}})
		if errors.Is(err, inventory.ErrOutOfStock) {
			fmt.Println(id, "refused:", err)
			continue
		}
		check(err)
		fmt.Println(id, order.Status, placed)
	}
	// Output:
	// o-1 confirmed true
	// o-1 confirmed false
	// o-2 refused: product "1001" has 0 available, and the order needs 1
}

func ExampleEngine_Confirm() {
	ctx := context.Background()
	engine, closeAll := newEngine(ctx)
	defer closeAll()
	_, err := engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(10))})
	check(err)

	_, _, err = engine.Place(ctx, inventory.Cart{ID: "o-1", Items: []inventory.Item{{SKU: "1001", Quantity: 3}}, HoldSeconds: 600})
	check(err)
	_, err = engine.Confirm(ctx, "o-1") // once the payment is in
	check(err)

	ledger, err := engine.Ledger(ctx, "1001", false, inventory.Paging{})
	check(err)
	for _, entry := range ledger.Items {
		fmt.Printf("%s: %d on hand, %d held\n", entry.Kind, entry.OnHand, entry.Held)
	}
	// Output:
	// set: 10 on hand, 0 held
	// hold: 10 on hand, 3 held
	// confirm: 7 on hand, 0 held
}

func ExampleEngine_Apply() {
	ctx := context.Background()
	engine, closeAll := newEngine(ctx)
	defer closeAll()

	delivery := inventory.Bulk{ID: "delivery-7", Changes: []inventory.Change{{SKU: "1001", Delta: new(int64(12))}}}
	for range 2 {
		outcomes, err := engine.Apply(ctx, delivery)
		check(err)
		fmt.Println(outcomes[0].Result, outcomes[0].OnHand)
	}
	// Output:
	// created 12
	// replayed 12
}

func ExampleEngine_Set() {
	ctx := context.Background()
	engine, closeAll := newEngine(ctx)
	defer closeAll()
	counted, err := engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(10))})
	check(err)
	_, _, err = engine.Place(ctx, inventory.Cart{ID: "o-1", Items: []inventory.Item{{SKU: "1001", Quantity: 1}}})
	check(err)

	// A recount must not overwrite a sale that was made while somebody counted.
	_, err = engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(8)), IfVersion: &counted.Version})
	fmt.Println(err)
	// Output: product "1001" is at version 2, not 1
}

func ExampleEngine_Adjust() {
	ctx := context.Background()
	engine, closeAll := newEngine(ctx)
	defer closeAll()
	_, err := engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(10))})
	check(err)

	for range 2 {
		level, applied, err := engine.Adjust(ctx, inventory.Adjustment{SKU: "1001", ID: "damage-3", Delta: -2, Reason: "water"})
		check(err)
		fmt.Println(level.OnHand, applied)
	}
	// Output:
	// 8 true
	// 8 false
}

func ExampleEngine_Return() {
	ctx := context.Background()
	engine, closeAll := newEngine(ctx)
	defer closeAll()
	_, err := engine.Set(ctx, inventory.Setting{SKU: "1001", OnHand: new(int64(10))})
	check(err)
	_, _, err = engine.Place(ctx, inventory.Cart{ID: "o-1", Items: []inventory.Item{{SKU: "1001", Quantity: 3}}})
	check(err)

	// One comes back broken, and then the order is cancelled, which gives back the other two.
	_, _, err = engine.Return(ctx, inventory.Return{OrderID: "o-1", ID: "r-1", Items: []inventory.Item{{SKU: "1001", Quantity: 1}}})
	check(err)
	order, err := engine.Cancel(ctx, "o-1")
	check(err)
	level, err := engine.Level(ctx, "1001")
	check(err)
	fmt.Println(order.Status, level.Available)
	// Output: cancelled 9
}
