// Package orders has the workloads of the stock service, and the buyers that drive them over HTTP.
package orders

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"sync"

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/rivals"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/inventory"
)

const (
	// plenty is a stock that never runs out.
	plenty     = 1_000_000_000
	lockParent = "/products"
	// yardstickParent is for a second Holdfast in one workload, which would else meet the first one's kept locks.
	yardstickParent = "/yardstick"
	memoryLimit     = 150 << 20
)

// load is what the buyers do. What is zero gets its usual value.
type load struct {
	connections, servers int
	products, lines      int
	stock                int64
	lockName             string
	stored               int64 // orders that are in the store beforehand
	skewed               bool  // products are chosen by Zipf's law, not evenly
	hold                 bool  // each order is held, and then confirmed
	stuck                bool  // one more product is locked from outside

	skus []string // the last is that one more
}

func (l load) complete() *load {
	l.connections, l.servers = cmp.Or(l.connections, 256), cmp.Or(l.servers, 3)
	l.products, l.lines, l.stock = cmp.Or(l.products, 1), cmp.Or(l.lines, 1), cmp.Or(l.stock, plenty)
	l.lockName = cmp.Or(l.lockName, inventory.DefaultLockName)
	for i := range l.products {
		l.skus = append(l.skus, fmt.Sprint(1001+i))
	}
	if l.stuck {
		l.skus = append(l.skus, "stuck")
	}
	return &l
}

type entrant struct {
	name      string
	open      opener
	target    float64
	yardstick bool
	// instead, unless nil, is this entrant's load.
	instead *load
}

func (e entrant) by(target float64) entrant {
	e.target = target
	return e
}

var (
	ours         = entrant{name: trial.Holdfast, open: holdfastOnPostgres}
	embedded     = entrant{name: trial.Holdfast, open: holdfastEmbedded}
	lockPerOrder = entrant{name: rivals.LockPerOrder, open: rivalOnPostgres(rivals.LockPerOrder)}
	update       = entrant{name: rivals.Update, open: rivalOnPostgres(rivals.Update)}
	serialUpdate = entrant{name: rivals.SerialUpdate, open: rivalOnPostgres(rivals.SerialUpdate)}
	redisScript  = entrant{name: rivals.RedisScript, open: rivalOnRedis}
	nothing      = entrant{name: rivals.Nothing, open: storingNothing, yardstick: true}
)

// under makes a yardstick of an entrant, under another load.
func (e entrant) under(name string, l load) entrant {
	return entrant{name: name, open: e.open, yardstick: true, instead: &l}
}

type workload struct {
	name, about string
	load        load
	entrants    []entrant
}

var (
	crowded = load{connections: 300, products: 500, lines: 20}
	// The names of unfurnished locks do not exist beforehand.
	unfurnished = "unfurnished/{sku}"
)

var workloads = []workload{
	{"hot", "one product", load{}, []entrant{ours, lockPerOrder.by(20), update.by(8), serialUpdate.by(6), redisScript.by(1), nothing}},
	{"skewed", "1,000 products, Zipf 1.1", load{products: 1000, skewed: true}, []entrant{ours, update.by(2), redisScript}},
	{"wide", "1,000 products, evenly", load{products: 1000}, []entrant{ours, lockPerOrder.by(3), update.by(2), redisScript}},
	{"catalogue", "100,000 products, evenly", load{products: 100_000, lockName: unfurnished}, []entrant{ours, update.by(1)}},
	{"long-tail", "100,000 products, Zipf 1.1", load{products: 100_000, skewed: true, lockName: unfurnished}, []entrant{ours, update}},
	{"quiet", "the same, with 12 connections", load{connections: 12, products: 100_000, skewed: true, lockName: unfurnished}, []entrant{ours, update}},
	{"lone", "one connection, one server", load{connections: 1, servers: 1}, []entrant{ours, update.by(0.6), redisScript}},
	{"embedded", "hot, with Holdfast as one process on SQLite", load{}, []entrant{embedded, update.by(6)}},
	{"odd", "61 connections, 2 servers, 37 products", load{connections: 61, servers: 2, products: 37}, []entrant{ours, update.by(1.5)}},
	{"carts", "three of 1,000 products", load{products: 1000, lines: 3}, []entrant{ours, update.by(1.7), redisScript}},
	{"large-carts", "eight of 1,000 products", load{products: 1000, lines: 8}, []entrant{ours, update.by(2)}},
	{"crowded", "300 connections, twenty of 500 products", crowded, []entrant{ours, ours.under("one-server", crowded.on(1)).by(0.8)}},
	{"sold-out", "refusals of one product", load{stock: 100}, []entrant{ours, update}},
	{"stuck", "wide, while one more product is locked from outside", load{products: 1000, stuck: true}, []entrant{ours, ours.under("none-locked", load{products: 1000})}},
	{"holds", "hot, each order held and then confirmed", load{hold: true}, []entrant{ours, ours.under("plain-orders", load{}).by(0.4)}},
}

func (l load) on(servers int) load {
	l.servers = servers
	return l
}

// tenfold sets Holdfast against itself at a tenth of the size.
func tenfold(name, about string, e entrant, large, small load) workload {
	return workload{name, about, large, []entrant{e, e.under("a-tenth", small).by(1 / trial.Growth)}}
}

var growth = []workload{
	tenfold("buyers", "hot, with 2,560 connections", ours, load{connections: 2560}, load{}),
	tenfold("products", "wide, with 10,000 products", ours, load{products: 10_000}, load{products: 1000}),
	tenfold("stored", "hot, with 1,000,000 stored orders", ours, load{stored: 1_000_000}, load{stored: 100_000}),
	tenfold("stored-embedded", "the same on SQLite", embedded, load{stored: 1_000_000}, load{stored: 100_000}),
}

// Suites returns the workloads. With profiled, Holdfast's servers can give CPU profiles.
func Suites(r *rig.Rig, profiled bool) []trial.Suite {
	binary := BinaryOnce(r, profiled)
	return []trial.Suite{
		{Name: "orders", Title: "Orders over HTTP", Workloads: arrange(r, binary, workloads)},
		{Name: "chores", Title: "Large jobs of the stock service", Workloads: chores(r, binary)},
		{Name: "growth", Title: "Orders at ten times the size", Workloads: arrange(r, binary, growth)},
	}
}

func arrange(r *rig.Rig, binary builder, workloads []workload) (arranged []trial.Workload) {
	for _, w := range workloads {
		zooKeeper := sync.OnceValues(func() (string, error) {
			addrs, err := r.ZooKeeper()
			if err != nil {
				return "", err
			}
			if w.load.lockName == unfurnished {
				return addrs[0], nil
			}
			skus := w.load.complete().skus
			return addrs[0], errors.Join(rig.Furnish(addrs[0], lockParent, skus), rig.Furnish(addrs[0], yardstickParent, skus))
		})
		workload := trial.Workload{Name: w.name, About: w.about, Memory: memoryLimit}
		for _, e := range w.entrants {
			open := func(ctx context.Context, cleanup *trial.Cleanup) (trial.Run, error) {
				addr, err := zooKeeper()
				if err != nil {
					return nil, err
				}
				l := cmp.Or(e.instead, &w.load).complete()
				if e.instead != nil {
					l.lockName = yardstickParent + "/{sku}"
				}
				shop, err := e.open(ctx, setup{load: l, Cleanup: cleanup, rig: r, zooKeeper: addr, binary: binary})
				return (&sale{load: l, shop: shop, zooKeeper: addr}).run, err
			}
			workload.Contenders = append(workload.Contenders, trial.Contender{Name: e.name, Target: e.target, Yardstick: e.yardstick, Open: open})
		}
		arranged = append(arranged, workload)
	}
	return arranged
}
