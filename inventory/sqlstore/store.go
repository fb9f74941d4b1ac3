// Package sqlstore keeps an [inventory.Engine]'s stock in SQLite, PostgreSQL, MySQL or MariaDB.
//
// Each statement is written once and handles a whole batch: its rows travel as one relation, which
// is arrays on PostgreSQL and a JSON document elsewhere. The tables' names start with "holdfast_".
package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

const (
	// connectTimeout makes a wrong address a prompt error.
	connectTimeout = 5 * time.Second
	// maxReaders covers all that an engine reads at once, and maxWriters a batch and one other write.
	maxReaders, maxWriters = 12, 2
)

// Options configure a [Store]. The zero value is the default.
type Options struct {
	// Logger hears of migrations, and of tables that hide others in PostgreSQL's search_path.
	Logger *slog.Logger
}

// Store is an [storage.Store] in an SQL database. It is safe for concurrent use, and any number
// of processes may open the same database.
type Store struct {
	db      database
	dialect *dialect
}

var _ storage.Store = (*Store)(nil)

// database runs statements on one kind of server.
type database interface {
	// read runs the queries in one snapshot.
	read(ctx context.Context, queries ...query) error
	// write commits all the statements, or none.
	write(ctx context.Context, statements ...statement) error
	// probe runs a query that locks rows, and unlocks them at once.
	probe(ctx context.Context, q query) error
	// exec runs a statement that changes which tables there are.
	exec(ctx context.Context, sql string) error
	// reconnect drops the connections, so that later calls look for the primary again.
	reconnect()
	close() error
}

// Open connects to a database and brings its tables up to date. opts may be nil. The URL is one of:
//
//	sqlite:///var/lib/holdfast/stock.db
//	postgres://user:password@host/database?sslmode=verify-full   (or any other libpq option)
//	mysql://user:password@host/database?tls=true&ca=ca.pem       (or mariadb://)
//
// A URL that opens a PostgreSQL or MySQL Locker opens a store too. A server that is read-only is
// refused. So is one that does not flush each commit, unless the URL says assume_durable=true.
func Open(ctx context.Context, url string, opts *Options) (*Store, error) {
	log := cmp.Or(cmp.Or(opts, &Options{}).Logger, slog.New(slog.DiscardHandler))
	store := &Store{}
	var err error
	switch scheme, _, _ := strings.Cut(url, "://"); strings.ToLower(scheme) {
	case "sqlite":
		store.dialect = &sqliteDialect
		store.db, err = openSQLite(ctx, url, log)
	case "postgres", "postgresql":
		store.dialect = &postgresDialect
		store.db, err = openPostgres(ctx, url, log)
	case "mysql", "mariadb":
		store.dialect = &mysqlDialect
		store.db, err = openMySQL(ctx, url, log)
	default:
		err = errScheme
	}
	if err != nil {
		return nil, fmt.Errorf("open the store: %w", err)
	}
	if err := store.upgrade(ctx, log); err != nil {
		return nil, errors.Join(fmt.Errorf("open the store: %w", err), store.Close())
	}
	return store, nil
}

var errScheme = errors.New("its URL must begin with sqlite://, postgres:// or mysql://")

// Close closes the connections.
func (s *Store) Close() error { return s.db.close() }

// errReadOnly fails even a read, because a replica's answers may be stale.
var errReadOnly = errors.New("the database has become read-only, and only a primary will do")

// read runs the queries in one snapshot of a primary, and returns the time on its clock.
func (s *Store) read(ctx context.Context, queries ...query) (time.Time, error) {
	now := fromMicros(time.Now().UnixMicro())
	err := s.db.read(ctx, append(queries, s.dialect.checkPrimary(&now)...)...)
	return now, s.leaveIfReadOnly(err)
}

func (s *Store) write(ctx context.Context, statements []statement) error {
	return s.leaveIfReadOnly(s.db.write(ctx, statements...))
}

// leaveIfReadOnly follows a failover that has left the connections to the old primary open.
func (s *Store) leaveIfReadOnly(err error) error {
	if errors.Is(err, errReadOnly) {
		s.db.reconnect()
	}
	return err
}
