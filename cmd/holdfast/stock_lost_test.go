package main

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/holdfast-go/holdfast/internal/testshop"
	"github.com/holdfast-go/holdfast/inventory"
)

func TestSettingStockThroughALostAnswer(t *testing.T) {
	for name, c := range map[string]struct {
		args    []string
		applied bool // the write whose answer is lost took effect, and a unit was then sold
		want    int64
		says    string
	}{
		"set undoes no sale":    {[]string{"set", "a", "5"}, true, 4, "may have been applied"},
		"import undoes no sale": {[]string{"import", "-"}, true, 4, "may or may not have been set"},
		"import tries again":    {[]string{"import", "-"}, false, 5, ""},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			shop := testshop.Start(t, nil)
			var lost atomic.Bool
			shop.Intercept(func(w http.ResponseWriter, r *http.Request, api http.Handler) {
				body, _ := io.ReadAll(r.Body)
				r.Body = io.NopCloser(bytes.NewReader(body))
				if bytes.Contains(body, []byte("dry_run")) || lost.Swap(true) {
					api.ServeHTTP(w, r)
					return
				}
				if c.applied {
					api.ServeHTTP(httptest.NewRecorder(), r)
					if _, _, err := shop.Engine.Place(r.Context(), inventory.Cart{ID: "o", Items: []inventory.Item{{SKU: "a", Quantity: 1}}}); err != nil {
						t.Error(err)
					}
				}
				w.WriteHeader(http.StatusBadGateway)
			})
			cmd := newStockCommand()
			cmd.SetArgs(append(c.args, "--server", shop.URL))
			cmd.SetIn(strings.NewReader("sku,on_hand\na,5\n"))
			cmd.SetOut(io.Discard)
			cmd.SetErr(io.Discard)
			if err := cmd.ExecuteContext(t.Context()); (err == nil) != (c.says == "") || err != nil && !strings.Contains(err.Error(), c.says) {
				t.Errorf("got error %v, want %q", err, c.says)
			}
			if level, err := shop.Engine.Level(t.Context(), "a"); err != nil || level.OnHand != c.want {
				t.Errorf("got %+v and %v, want %d on hand", level, err, c.want)
			}
		})
	}
}
