package inventory

import (
	"context"
	"errors"
	"time"
)

// ErrConflict is what a [Store] returns for a write that took no effect because of another writer.
var ErrConflict = errors.New("rows changed since they were read")

// Store keeps stock durably, and holds no business rule. Package sqlstore implements it.
// Text compares and sorts as bytes, and times are kept to the microsecond. Only the author of a
// store needs this interface, or the types that it alone names.
type Store interface {
	// Read returns the rows that exist of those asked for, all from one snapshot.
	Read(ctx context.Context, query Query) (Snapshot, error)
	// Write commits all the changes durably, or none. It returns an error that wraps [ErrConflict]
	// if a new row exists, or another is locked, is not as it was, or would break a constraint.
	// After any other error, the outcome is unknown.
	Write(ctx context.Context, changes Changes) error
	// Locked returns, without waiting, those of the products whose rows another transaction has locked.
	Locked(ctx context.Context, skus []string) ([]string, error)

	// Levels lists by SKU the products whose SKU starts with prefix.
	Levels(ctx context.Context, prefix string, page Paging) ([]Level, error)
	// Orders lists by id the orders that have the status, or all if it is empty.
	Orders(ctx context.Context, status Status, page Paging) ([]Order, error)
	// Overdue lists the held orders that expire by the time given, by expiry and then id,
	// starting behind the order after.
	Overdue(ctx context.Context, at time.Time, after Order, limit int) ([]Order, error)
	// Ledger lists in order the product's runs whose version is from first to last.
	Ledger(ctx context.Context, sku string, first, last int64) ([]Run, error)
	// History returns the levels of the SKUs above after and up to last, and passes each of those
	// SKUs' runs to visit, all from one snapshot. An empty last means no end.
	History(ctx context.Context, after, last string, visit func(Run)) ([]Level, error)

	// AddSales adds to the counts of sales, and forgets those from before oldest.
	AddSales(ctx context.Context, sales []Sales, oldest time.Time) error
	// Sales lists the seconds since the time given that had any sales.
	Sales(ctx context.Context, since time.Time) ([]Sales, error)
}

// Query names the rows that a batch needs. No list has repeats.
type Query struct {
	SKUs     []string
	OrderIDs []string
	Receipts []ReceiptKey
	Buyers   []Buyer
	// Overdue names products to search for holds that expire by OverdueAt.
	Overdue   []string
	OverdueAt time.Time
}

// Snapshot answers a [Query].
type Snapshot struct {
	// Now is the time on the database's clock.
	Now      time.Time
	Levels   []Level
	Orders   []Order
	Receipts map[ReceiptKey]string
	// Bought sums each buyer's purchases since the product's LimitSince, if the product has a limit.
	Bought map[Buyer]int64
	// Overdue has the earliest expiry of each product's overdue holds.
	Overdue map[string]time.Time
}

// Changes is what a batch writes. Each list is sorted by its key, so that writers cannot deadlock.
type Changes struct {
	NewLevels []Level
	Levels    []LevelChange
	NewOrders []Order
	// Each of Orders replaces the stored order, whose Version must be one less.
	Orders       []Order
	NewPurchases []Purchase
	Purchases    []Purchase
	Receipts     []Receipt
	Ledger       []Run
}

// LevelChange replaces a level, which must still be as Was has it.
type LevelChange struct{ Was, Now Level }

// Buyer is one customer of one product.
type Buyer struct{ SKU, Customer string }

// Purchase is what one order counts toward a buyer's limit.
type Purchase struct {
	Buyer
	PlacedAt time.Time
	OrderID  string
	Quantity int64
}

// ReceiptKey identifies an adjustment of a product, or a return from an order.
type ReceiptKey struct {
	Kind Kind
	// Subject is the SKU, or the order's id.
	Subject, ID string
}

// Receipt records that a request was carried out.
type Receipt struct {
	ReceiptKey
	// Request tells a replay from another request with the same id.
	Request string
}

// Run is consecutive ledger entries of one product from one batch. Storing them as one row keeps
// the ledger of a hot product almost free.
type Run struct {
	SKU       string
	At        time.Time
	Movements []Movement
	// Counts are those after the last movement.
	Counts
}

// maxRun bounds the movements in a run, and so what a page of the ledger reads in vain.
const maxRun = 100

// entries unpacks the run.
func (r Run) entries() []Entry {
	entries := make([]Entry, len(r.Movements))
	counts := r.Counts
	for i := len(entries) - 1; i >= 0; i-- {
		entries[i] = Entry{At: r.At, Movement: r.Movements[i], Counts: counts}
		counts.add(r.Movements[i], -1)
	}
	return entries
}

// add applies a movement, or undoes it if sign is -1.
func (c *Counts) add(m Movement, sign int64) {
	c.OnHand += sign * m.OnHandDelta
	c.Held += sign * m.HeldDelta
	c.Version += sign
}

func (l Level) counts() Counts { return Counts{OnHand: l.OnHand, Held: l.Held, Version: l.Version} }
