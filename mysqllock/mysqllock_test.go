package mysqllock_test

import (
	"context"
	"database/sql"
	"path"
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
