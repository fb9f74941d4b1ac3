package locks

import (
	"context"
	"database/sql"
	"errors"
	"fmt"
	"math"
	neturl "net/url"
	"strings"

	"github.com/go-redsync/redsync/v4"
	"github.com/go-redsync/redsync/v4/redis/goredis/v9"
	_ "github.com/go-sql-driver/mysql" // for GET_LOCK
	"github.com/go-zookeeper/zk"
	"github.com/jackc/pgx/v5"
	"github.com/redis/go-redis/v9"
	etcd "go.etcd.io/etcd/client/v3"
	"go.etcd.io/etcd/client/v3/concurrency"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/bench/rig"
	"github.com/holdfast-go/holdfast/bench/trial"
	"github.com/holdfast-go/holdfast/lockurl"
)

// dialHoldfast returns a dialer whose every acquisition has the options.
func dialHoldfast(options ...holdfast.Option) dialer {
	return func(ctx context.Context, url string, cleanup *trial.Cleanup) (client, error) {
		locker, err := openLocker(ctx, url, cleanup)
		return sharedBy(func(ctx context.Context, name string, shared bool) (func() error, error) {
			options := options
			if shared {
				options = []holdfast.Option{holdfast.Shared()}
			}
			lease, err := locker.Acquire(ctx, name, options...)
			return func() error { return lease.Release(ctx) }, err
		}), err
	}
}

func openLocker(ctx context.Context, url string, cleanup *trial.Cleanup) (*holdfast.Locker, error) {
	locker, err := lockurl.Open(ctx, url, nil)
	if err == nil {
		cleanup.Defer(func() { _ = locker.Close() })
	}
	return locker, err
}

// hostOf returns the host and port of a URL that has nothing more.
func hostOf(url string) string {
	_, host, _ := strings.Cut(url, "://")
	return host
}

func dialGoZooKeeper(_ context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	conn, err := rig.DialZooKeeper(hostOf(url))
	if err != nil {
		return nil, err
	}
	cleanup.Defer(conn.Close)
	return sharedBy(func(_ context.Context, name string, _ bool) (func() error, error) {
		lock := zk.NewLock(conn, name, rig.Everybody)
		return lock.Unlock, lock.Lock()
	}), nil
}

// dialBare is no lock, only the two writes that none can do without. It suits a single worker.
func dialBare(_ context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	conn, err := rig.DialZooKeeper(hostOf(url))
	if err != nil {
		return nil, err
	}
	cleanup.Defer(conn.Close)
	return sharedBy(func(_ context.Context, name string, _ bool) (func() error, error) {
		node, err := conn.Create(name+"/lock-", nil, zk.FlagEphemeralSequential, rig.Everybody)
		return func() error { return conn.Delete(node, -1) }, err
	}), nil
}

// dialEtcd gives each worker a session, as mutexes that share one do not exclude each other.
func dialEtcd(_ context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	conn, err := etcd.New(etcd.Config{Endpoints: []string{hostOf(url)}})
	if err != nil {
		return nil, err
	}
	cleanup.Defer(func() { _ = conn.Close() })
	return func(context.Context) (lockFunc, error) {
		session, err := concurrency.NewSession(conn)
		if err != nil {
			return nil, err
		}
		cleanup.Defer(func() { _ = session.Close() })
		return func(ctx context.Context, name string, _ bool) (func() error, error) {
			mutex := concurrency.NewMutex(session, name)
			return func() error { return mutex.Unlock(ctx) }, mutex.Lock(ctx)
		}, nil
	}, nil
}

// dialRedsync keeps the defaults, except that it never gives up.
func dialRedsync(_ context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	conn := redis.NewClient(&redis.Options{Addr: hostOf(url)})
	cleanup.Defer(func() { _ = conn.Close() })
	mutexes := redsync.New(goredis.NewPool(conn))
	return sharedBy(func(ctx context.Context, name string, _ bool) (func() error, error) {
		mutex := mutexes.NewMutex(name, redsync.WithTries(math.MaxInt))
		return func() error {
			_, err := mutex.UnlockContext(ctx)
			return err
		}, mutex.LockContext(ctx)
	}), nil
}

// dialAdvisory gives each worker a connection, because the lock is the connection's.
func dialAdvisory(_ context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	return func(ctx context.Context) (lockFunc, error) {
		conn, err := pgx.Connect(ctx, url)
		if err != nil {
			return nil, err
		}
		// The socket may be closed under a worker that is still waiting, and conn may not.
		cleanup.Defer(func() { _ = conn.PgConn().Conn().Close() })
		return func(ctx context.Context, name string, _ bool) (func() error, error) {
			_, err := conn.Exec(ctx, "SELECT pg_advisory_lock(hashtextextended($1, 0))", name)
			return func() error {
				_, err := conn.Exec(ctx, "SELECT pg_advisory_unlock(hashtextextended($1, 0))", name)
				return err
			}, err
		}, nil
	}, nil
}

// dialGetLock gives each worker a connection too, and sends each statement in one round trip.
func dialGetLock(_ context.Context, url string, cleanup *trial.Cleanup) (client, error) {
	u, err := neturl.Parse(url)
	if err != nil {
		return nil, err
	}
	db, err := sql.Open("mysql", fmt.Sprintf("%s@tcp(%s)%s?interpolateParams=true", u.User, u.Host, u.Path))
	if err != nil {
		return nil, err
	}
	cleanup.Defer(func() { _ = db.Close() })
	return func(ctx context.Context) (lockFunc, error) {
		conn, err := db.Conn(ctx)
		if err != nil {
			return nil, err
		}
		cleanup.Defer(func() { _ = conn.Close() })
		call := func(ctx context.Context, query, name string) error {
			var done bool
			if err := conn.QueryRowContext(ctx, query, name).Scan(&done); err != nil || done {
				return err
			}
			return errors.New(query + " returned 0")
		}
		return func(ctx context.Context, name string, _ bool) (func() error, error) {
			return func() error { return call(ctx, "SELECT RELEASE_LOCK(?)", name) }, call(ctx, "SELECT GET_LOCK(?, 3600)", name)
		}, nil
	}, nil
}
