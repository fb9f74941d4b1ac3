package orders

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/internal/await"
)

// A chore prepares a job of the given size on a stocked shop. It returns the part to time.
type chore func(ctx context.Context, s setup, shop *shop, size int) (timed func() error, err error)

// job is a chore on one kind of shop.
type job struct {
	name, about string
	chore       chore
	open        opener
	load        load
	size        int
	limit       time.Duration
}

func importing(name, about string, open opener) job {
	return job{name, about, importFile, open, load{}, 1_000_000, 30 * time.Second}
}

func chores(r *rig.Rig, binary builder) (arranged []trial.Workload) {
	for _, c := range []job{
		importing("import", "`stock import` of a million new products", holdfastOnPostgres),
		importing("import-etcd", "the same, with locks on etcd", lockedBy(rig.Server(r.Etcd))),
		importing("import-redis", "on Redis", lockedBy(rig.Server(r.Redis))),
		importing("import-postgres", "on PostgreSQL", lockedBy(rig.Database(r.Postgres))),
		importing("import-mariadb", "on MariaDB", lockedBy(rig.Database(r.MariaDB))),
		importing("import-embedded", "on files, with stock in SQLite", holdfastEmbedded),
		{"expiry", "50,000 holds of 1,000 products, all overdue at once", expireHolds, holdfastOnPostgres, load{products: 1000, hold: true}, 50_000, 3 * time.Second},
	} {
		c.load.lockName = unfurnished
		open := func(ctx context.Context, cleanup *trial.Cleanup) (trial.Run, error) {
			addrs, err := r.ZooKeeper()
			if err != nil {
				return nil, err
			}
			s := setup{load: c.load.complete(), Cleanup: cleanup, rig: r, zooKeeper: addrs[0], binary: binary}
			shop, err := c.open(ctx, s)
			if err != nil {
				return nil, err
			}
			timed, err := c.chore(ctx, s, shop, c.size)
			return func(ctx context.Context, plan trial.Plan) (trial.Sample, error) {
				var profiles errgroup.Group
				if plan.Profile != "" {
					shop.profile(ctx, plan, &profiles)
				}
				start := time.Now()
				err := timed()
				took := time.Since(start)
				sample := trial.Sample{Rate: float64(c.size) / took.Seconds(), P50: took, P99: took, Fairness: 1, PeakMemory: shop.peakMemory()}
				return sample, errors.Join(err, profiles.Wait())
			}, err
		}
		arranged = append(arranged, trial.Workload{
			Name: c.name, About: c.about, Once: true, Rate: float64(c.size) / c.limit.Seconds(), Memory: memoryLimit,
			Contenders: []trial.Contender{{Name: trial.Holdfast, Open: open}},
		})
	}
	return arranged
}

func importFile(ctx context.Context, s setup, shop *shop, size int) (func() error, error) {
	rows := []byte("sku,on_hand\n")
	for i := range size {
		rows = fmt.Appendf(rows, "new-%d,1\n", i)
	}
	dir := filepath.Join(shop.servers[0].Dir, "import") // of its own, since a profiled binary makes a socket there
	binary, err := s.binary(ctx)
	return func() error {
		// The last server to start is not the writer.
		server := "http://" + shop.servers[len(shop.servers)-1].Addr()
		command := exec.CommandContext(ctx, binary, "stock", "import", "--server", server, "stock.csv")
		command.Dir = dir
		if output, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, output)
		}
		return wantUnits(ctx, s, shop, size)
	}, errors.Join(err, os.Mkdir(dir, 0o700), os.WriteFile(filepath.Join(dir, "stock.csv"), rows, 0o600))
}

func expireHolds(ctx context.Context, s setup, shop *shop, size int) (func() error, error) {
	const connections = 250
	var buyers errgroup.Group
	for i := range connections {
		buyers.Go(func() error {
			b, err := dialBuyer(ctx, s.load, shop.servers[i%len(shop.servers)].Addr(), fmt.Sprint(i, "-"))
			if err != nil {
				return err
			}
			defer b.conn.Close()
			for ; b.accepted < int64(size/connections) && err == nil; b.accepted++ {
				b.fillCart()
				_, _, err = b.post("/v1/orders", b.body)
			}
			return err
		})
	}
	if err := errors.Join(buyers.Wait(), wantUnits(ctx, s, shop, -size)); err != nil {
		return nil, err
	}
	_, err := shop.db.ExecContext(ctx, "UPDATE holdfast_orders SET expires_at = 1")
	return func() error {
		for held := size; held > 0; {
			err := errors.Join(await.Sleep(ctx, 20*time.Millisecond), shop.db.QueryRowContext(ctx, "SELECT sum(held) FROM holdfast_stock").Scan(&held))
			if err != nil {
				return err
			}
		}
		return wantUnits(ctx, s, shop, 0)
	}, err
}

// wantUnits checks how many more units are for sale than the shop was stocked with.
func wantUnits(ctx context.Context, s setup, shop *shop, more int) error {
	_, left, err := shop.count(ctx)
	if want := int64(len(s.skus))*s.stock + int64(more); err == nil && left != want {
		return fmt.Errorf("wrong result: %d units are for sale, not %d", left, want)
	}
	return err
}
