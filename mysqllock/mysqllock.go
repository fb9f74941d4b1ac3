// Package mysqllock keeps Holdfast's locks in MySQL 8 or MariaDB 10.6, or later.
//
// Locks are leases on the database's clock and rows in a queue, so unlike those of GET_LOCK they
// outlast a broken connection or a restart. MySQL cannot notify, so waiters poll, with back-off.
//
// The first client makes the tables and procedures, all named holdfast_lock_…, and needs the
// privileges CREATE and CREATE ROUTINE. Every client needs SELECT, INSERT, UPDATE, DELETE and EXECUTE.
//
// A server is refused if it is read-only, is one of several primaries, or does not flush each
// commit. A failover to an asynchronous replica can forget a holder and repeat tokens.
package mysqllock

import (
	"cmp"
	"context"
	"crypto/tls"
	"database/sql"
	"fmt"
	"log/slog"
	"time"

	"github.com/go-sql-driver/mysql"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/mysqlurl"
	"github.com/holdfast-go/holdfast/internal/queued"
	"github.com/holdfast-go/holdfast/internal/sqlqueue"
	"github.com/holdfast-go/holdfast/internal/urlopt"
)

// Options are the settings of a MySQL Locker. Nil and the zero value are the defaults.
// What a URL says takes precedence.
type Options struct {
	holdfast.Options
	// Session is how long the locks of a dead holder stay taken. The default is 10 s.
	Session time.Duration
	// TLS makes [Open] use TLS, with these settings.
	TLS *tls.Config
}

// Open connects to the database that a URL names:
//
//	mysql://user:password@host:3306/database?session=10s
//	mysql://host/database?tls=true&ca=ca.pem&cert=client.pem&key=client.key
//
// ctx bounds the first connection only.
func Open(ctx context.Context, url string, opts *Options) (*holdfast.Locker, error) {
	opts = cmp.Or(opts, &Options{})
	u, err := urlopt.Parse(url, "mysql")
	if err != nil {
		return nil, err
	}
	timeout, err := u.Session(opts.Session)
	if err != nil {
		return nil, err
	}
	config, err := mysqlurl.Config(u, opts.TLS)
	if err != nil {
		return nil, err
	}
	config.Logger = slog.NewLogLogger(cmp.Or(opts.Logger, slog.New(slog.DiscardHandler)).Handler(), slog.LevelDebug)
	config.Params = map[string]string{"autocommit": "1"}
	connector, err := mysql.NewConnector(config)
	if err != nil {
		return nil, urlopt.Invalid("%w", err)
	}
	return holdfast.Open(ctx, queued.Driver(sqlqueue.New(database{db: sql.OpenDB(connector), owned: true}, timeout)), &opts.Options)
}

// New returns a Locker that uses the caller's database, opened with go-sql-driver/mysql, and does
// not close it. It borrows up to four connections, briefly. If the pool has none to spare for a
// whole session time, the locks are lost, so a pool that is often full should not be shared.
func New(ctx context.Context, db *sql.DB, opts *Options) (*holdfast.Locker, error) {
	if db == nil {
		return nil, fmt.Errorf("%w: the database is nil", holdfast.ErrInvalid)
	}
	opts = cmp.Or(opts, &Options{})
	timeout, err := urlopt.SessionTime(opts.Session)
	if err != nil {
		return nil, err
	}
	return holdfast.Open(ctx, queued.Driver(sqlqueue.New(database{db: db}, timeout)), &opts.Options)
}
