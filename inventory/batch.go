package inventory

import (
	"cmp"
	"maps"
	"slices"
	"strings"
	"time"
)

// command is a request as the rules see it: the rows that it needs, and the rule that decides it.
type command struct {
	// skus are the products to lock and read. A command on an existing order starts with none,
	// and learns them and the customer from a first reading.
	skus     []string
	orderID  string
	customer string
	receipt  ReceiptKey
	// rule reads and changes nothing but the batch, so a command may be decided any number of times.
	rule func(*batch, *command) verdict
}

// verdict is a rule's answer.
type verdict struct {
	result Result
	level  Level
	order  Order
	err    error
	// unlessOverdue names a product whose holds, if any are overdue, could reverse the refusal.
	unlessOverdue string
	// retry, unless zero, says why this is no answer yet.
	retry retry
}

// retry is a reason to decide a command again in a later batch.
type retry int

const (
	needsLocks    retry = iota + 1 // the verdict's order says which products to lock
	needsFreshRow                  // what was read does not do, or no longer holds
	needsExpiry                    // overdue holds stand in its way
)

// batch is the state that rules work on: a snapshot, and what earlier commands made of it.
// It does no I/O and has no clock of its own.
type batch struct {
	now      time.Time
	products map[string]*product
	orders   map[string]*orderRow
	receipts map[ReceiptKey]string
	bought   map[Buyer]int64
	issued   []Receipt
}

type product struct {
	Level
	was       Level
	isNew     bool
	movements []Movement
	// newLimit says that batch.bought was summed for a limit that no longer applies.
	newLimit bool
}

type orderRow struct {
	Order
	was Order // zero for a new order
}

// queryFor names the rows that the commands need.
func queryFor(commands []*command) Query {
	var q Query
	for _, c := range commands {
		q.SKUs = append(q.SKUs, c.skus...)
		if c.orderID != "" {
			q.OrderIDs = append(q.OrderIDs, c.orderID)
		}
		if c.receipt.ID != "" {
			q.Receipts = append(q.Receipts, c.receipt)
		}
		if c.customer != "" {
			for _, sku := range c.skus {
				q.Buyers = append(q.Buyers, Buyer{SKU: sku, Customer: c.customer})
			}
		}
	}
	q.SKUs = distinct(q.SKUs, strings.Compare)
	q.OrderIDs = distinct(q.OrderIDs, strings.Compare)
	q.Receipts = distinct(q.Receipts, compareReceipts)
	q.Buyers = distinct(q.Buyers, compareBuyers)
	return q
}

// decide applies the commands to the snapshot, in order.
func decide(snapshot Snapshot, commands []*command) (*batch, []verdict) {
	b := &batch{
		now:      snapshot.Now,
		products: make(map[string]*product, len(snapshot.Levels)),
		orders:   make(map[string]*orderRow, len(commands)),
		receipts: make(map[ReceiptKey]string),
		bought:   make(map[Buyer]int64),
	}
	maps.Copy(b.receipts, snapshot.Receipts)
	maps.Copy(b.bought, snapshot.Bought)
	for _, level := range snapshot.Levels {
		b.products[level.SKU] = &product{Level: level, was: level}
	}
	for _, order := range snapshot.Orders {
		b.orders[order.ID] = &orderRow{Order: order, was: order}
	}
	verdicts := make([]verdict, len(commands))
	for i, c := range commands {
		verdicts[i] = c.rule(b, c)
	}
	return b, verdicts
}

// move is the one place where stock changes, so none changes without a ledger entry.
func (p *product) move(m Movement) {
	p.OnHand += m.OnHandDelta
	p.Held += m.HeldDelta
	p.Available = p.OnHand - p.Held
	p.Version++
	p.movements = append(p.movements, m)
}

// issue records that the command has been carried out.
func (b *batch) issue(c *command, request string) {
	b.receipts[c.receipt] = request
	b.issued = append(b.issued, Receipt{ReceiptKey: c.receipt, Request: request})
}

// changes returns what the batch has to write, and whether there is anything.
func (b *batch) changes() (Changes, bool) {
	changes := Changes{
		NewOrders: make([]Order, 0, len(b.orders)), Receipts: b.issued,
		Levels: make([]LevelChange, 0, len(b.products)), Ledger: make([]Run, 0, len(b.products)),
	}
	for _, id := range slices.Sorted(maps.Keys(b.orders)) {
		changes.addOrder(b.orders[id])
	}
	// A level that did not change is written too: answers rest on it, so it must be as it was read.
	for _, sku := range slices.Sorted(maps.Keys(b.products)) {
		changes.addProduct(b.products[sku], b.now)
	}
	slices.SortFunc(changes.Receipts, func(a, b Receipt) int { return compareReceipts(a.ReceiptKey, b.ReceiptKey) })
	slices.SortFunc(changes.NewPurchases, comparePurchases)
	slices.SortFunc(changes.Purchases, comparePurchases)
	return changes, len(changes.Ledger) > 0 || len(changes.Orders) > 0
}

func (c *Changes) addProduct(p *product, now time.Time) {
	if p.isNew {
		c.NewLevels = append(c.NewLevels, p.Level)
	} else {
		c.Levels = append(c.Levels, LevelChange{Was: p.was, Now: p.Level})
	}
	counts := p.was.counts()
	for movements := range slices.Chunk(p.movements, maxRun) {
		for _, m := range movements {
			counts.add(m, 1)
		}
		c.Ledger = append(c.Ledger, Run{SKU: p.SKU, At: now, Movements: movements, Counts: counts})
	}
}

func (c *Changes) addOrder(o *orderRow) {
	isNew := o.was.Version == 0
	switch {
	case isNew:
		c.NewOrders = append(c.NewOrders, o.Order)
	case o.Version != o.was.Version:
		c.Orders = append(c.Orders, o.Order)
	}
	if o.Customer == "" {
		return
	}
	for i, line := range o.Items {
		purchase := Purchase{Buyer{line.SKU, o.Customer}, o.CreatedAt, o.ID, o.counted(i)}
		switch {
		case isNew:
			c.NewPurchases = append(c.NewPurchases, purchase)
		case purchase.Quantity != o.was.counted(i):
			c.Purchases = append(c.Purchases, purchase)
		}
	}
}

func distinct[T comparable](list []T, compare func(a, b T) int) []T {
	slices.SortFunc(list, compare)
	return slices.Compact(list)
}

func compareBuyers(a, b Buyer) int {
	return cmp.Or(cmp.Compare(a.SKU, b.SKU), cmp.Compare(a.Customer, b.Customer))
}

func comparePurchases(a, b Purchase) int {
	return cmp.Or(compareBuyers(a.Buyer, b.Buyer), a.PlacedAt.Compare(b.PlacedAt), cmp.Compare(a.OrderID, b.OrderID))
}

func compareReceipts(a, b ReceiptKey) int {
	return cmp.Or(cmp.Compare(a.Kind, b.Kind), cmp.Compare(a.Subject, b.Subject), cmp.Compare(a.ID, b.ID))
}
