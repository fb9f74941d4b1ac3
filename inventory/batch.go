package inventory

import (
	"maps"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// batch is the state that rules work on: a snapshot, and what earlier commands made of it.
// It does no I/O and has no clock of its own.
type batch struct {
	now      time.Time
	snapshot storage.Snapshot
	products map[string]*product
	orders   map[string]*orderRow
	// issued and bought have only what differs from the snapshot.
	issued map[storage.ReceiptKey]string
	bought map[storage.Buyer]int64
	// placed counts the orders that were accepted, and expired the holds that were ended for their age.
	placed, expired int
	entries         int // of the ledger
	unweighed       int // lines of large orders whose commands did not name them
}

type product struct {
	storage.Product
	was     storage.Product // zero for a new product
	entries []storage.Entry
}

type orderRow struct {
	storage.Order
	was storage.Order // zero for a new order
}

// decide applies the commands to the snapshot, in order. It leaves the snapshot as it is.
func decide(snapshot storage.Snapshot, commands []*command) (*batch, []verdict) {
	b := &batch{
		now: snapshot.Now, snapshot: snapshot,
		products: make(map[string]*product, len(snapshot.Products)),
		orders:   make(map[string]*orderRow, len(commands)),
		issued:   make(map[storage.ReceiptKey]string),
		bought:   make(map[storage.Buyer]int64),
	}
	products := make([]product, len(snapshot.Products))
	for i, p := range snapshot.Products {
		products[i] = product{Product: p, was: p}
		b.products[p.SKU] = &products[i]
	}
	for _, order := range snapshot.Orders {
		b.orders[order.ID] = &orderRow{Order: order, was: order}
	}
	return b, convert(commands, b.apply)
}

func (b *batch) apply(c *command) verdict {
	if slices.Contains(b.snapshot.Unread, c.OrderID) || !b.makeRoom(c) {
		return verdict{Retry: needsRoom}
	}
	switch c.Op {
	case opPlace:
		return b.place(c)
	case opChange:
		return b.change(&c.Changes[0])
	case opAtomic:
		return b.changeAll(c.Changes)
	}
	return b.changeOrder(c)
}

// makeRoom reports whether the batch can afford the command's verdict, which has a copy of its order.
// A thousand confirms of one order of a thousand lines weigh little in the queue, but not in memory.
func (b *batch) makeRoom(c *command) bool {
	const smallOrder = 32 // lines
	o := b.orders[c.OrderID]
	if o == nil || len(o.Lines) <= max(len(c.SKUs), smallOrder) {
		return true
	}
	b.unweighed += len(o.Lines)
	return b.unweighed <= maxQueuedLines/2
}

// move is the one place where stock changes, so none changes without a ledger entry.
func (b *batch) move(p *product, m storage.Movement) {
	p.Add(m)
	p.entries = append(p.entries, storage.Entry{SKU: p.SKU, At: b.now, Movement: m, Counts: p.Counts})
	b.entries++
}

// earlier returns the request that was carried out under the key, if one was.
func (b *batch) earlier(key storage.ReceiptKey) (request string, ok bool) {
	if request, ok = b.issued[key]; !ok {
		request, ok = b.snapshot.Receipts[key]
	}
	return request, ok
}

// changes returns what the batch has to write, and whether there is anything.
func (b *batch) changes() (storage.Changes, bool) {
	c := storage.Changes{
		NewOrders:   make([]storage.Order, 0, b.placed),
		Products:    make([]storage.ProductChange, 0, len(b.snapshot.Products)),
		NewProducts: make([]storage.ProductChange, 0, len(b.products)-len(b.snapshot.Products)),
		Receipts:    make([]storage.Receipt, 0, len(b.issued)),
	}
	for _, id := range slices.Sorted(maps.Keys(b.orders)) {
		if o := b.orders[id]; o.was.Revision == 0 {
			c.NewOrders = append(c.NewOrders, o.Order)
		} else if o.Revision != o.was.Revision {
			c.Orders = append(c.Orders, storage.OrderChange{Was: o.was, Now: o.Order})
		}
	}
	// A product that did not change is written too: answers rest on it, so it must be as it was read.
	for _, sku := range slices.Sorted(maps.Keys(b.products)) {
		p, list := b.products[sku], &c.Products
		if p.was.SKU == "" {
			list = &c.NewProducts
		}
		*list = append(*list, storage.ProductChange{Was: p.was, Now: p.Product, Entries: p.entries})
	}
	for _, key := range slices.SortedFunc(maps.Keys(b.issued), compareReceipts) {
		c.Receipts = append(c.Receipts, storage.Receipt{ReceiptKey: key, Request: b.issued[key]})
	}
	b.addTotals(&c)
	return c, b.entries+len(c.NewOrders)+len(c.Orders)+len(c.Receipts)+len(c.NewTotals) > 0
}

// addTotals also stores a total that the store had to add up and that did not change, or a customer
// who is at the limit would have all their orders read at each attempt.
func (b *batch) addTotals(c *storage.Changes) {
	for _, buyer := range slices.SortedFunc(maps.Keys(b.snapshot.Bought), compareBuyers) {
		p, read := b.products[buyer.SKU], b.snapshot.Bought[buyer]
		total := storage.Total{Buyer: buyer, LimitVersion: p.LimitVersion, Units: read.Units + b.bought[buyer]}
		switch {
		case p.newLimit():
		case read.Stored && total.Units != read.Units:
			c.Totals = append(c.Totals, total)
		case !read.Stored && total.Units > 0:
			c.NewTotals = append(c.NewTotals, total)
		}
	}
}
