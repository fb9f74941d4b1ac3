package pglock_test

import (
	"context"
	"database/sql"
	"testing"
	"time"

	_ "github.com/jackc/pgx/v5/stdlib"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/sqlqueue/sqltest"
	"github.com/holdfast-go/holdfast/internal/testenv"
	"github.com/holdfast-go/holdfast/pglock"
)

func TestMain(m *testing.M) { testenv.Main(m) }

// backend makes a new database on the server.
func backend(t *testing.T, server *servers.Postgres) sqltest.Backend {
	url := testenv.Database(t, server)
	db, err := sql.Open("pgx", url)
	testenv.Check(t, err)
	t.Cleanup(func() { db.Close() })
	return sqltest.Backend{Server: server.Process, URL: url, DB: db,
		Open: func(ctx context.Context, url string, session time.Duration) (*holdfast.Locker, error) {
			return pglock.Open(ctx, url, &pglock.Options{Session: session})
		},
	}
}

func TestConformance(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	backend(t, server).Conformance(t, server.Addr())
}

func TestConformanceThroughPgBouncer(t *testing.T) {
	t.Parallel()
	server := testenv.Postgres(t)
	backend(t, server).Conformance(t, testenv.StartPgBouncer(t, server, "default_pool_size=4").Addr())
}
