package stockclient_test

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"sync"
	"testing"

	"github.com/holdfast-go/holdfast/internal/servers"
	"github.com/holdfast-go/holdfast/internal/stockclient"
	"github.com/holdfast-go/holdfast/internal/testshop"
	"github.com/holdfast-go/holdfast/inventory"
)

func connect(t *testing.T, url string) *stockclient.Client {
	t.Helper()
	client, err := stockclient.New(url, stockclient.Options{})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(client.Close)
	return client
}

// oneMore is a change that adds a unit to the product.
type oneMore string

func (sku oneMore) Change(bool) inventory.Change {
	return inventory.Change{SKU: string(sku), Delta: new(int64(1))}
}

// addOne makes the changes, and counts the outcomes.
func addOne(t *testing.T, client *stockclient.Client, skus []oneMore) (map[inventory.Result]int, error) {
	results := map[inventory.Result]int{}
	return results, stockclient.Apply(t.Context(), client, inventory.Bulk{ID: "delivery"}, skus,
		func(sku oneMore, outcome inventory.Outcome) {
			if outcome.SKU != string(sku) || outcome.OnHand != 1 {
				t.Errorf("%s: %+v", sku, outcome)
			}
			results[outcome.Result]++
		})
}

func TestLostAnswerCountsOnce(t *testing.T) {
	t.Parallel()
	shop := testshop.Start(t, nil)
	shop.LoseAnswers(1)
	results, err := addOne(t, connect(t, shop.URL), []oneMore{"a", "b"})
	if err != nil || results[inventory.Replayed] != 2 {
		t.Errorf("got %v, %v; want two replays", results, err)
	}
}

func TestLongestSKUsFitInARequest(t *testing.T) {
	t.Parallel()
	skus := make([]oneMore, inventory.MaxItems+1)
	for i := range skus {
		skus[i] = oneMore(fmt.Sprintf("%04d%s", i, strings.Repeat("<", inventory.MaxNameBytes-4)))
	}
	results, err := addOne(t, connect(t, testshop.Start(t, nil).URL), skus)
	if err != nil || results[inventory.Created] != len(skus) {
		t.Errorf("got %v, %v; want all created", results, err)
	}
}

func TestProductLockedFromOutsideIsSentAgain(t *testing.T) {
	t.Parallel()
	shop := testshop.Start(t, nil)
	lease, err := shop.Locker.Acquire(t.Context(), "products/b")
	if err != nil {
		t.Fatal(err)
	}
	release := sync.OnceFunc(func() { _ = lease.Release(t.Context()) })
	shop.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		api.ServeHTTP(w, r)
		release()
	})
	results, err := addOne(t, connect(t, shop.URL), []oneMore{"a", "b", "c"})
	if err != nil || results[inventory.Created] != 3 {
		t.Errorf("got %v, %v; want all created", results, err)
	}
}

func TestUnknownOutcomeIsNotARefusal(t *testing.T) {
	t.Parallel()
	shop := testshop.Start(t, nil)
	shop.LoseAnswers(100)
	if _, err := addOne(t, connect(t, shop.URL), []oneMore{"a"}); !errors.Is(err, inventory.ErrUnavailable) {
		t.Errorf("got %v, want ErrUnavailable", err)
	}
}

func TestRedirectIsNoSuccess(t *testing.T) {
	t.Parallel()
	shop := testshop.Start(t, nil)
	client := connect(t, shop.URL)
	setting := inventory.Setting{SKU: "a", OnHand: new(int64(1))}
	if _, err := client.Set(t.Context(), setting); err != nil {
		t.Fatal(err)
	}
	shop.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
		if r.Method == http.MethodPut {
			http.Redirect(w, r, r.URL.Path, http.StatusMovedPermanently)
			return
		}
		api.ServeHTTP(w, r)
	})
	if _, err := client.Set(t.Context(), setting); err == nil {
		t.Error("a redirected change passed for done")
	}
}

func TestNoServer(t *testing.T) {
	t.Parallel()
	port, err := servers.ReservePort()
	if err != nil {
		t.Fatal(err)
	}
	defer port.Release()
	if _, err := connect(t, port.Addr()).Level(t.Context(), "a"); !errors.Is(err, stockclient.ErrUnreachable) {
		t.Errorf("got %v, want ErrUnreachable", err)
	}
}
