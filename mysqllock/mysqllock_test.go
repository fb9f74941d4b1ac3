package mysqllock_test

import (
	"context"
	"database/sql"
	"errors"
	"path"
	"strings"
	"testing"
	"time"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/sqlqueue/sqltest"
	"github.com/holdfast-go/holdfast/internal/testenv"
	"github.com/holdfast-go/holdfast/mysqllock"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// backend makes a new database on the server.
func backend(t *testing.T, server *servers.MariaDB) sqltest.Backend {
	url := testenv.Database(t, server)
	return sqltest.Backend{Server: server.Process, URL: url, DB: connect(t, server.Addr(), path.Base(url)),
		Open: func(ctx context.Context, url string, session time.Duration) (*holdfast.Locker, error) {
			return mysqllock.Open(ctx, url, &mysqllock.Options{Session: session})
		},
	}
}

func connect(t *testing.T, addr, database string) *sql.DB {
	db, err := sql.Open("mysql", "root@tcp("+addr+")/"+database)
	testenv.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return db
}

func TestConformance(t *testing.T) {
	t.Parallel()
	server := testenv.MariaDB(t)
	backend(t, server).Conformance(t, server.Addr())
}

func TestSQL(t *testing.T) {
	t.Parallel()
	sqltest.Run(t, func(t *testing.T) sqltest.Backend { return backend(t, testenv.MariaDB(t)) })
}

func TestPgxIsNotCompiled(t *testing.T) {
	t.Parallel()
	sqltest.CompilesOnly(t, "go-sql-driver", "jackc/pgx")
}

func TestTheCallersClientMayHaveOddSettingsAndStaysOpen(t *testing.T) {
	t.Parallel()
	b := backend(t, testenv.MariaDB(t))
	db := connect(t, b.Server.Addr(), path.Base(b.URL)+"?charset=latin1&clientFoundRows=true&sql_mode='ANSI,NO_BACKSLASH_ESCAPES'"+
		"&tx_isolation='SERIALIZABLE'&time_zone='%2B05:30'&sql_safe_updates=1")
	db.SetMaxOpenConns(1)
	locker, err := mysqllock.New(t.Context(), db, nil)
	testenv.Check(t, err)
	sqltest.Acquire(t, locker, "é🔒")
	sqltest.Acquire(t, locker, "É🔒")
	if _, err := b.Locker(t, b.URL, 0).TryAcquire(t.Context(), "é🔒"); !errors.Is(err, holdfast.ErrHeld) {
		t.Errorf("got %v, want ErrHeld", err)
	}
	if entries, err := locker.List(t.Context(), ""); err != nil || len(entries) != 2 {
		t.Errorf("listed %+v, with error %v", entries, err)
	}
	testenv.Check(t, errors.Join(locker.Close(), db.PingContext(t.Context())))
	b.AwaitCount(t, "holdfast_lock_entries", 0)
}

// mysqldump leaves procedures out unless it is asked for them.
func TestMissingProceduresAreMadeAgain(t *testing.T) {
	t.Parallel()
	b := backend(t, testenv.MariaDB(t))
	b.Locker(t, b.URL, 0)
	b.Exec(t, "DROP PROCEDURE holdfast_lock_session", "DROP PROCEDURE holdfast_lock_apply", "DROP PROCEDURE holdfast_lock_sweep")
	sqltest.Acquire(t, b.Locker(t, b.URL, 0), "a")
}

func TestOnAPrivateServer(t *testing.T) {
	t.Parallel()
	cert, key := testenv.Certificate(t)
	b := backend(t, testenv.StartMariaDB(t, "--ssl-cert="+cert, "--ssl-key="+key, "--ssl-ca="+cert, "--skip-name-resolve"))
	b.DB.SetMaxIdleConns(0)

	t.Run("AHolderOutlastsACrash", b.CrashUnderAHolder)

	t.Run("APlainUserConnectsWithAPasswordAndTLS", func(t *testing.T) {
		b.Exec(t, "CREATE USER app IDENTIFIED BY 'p@ss' REQUIRE X509", "GRANT SELECT, INSERT, UPDATE, DELETE, EXECUTE ON * TO app")
		url := strings.Replace(b.URL, "root@", "app:p%40ss@", 1)
		sqltest.Acquire(t, b.Locker(t, url+"?tls=true&ca="+cert+"&cert="+cert+"&key="+key, 0), "secure")
		b.Refuses(t, url, "Access denied")
		b.Refuses(t, url+"?tls=true", "certificate")
	})

	t.Run("WhatBreaksThePromisesIsRefused", func(t *testing.T) {
		b.Exec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 2")
		b.Refuses(t, b.URL, "innodb_flush_log_at_trx_commit=1")
		b.Exec(t, "SET GLOBAL innodb_flush_log_at_trx_commit = 1", "SET GLOBAL autocommit = 0")
		locker := b.Locker(t, b.URL, 0)
		if _, err := mysqllock.New(t.Context(), b.DB, nil); err == nil || !strings.Contains(err.Error(), "autocommit=1") {
			t.Errorf("got %v, want advice on autocommit", err)
		}

		b.Exec(t, "SET GLOBAL read_only = 1") // which does not stop root from writing
		b.Refuses(t, b.URL, "read_only=OFF")
		if _, err := locker.Acquire(t.Context(), "a", holdfast.Wait(time.Second)); !errors.Is(err, holdfast.ErrUnavailable) {
			t.Errorf("got %v, want ErrUnavailable", err)
		}
	})
}
