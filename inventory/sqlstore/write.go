package sqlstore

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// Write implements [storage.Store].
func (s *Store) Write(ctx context.Context, c storage.Changes) error {
	w := writer{dialect: s.dialect}
	entries := func(p *storage.ProductChange) []storage.Entry { return p.Entries }
	spans := w.appendToFeed(append(pluck(c.Products, entries), pluck(c.NewProducts, entries)...))
	w.changeProducts(c.Products, spans[:len(c.Products)])
	w.createProducts(c.NewProducts, spans[len(c.Products):])
	if len(c.Orders) > 0 {
		rows := orderRows(pluck(c.Orders, func(o *storage.OrderChange) storage.Order { return o.Now }))
		was := relation{number("version", c.Orders, func(o *storage.OrderChange) int64 { return o.Was.Revision })}
		w.update("holdfast_orders", rows[:1], rows[1:5], was)
	}
	insert(&w, "holdfast_orders", c.NewOrders, orderRows)
	w.indexHolds(c.NewOrders, c.Orders)
	if len(c.Totals) > 0 {
		rows := totalRows(c.Totals)
		w.update("holdfast_totals", rows[:3], rows[3:], nil)
	}
	insert(&w, "holdfast_totals", c.NewTotals, totalRows)
	insert(&w, "holdfast_receipts", c.Receipts, receiptRows)
	return s.write(ctx, w.statements)
}

// AddSales implements [storage.Store]. Each report has rows of its own, so servers never contend.
func (s *Store) AddSales(ctx context.Context, sales []storage.Sales, oldest time.Time) error {
	w := writer{dialect: s.dialect, statements: []statement{sqlOf("DELETE FROM holdfast_sales WHERE made_at < ?", toMicros(oldest))}}
	insert(&w, "holdfast_sales", sales, func(sales []storage.Sales) relation {
		return relation{
			number("made_at", sales, func(s *storage.Sales) int64 { return toMicros(s.At) }),
			number("report", sales, func(*storage.Sales) int64 { return rand.Int64() }),
			number("orders", sales, func(s *storage.Sales) int64 { return s.Orders }),
		}
	})
	return s.write(ctx, w.statements)
}

// writer gathers the statements of one transaction.
type writer struct {
	dialect    *dialect
	statements []statement
}

func (w *writer) add(sql string, args ...any) {
	w.statements = append(w.statements, sqlOf(sql, args...))
}

func insert[T any](w *writer, table string, list []T, rowsOf func([]T) relation) {
	if len(list) > 0 {
		rows := rowsOf(list)
		names := rows.names()
		w.add("INSERT INTO "+table+" ("+names+") SELECT "+names+" FROM ?", rows)
	}
}

// update sets columns of the rows with the keys, each of which must still have the values in was.
// A column of was that has no values stands for zeros.
func (w *writer) update(table string, keys, set, was relation) {
	assignments := set.list(", ", func(_ int, c column) string {
		if c.assign != "" {
			return w.dialect.qualifier + c.name + " = " + c.assign
		}
		return w.dialect.qualifier + c.name + " = r." + c.name
	})
	condition := w.dialect.match(keys)
	rows := slices.Concat(keys, set)
	for _, c := range was {
		if c.texts == nil && c.numbers == nil {
			condition += " AND t." + c.name + " = 0"
			continue
		}
		condition += " AND t." + c.name + " = r.was_" + c.name
		c.name = "was_" + c.name
		rows = append(rows, c)
	}
	w.statements = append(w.statements, statement{
		sql: fmt.Sprintf(w.dialect.update, table, assignments, condition), args: []any{rows}, rows: rows.len(),
	})
}

// changeProducts notes in each product's row where its new entries are. When the row has noted
// enough, they move to the ledger's index.
func (w *writer) changeProducts(changes []storage.ProductChange, spans []string) {
	if len(changes) == 0 {
		return
	}
	var full []indexRow
	// In this column, "" keeps the row's spans, "-" clears them, and anything else is added to them.
	recent := column{name: "recent_spans", texts: slices.Clone(spans), assign: `CASE r.recent_spans
		WHEN '' THEN t.recent_spans WHEN '-' THEN '' ELSE ` + w.anchored("t.recent_spans", "r.recent_spans") + " END"}
	for i, c := range changes {
		if spans[i] != "" && c.Was.Version/entriesPerIndexRow != c.Now.Version/entriesPerIndexRow {
			full, recent.texts[i] = append(full, indexRow{c.Now.SKU, c.Now.Version, spans[i]}), "-"
		}
	}
	if len(full) > 0 {
		rows := indexRows(full)
		from := w.dialect.lookUp("r.sku, r.version, "+w.anchored("t.recent_spans", "r.spans"), "holdfast_stock", rows[:1])
		w.add("INSERT INTO holdfast_ledger_index (sku, version, spans) "+from.sql, rows)
	}
	now, was := productRows(changes, productNow), productRows(changes, productWas)
	// Most batches change no setting, and have none. Not to send them halves the statement's columns.
	if slices.EqualFunc(now[firstSetting:], was[firstSetting:], func(a, b column) bool { return slices.Equal(a.numbers, b.numbers) }) {
		now = now[:firstSetting]
	}
	if !slices.ContainsFunc(changes, func(c storage.ProductChange) bool {
		return c.Was != storage.Product{SKU: c.Was.SKU, Counts: c.Was.Counts}
	}) {
		for i := firstSetting; i < len(was); i++ {
			was[i].numbers = nil
		}
	}
	w.update("holdfast_stock", now[:1], slices.Concat(now[1:], relation{recent}), was[1:])
}

// createProducts gives each product a row in the ledger's index at once, which shows that it
// existed if somebody deletes it.
func (w *writer) createProducts(changes []storage.ProductChange, spans []string) {
	insert(w, "holdfast_stock", changes, newProductRows)
	var rows []indexRow
	for i, c := range changes {
		if spans[i] != "" {
			rows = append(rows, indexRow{c.Now.SKU, c.Now.Version, spans[i]})
		}
	}
	w.index(rows)
}

// hold is a row of the index of held orders by product.
type hold struct{ sku, orderID string }

func holdsOf(order storage.Order) []hold {
	if order.Status != storage.Held {
		return nil
	}
	return pluck(order.Lines, func(l *storage.Line) hold { return hold{l.SKU, order.ID} })
}

func (w *writer) indexHolds(created []storage.Order, changed []storage.OrderChange) {
	var begun, ended []hold
	for _, order := range created {
		begun = append(begun, holdsOf(order)...)
	}
	for _, c := range changed {
		was, now := holdsOf(c.Was), holdsOf(c.Now)
		begun, ended = append(begun, without(now, was)...), append(ended, without(was, now)...)
	}
	if len(ended) > 0 {
		w.remove("holdfast_holds", holdRows(ended))
	}
	insert(w, "holdfast_holds", begun, holdRows)
}

func without(holds, others []hold) []hold {
	if len(holds) == 0 || len(others) == 0 {
		return holds
	}
	isOther := make(map[hold]bool, len(others))
	for _, h := range others {
		isOther[h] = true
	}
	return slices.DeleteFunc(slices.Clone(holds), func(h hold) bool { return isOther[h] })
}

func holdRows(holds []hold) relation {
	return relation{text("sku", holds, func(h *hold) string { return h.sku }), text("id", holds, func(h *hold) string { return h.orderID })}
}

const firstSetting = 5

func productWas(c *storage.ProductChange) *storage.Product { return &c.Was }
func productNow(c *storage.ProductChange) *storage.Product { return &c.Now }

func newProductRows(changes []storage.ProductChange) relation {
	return productRows(changes, productNow)
}

// productRows has the key, the counts, and from firstSetting on the settings, of one side of the changes.
func productRows(changes []storage.ProductChange, side func(*storage.ProductChange) *storage.Product) relation {
	type T = storage.ProductChange
	return relation{
		text("sku", changes, func(c *T) string { return side(c).SKU }),
		number("on_hand", changes, func(c *T) int64 { return side(c).OnHand }),
		number("held", changes, func(c *T) int64 { return side(c).Held }),
		number("unshipped", changes, func(c *T) int64 { return side(c).Unshipped }),
		number("version", changes, func(c *T) int64 { return side(c).Version }),
		number("limit_per_customer", changes, func(c *T) int64 { return side(c).LimitPerCustomer }),
		number("limit_since", changes, func(c *T) int64 { return toMicros(side(c).LimitSince) }),
		number("limit_version", changes, func(c *T) int64 { return side(c).LimitVersion }),
		number("sell_from", changes, func(c *T) int64 { return toMicros(side(c).SellFrom) }),
		number("sell_until", changes, func(c *T) int64 { return toMicros(side(c).SellUntil) }),
	}
}

// orderRows has the key, the four columns that can change, and then those that cannot.
func orderRows(orders []storage.Order) relation {
	type T = storage.Order
	return relation{
		text("id", orders, func(o *T) string { return o.ID }),
		text("status", orders, func(o *T) string { return o.Status }),
		text("items", orders, encodeItems),
		number("expires_at", orders, func(o *T) int64 { return toMicros(o.ExpiresAt) }),
		number("version", orders, func(o *T) int64 { return o.Revision }),
		text("customer", orders, func(o *T) string { return o.Customer }),
		number("hold_seconds", orders, func(o *T) int64 { return o.HoldSeconds }),
		number("created_at", orders, func(o *T) int64 { return toMicros(o.CreatedAt) }),
	}
}

// totalRows has the three columns of the key, and then the units.
func totalRows(totals []storage.Total) relation {
	type T = storage.Total
	return relation{
		text("sku", totals, func(t *T) string { return t.SKU }),
		text("customer", totals, func(t *T) string { return t.Customer }),
		number("limit_version", totals, func(t *T) int64 { return t.LimitVersion }),
		number("units", totals, func(t *T) int64 { return t.Units }),
	}
}

func receiptKeys(keys []storage.ReceiptKey) relation {
	type T = storage.ReceiptKey
	return relation{
		text("subject", keys, func(k *T) string { return k.Subject }),
		text("kind", keys, func(k *T) string { return k.Kind }),
		text("id", keys, func(k *T) string { return k.ID }),
	}
}

func receiptRows(receipts []storage.Receipt) relation {
	type T = storage.Receipt
	return append(receiptKeys(pluck(receipts, func(r *T) storage.ReceiptKey { return r.ReceiptKey })),
		text("request", receipts, func(r *T) string { return r.Request }))
}
