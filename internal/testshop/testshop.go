// Package testshop runs a stock service inside a test, for the tests of its clients.
package testshop

import (
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-go/holdfast"
	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/inventory/httpapi"
	"github.com/holdfast-go/holdfast/inventory/sqlstore"
	"github.com/holdfast-go/holdfast/memlock"
)

// Interceptor stands between the client and the API.
type Interceptor func(w http.ResponseWriter, r *http.Request, api http.Handler)

// Shop is the real API and engine, on SQLite and memory locks.
type Shop struct {
	URL    string
	Engine *inventory.Engine
	Locker *holdfast.Locker

	interceptor atomic.Pointer[Interceptor]
}

// Start serves an empty shop until the test ends. opts may be nil.
func Start(t *testing.T, opts *httpapi.Options) *Shop {
	t.Helper()
	shop := &Shop{Locker: memlock.New(nil)}
	t.Cleanup(func() { shop.Locker.Close() })
	path := strings.TrimPrefix(filepath.ToSlash(t.TempDir()), "/")
	store, err := sqlstore.Open(t.Context(), "sqlite:///"+path+"/stock.db", nil)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { store.Close() })
	if shop.Engine, err = inventory.New(shop.Locker, store, nil); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { shop.Engine.Close() })

	api := httpapi.New(shop.Engine, opts)
	shop.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) { api.ServeHTTP(w, r) })
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { (*shop.interceptor.Load())(w, r, api) }))
	t.Cleanup(server.Close)
	shop.URL = server.URL
	return shop
}

// Intercept passes all later requests to i.
func (s *Shop) Intercept(i Interceptor) { s.interceptor.Store(&i) }

// LoseAnswers lets the next n POST requests take effect, and then answers each with a gateway's error.
func (s *Shop) LoseAnswers(n int64) {
	var seen atomic.Int64
	s.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method == http.MethodPost && seen.Add(1) <= n {
			api.ServeHTTP(httptest.NewRecorder(), r)
			http.Error(w, "no answer from upstream", http.StatusBadGateway)
			return
		}
		api.ServeHTTP(w, r)
	})
}
