package orders

import (
	"bytes"
	"context"
	"database/sql"
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strconv"

	_ "github.com/jackc/pgx/v5/stdlib" // to read what the servers stored
	"github.com/redis/go-redis/v9"
	_ "modernc.org/sqlite" // likewise

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/rivals"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/inventory"
)

// An opener starts a shop on an empty store, and stocks it.
type opener func(context.Context, setup) (*shop, error)

// setup is what an opener has to work with.
type setup struct {
	*load
	*trial.Cleanup
	rig       *rig.Rig
	zooKeeper string
	binary    builder
}

const (
	countHoldfast = `SELECT (SELECT count(*) FROM holdfast_orders WHERE status = 'confirmed'), (SELECT sum(on_hand - held) FROM holdfast_stock)`
	countRivals   = `SELECT (SELECT count(*) FROM orders), (SELECT sum(on_hand) FROM stock)`
)

func holdfastOnPostgres(ctx context.Context, s setup) (*shop, error) {
	return holdfastWithLocks(ctx, s, "zk://"+s.zooKeeper)
}

// lockedBy is holdfastOnPostgres with another back end for its locks.
func lockedBy(locate rig.Locator) opener {
	return func(ctx context.Context, s setup) (*shop, error) {
		url, err := locate(ctx)
		if err != nil {
			return nil, err
		}
		return holdfastWithLocks(ctx, s, url)
	}
}

func holdfastWithLocks(ctx context.Context, s setup, locks string) (*shop, error) {
	url, db, err := s.newDatabase(ctx)
	if err != nil {
		return nil, err
	}
	shop := &shop{db: db, count: countBy(db, countHoldfast)}
	if err := s.serve(ctx, shop, s.servers, "--store", url, "--locks", locks, "--lock-name", s.lockName); err != nil {
		return nil, err
	}
	return shop, s.fill(ctx, shop, db)
}

// holdfastEmbedded is one `holdfast serve` with no flags.
func holdfastEmbedded(ctx context.Context, s setup) (*shop, error) {
	shop := &shop{}
	if err := s.serve(ctx, shop, 1); err != nil {
		return nil, err
	}
	db, err := s.openDB("sqlite", filepath.Join(shop.servers[0].Dir, "holdfast-data", "stock.db"))
	if err != nil {
		return nil, err
	}
	shop.db, shop.count = db, countBy(db, countHoldfast)
	return shop, s.fill(ctx, shop, db)
}

func rivalOnPostgres(way string) opener {
	return func(ctx context.Context, s setup) (*shop, error) {
		url, db, err := s.newDatabase(ctx)
		if err != nil {
			return nil, err
		}
		if _, err := db.ExecContext(ctx, rivals.Schema); err != nil {
			return nil, err
		}
		if _, err := db.ExecContext(ctx, `INSERT INTO stock SELECT unnest($1::text[]), $2::bigint`, s.skus, s.stock); err != nil {
			return nil, err
		}
		shop := &shop{count: countBy(db, countRivals)}
		return shop, s.serveRival(ctx, shop, way, url)
	}
}

func rivalOnRedis(ctx context.Context, s setup) (*shop, error) {
	server, err := s.rig.Redis()
	if err != nil {
		return nil, err
	}
	client := redis.NewClient(&redis.Options{Addr: server.Addr()})
	s.Defer(func() { _ = client.Close() })
	var fields []any
	for _, sku := range s.skus {
		fields = append(fields, sku, s.stock)
	}
	if err := errors.Join(client.Del(ctx, rivals.StockKey, rivals.OrdersKey).Err(), client.HSet(ctx, rivals.StockKey, fields...).Err()); err != nil {
		return nil, err
	}
	shop := &shop{count: func(ctx context.Context) (orders, left int64, err error) {
		levels, err := client.HVals(ctx, rivals.StockKey).Result()
		if err != nil {
			return 0, 0, err
		}
		for _, level := range levels {
			units, _ := strconv.ParseInt(level, 10, 64)
			left += units
		}
		orders, err = client.HLen(ctx, rivals.OrdersKey).Result()
		return orders, left, err
	}}
	return shop, s.serveRival(ctx, shop, rivals.RedisScript, server.URL())
}

func storingNothing(ctx context.Context, s setup) (*shop, error) {
	shop := &shop{}
	return shop, s.serveRival(ctx, shop, rivals.Nothing, "")
}

func (s setup) serve(ctx context.Context, shop *shop, n int, flags ...string) error {
	binary, err := s.binary(ctx)
	if err != nil {
		return err
	}
	return shop.start(ctx, n, s.Cleanup, func(listen string) servers.Command {
		return servers.Command{Path: binary, Args: slices.Concat([]string{"serve", "--listen", listen}, flags)}
	})
}

func (s setup) serveRival(ctx context.Context, shop *shop, way, store string) error {
	self, err := os.Executable()
	if err != nil {
		return err
	}
	return shop.start(ctx, s.servers, s.Cleanup, func(listen string) servers.Command {
		config := rivals.Config{Way: way, Listen: listen, Store: store, ZooKeeper: s.zooKeeper, LockName: s.lockName}
		return servers.Command{Path: self, Env: config.Env()}
	})
}

func (s setup) newDatabase(ctx context.Context) (url string, db *sql.DB, err error) {
	postgres, err := s.rig.Postgres()
	if err != nil {
		return "", nil, err
	}
	if url, err = postgres.NewDatabase(ctx); err != nil {
		return "", nil, err
	}
	db, err = s.openDB("pgx", url)
	return url, db, err
}

func (s setup) openDB(driver, source string) (*sql.DB, error) {
	db, err := sql.Open(driver, source)
	if err == nil {
		s.Defer(func() { _ = db.Close() })
	}
	return db, err
}

func countBy(db *sql.DB, query string) func(context.Context) (int64, int64, error) {
	return func(ctx context.Context) (orders, left int64, err error) {
		err = db.QueryRowContext(ctx, query).Scan(&orders, &left)
		return orders, left, err
	}
}

// fill stocks a shop that has Holdfast's tables. Stored orders go straight into the database, which is
// quicker, with ids that fall between those of the buyers.
func (s setup) fill(ctx context.Context, shop *shop, db *sql.DB) error {
	if _, err := db.ExecContext(ctx, `
		WITH RECURSIVE n(i) AS (SELECT 0 UNION ALL SELECT i + 1 FROM n WHERE i < $1)
		INSERT INTO holdfast_orders (id, status, customer, items, hold_seconds, created_at, expires_at, version)
		SELECT (i % 3 + 1) || '-' || (i % 256) || '-' || (i / 768) || '.', 'confirmed', '', '[{"sku":"1001","quantity":1}]', 0, 1, 0, 1
		FROM n WHERE i < $1 ORDER BY 1`, s.stored); err != nil {
		return err
	}
	for skus := range slices.Chunk(s.skus, 1000) {
		var bulk inventory.Bulk
		for _, sku := range skus {
			bulk.Changes = append(bulk.Changes, inventory.Change{SKU: sku, OnHand: &s.stock})
		}
		body, _ := json.Marshal(bulk)
		if _, err := call(ctx, http.DefaultClient, http.MethodPost, "http://"+shop.servers[0].Addr()+"/v1/stock", bytes.NewReader(body)); err != nil {
			return err
		}
	}
	return nil
}
