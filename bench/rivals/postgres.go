package rivals

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/go-zookeeper/zk"
	"github.com/jackc/pgx/v5"
	"github.com/jackc/pgx/v5/pgconn"
	"github.com/jackc/pgx/v5/pgxpool"

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/inventory"
)

// Schema makes the tables of the rivals that use PostgreSQL.
const Schema = `
CREATE TABLE stock (sku text COLLATE "C" PRIMARY KEY, on_hand bigint NOT NULL CHECK (on_hand >= 0)) WITH (fillfactor = 50);
CREATE TABLE orders (id text COLLATE "C" PRIMARY KEY, items text NOT NULL, created_at timestamptz NOT NULL DEFAULT now())`

const (
	insertOrder    = `INSERT INTO orders (id, items) VALUES ($1, $2)`
	checkViolation = "23514"
)

func openPool(ctx context.Context, c Config) (*pgxpool.Pool, error) {
	if c.Way == SerialUpdate {
		return pgxpool.New(ctx, c.Store+"&pool_max_conns=1")
	}
	return pgxpool.New(ctx, c.Store+"&pool_max_conns=8")
}

// lockPerOrder locks, reads, writes and unlocks for each order.
func lockPerOrder(ctx context.Context, c Config) (seller, error) {
	pool, err := openPool(ctx, c)
	if err != nil {
		return nil, err
	}
	conn, err := rig.DialZooKeeper(c.ZooKeeper)
	return func(ctx context.Context, cart inventory.Cart) (err error) {
		var names []string
		for _, item := range cart.Items {
			names = append(names, "/"+strings.Replace(c.LockName, "{sku}", item.SKU, 1))
		}
		for _, name := range slices.Compact(names) {
			lock := zk.NewLock(conn, name, rig.Everybody)
			if err := lock.Lock(); err != nil {
				return err
			}
			defer func() { err = errors.Join(err, lock.Unlock()) }()
		}
		var writes pgx.Batch // one transaction, in one round trip
		for _, item := range cart.Items {
			var onHand int64
			if err := pool.QueryRow(ctx, `SELECT on_hand FROM stock WHERE sku = $1`, item.SKU).Scan(&onHand); err != nil {
				return err
			}
			if onHand < item.Quantity {
				return inventory.ErrOutOfStock
			}
			writes.Queue(`UPDATE stock SET on_hand = $2 WHERE sku = $1`, item.SKU, onHand-item.Quantity)
		}
		writes.Queue(insertOrder, cart.ID, itemsJSON(cart))
		return pool.SendBatch(ctx, &writes).Close()
	}, err
}

// conditionalUpdate sells in one round trip, under the database's own row locks.
func conditionalUpdate(ctx context.Context, c Config) (seller, error) {
	pool, err := openPool(ctx, c)
	return func(ctx context.Context, cart inventory.Cart) error {
		if len(cart.Items) > 1 {
			return updateEach(ctx, pool, cart)
		}
		tag, err := pool.Exec(ctx, `
			WITH sold AS (UPDATE stock SET on_hand = on_hand - $4 WHERE sku = $3 AND on_hand >= $4 RETURNING sku)
			INSERT INTO orders (id, items) SELECT $1, $2 FROM sold`,
			cart.ID, itemsJSON(cart), cart.Items[0].SKU, cart.Items[0].Quantity)
		if err == nil && tag.RowsAffected() == 0 {
			return inventory.ErrOutOfStock
		}
		return err
	}, err
}

// updateEach leaves it to the table's constraint to undo a cart that is short of one product.
func updateEach(ctx context.Context, pool *pgxpool.Pool, cart inventory.Cart) error {
	var writes pgx.Batch
	writes.Queue(insertOrder, cart.ID, itemsJSON(cart))
	for _, item := range cart.Items {
		writes.Queue(`UPDATE stock SET on_hand = on_hand - $2 WHERE sku = $1`, item.SKU, item.Quantity)
	}
	err := pool.SendBatch(ctx, &writes).Close()
	if failure, ok := errors.AsType[*pgconn.PgError](err); ok && failure.Code == checkViolation {
		return inventory.ErrOutOfStock
	}
	return err
}
