// Package storetest gives the tests of the stock service an empty database of each kind.
package storetest

import (
	"path/filepath"
	"strings"
	"testing"

	"github.com/holdfast-go/holdfast/internal/testenv"
	"github.com/holdfast-go/holdfast/inventory/sqlstore"
)

// Kind is a kind of database.
type Kind struct {
	Name string
	// URL makes an empty database.
	URL func(testing.TB) string
}

// Kinds are all that sqlstore supports.
var Kinds = []Kind{
	{"sqlite", SQLite},
	{"postgres", func(tb testing.TB) string { return testenv.Database(tb, testenv.Postgres(tb)) }},
	{"mysql", func(tb testing.TB) string { return testenv.Database(tb, testenv.MariaDB(tb)) }},
}

// SQLite returns the URL of a new SQLite database.
func SQLite(tb testing.TB) string {
	return "sqlite:///" + strings.TrimPrefix(filepath.ToSlash(filepath.Join(tb.TempDir(), "stock.db")), "/")
}

// Each runs the test in parallel on an empty database of each kind.
func Each(t *testing.T, test func(t *testing.T, url string)) {
	t.Parallel()
	for _, kind := range Kinds {
		t.Run(kind.Name, func(t *testing.T) {
			t.Parallel()
			test(t, kind.URL(t))
		})
	}
}

// Open opens a store until the test ends.
func Open(tb testing.TB, url string) *sqlstore.Store {
	tb.Helper()
	store, err := sqlstore.Open(tb.Context(), url, nil)
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() {
		if err := store.Close(); err != nil {
			tb.Error(err)
		}
	})
	return store
}
