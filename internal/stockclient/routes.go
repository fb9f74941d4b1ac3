package stockclient

import (
	"context"
	"fmt"
	"net/http"
	"net/url"
	"strings"

	"github.com/holdfast-go/holdfast/inventory"
)

// Level returns a product's stock.
func (c *Client) Level(ctx context.Context, sku string) (inventory.Level, error) {
	return call[inventory.Level](ctx, c, http.MethodGet, productPath(sku), nil)
}

// Set creates or changes a product. It is sent only once: a repeat would put back what was sold since the first.
func (c *Client) Set(ctx context.Context, s inventory.Setting) (inventory.Level, error) {
	return callOnce[inventory.Level](ctx, c, http.MethodPut, productPath(s.SKU), s)
}

// Adjust adds to a product's stock, or takes from it.
func (c *Client) Adjust(ctx context.Context, a inventory.Adjustment) (inventory.Level, error) {
	return call[inventory.Level](ctx, c, http.MethodPost, productPath(a.SKU)+"/adjustments", a)
}

// Place places an order.
func (c *Client) Place(ctx context.Context, cart inventory.Cart) (inventory.Order, error) {
	return call[inventory.Order](ctx, c, http.MethodPost, "/v1/orders", cart)
}

// Levels visits each page of the products whose SKUs begin with prefix.
func (c *Client) Levels(ctx context.Context, prefix string, visit func([]inventory.Level) error) error {
	return walk(ctx, c, "/v1/stock?prefix="+url.QueryEscape(prefix)+"&", func(page inventory.Page[inventory.Level]) (string, error) {
		return page.Next, visit(page.Items)
	})
}

// Ledger visits each entry of a product's ledger, oldest first.
func (c *Client) Ledger(ctx context.Context, sku string, visit func(inventory.Entry)) error {
	return walk(ctx, c, productPath(sku)+"/ledger?", func(page inventory.Page[inventory.Entry]) (string, error) {
		for _, entry := range page.Items {
			visit(entry)
		}
		return page.Next, nil
	})
}

// Audit compares every product with its ledger.
func (c *Client) Audit(ctx context.Context) (inventory.Audit, error) {
	total := inventory.Audit{Differences: []inventory.Difference{}}
	patient := *c
	patient.http.Timeout = 0 // a page takes as long as its ledgers are
	err := walk(ctx, &patient, "/v1/audit?", func(page inventory.Audit) (string, error) {
		total.Checked += page.Checked
		total.Entries += page.Entries
		total.Differences = append(total.Differences, page.Differences...)
		return page.Next, nil
	})
	return total, err
}

// walk gets each page of a list. The path is ready for one more query parameter.
func walk[Page any](ctx context.Context, c *Client, path string, visit func(Page) (next string, err error)) error {
	for after := ""; ; {
		page, err := call[Page](ctx, c, http.MethodGet, fmt.Sprintf("%slimit=%d&after=%s", path, inventory.MaxPageSize, url.QueryEscape(after)), nil)
		if err != nil {
			return err
		}
		if after, err = visit(page); err != nil || after == "" {
			return err
		}
	}
}

func productPath(sku string) string {
	// Unescaped, the SKUs "." and ".." would be steps in the path.
	return "/v1/stock/" + strings.ReplaceAll(url.PathEscape(sku), ".", "%2E")
}
