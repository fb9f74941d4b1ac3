package inventory

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

func (b *batch) place(c *command) verdict {
	if o := b.orders[c.OrderID]; o != nil {
		return b.replay(c, o)
	}
	o := &orderRow{Order: storage.Order{ID: c.OrderID, Customer: c.Customer, HoldSeconds: c.HoldSeconds, CreatedAt: b.now}}
	o.Lines = convert(c.Items, func(item Item) storage.Line { return storage.Line{SKU: item.SKU, Quantity: item.Quantity} })
	claims := convert(c.Items, func(item Item) claim { return claim{Item: item, product: b.products[item.SKU], counted: item.Quantity} })
	if v := b.sell(o.Customer, claims); v.stops() {
		return v
	}
	b.orders[o.ID] = o
	b.placed++
	if o.HoldSeconds == 0 {
		b.transition(o, storage.Confirmed, KindSale)
	} else {
		o.ExpiresAt = b.after(o.HoldSeconds)
		b.transition(o, storage.Held, KindHold)
	}
	return o.answer(Created)
}

// replay answers a cart whose id is taken.
func (b *batch) replay(c *command, o *orderRow) verdict {
	switch {
	case len(o.Lines) == 0:
		return refused(ErrCancelled, "", "order %q was abandoned before it arrived", o.ID)
	case o.Customer != c.Customer || o.HoldSeconds != c.HoldSeconds || o.firstItems() != digestItems(nil, c.Items):
		return refused(ErrIDReused, "", "order %q was placed with other contents", o.ID)
	case b.overdue(o) && b.covers(o):
		b.expire(o)
	}
	return o.answer(Replayed)
}

// claim is an order's wish to have Quantity of a product, where it has own.
type claim struct {
	Item
	product *product // nil if there is none
	own     int64
	// counted is what that would add to the customer's total, if the product has a limit.
	counted int64
}

// sell decides whether a customer may buy more. If so, the caller must go on to take the units.
func (b *batch) sell(customer string, claims []claim) verdict {
	for _, c := range claims {
		if c.product == nil {
			return verdict{Refusal: noProduct(ErrUnknownSKU, c.SKU)}
		}
	}
	for _, c := range claims {
		if p := c.product; !p.SellUntil.IsZero() && !b.now.Before(p.SellUntil) {
			return refused(ErrNotOnSale, p.SKU, "product %q was on sale until %s", p.SKU, p.SellUntil.Format(time.RFC3339))
		} else if b.now.Before(p.SellFrom) {
			return refused(ErrNotOnSale, p.SKU, "product %q goes on sale at %s", p.SKU, p.SellFrom.Format(time.RFC3339))
		}
	}
	for _, c := range claims {
		if customer == "" && c.product.LimitPerCustomer > 0 {
			return refused(ErrCustomerRequired, c.SKU, "product %q has a limit for each customer, so the order needs a customer", c.SKU)
		}
	}
	v := b.allows(customer, claims)
	if !v.stops() {
		for _, c := range claims {
			c.product.startLimit(b.now)
		}
	}
	return v
}

// allows decides whether the limits and the stock have room for the claims.
func (b *batch) allows(customer string, claims []claim) verdict {
	for _, c := range claims {
		p := c.product
		if customer == "" || p.LimitPerCustomer == 0 || c.counted == 0 {
			continue
		}
		if p.newLimit() {
			return verdict{Retry: needsFreshRow}
		}
		buyer := storage.Buyer{SKU: p.SKU, Customer: customer}
		if has := b.snapshot.Bought[buyer].Units + b.bought[buyer]; has+c.counted > p.LimitPerCustomer {
			v := refused(ErrLimitExceeded, p.SKU, "product %q is limited to %d for each customer, and this one has %d", p.SKU, p.LimitPerCustomer, has)
			v.blameHolds(p)
			return v
		}
	}
	var v verdict
	for _, c := range claims {
		p := c.product
		available := p.OnHand - p.Held + c.own
		if c.Quantity <= available {
			continue
		}
		if v.Refusal == nil {
			v = refused(ErrOutOfStock, p.SKU, "product %q has %d available, and the order needs %d", p.SKU, available, c.Quantity)
		}
		v.Refusal.Shortages = append(v.Refusal.Shortages, Shortage{SKU: p.SKU, Requested: c.Quantity, Available: available})
		if c.Quantity-c.own <= p.OnHand {
			v.blameHolds(p)
		}
	}
	return v
}

// newLimit reports whether the snapshot's totals are for a limit that no longer applies.
func (p *product) newLimit() bool { return p.LimitVersion != p.was.LimitVersion }

// startLimit brings a start that is still ahead forward to now, so that the order being placed counts.
func (p *product) startLimit(now time.Time) {
	if p.LimitPerCustomer > 0 && p.LimitSince.After(now) {
		p.LimitSince, p.LimitVersion = now, p.Version+1
	}
}

func (b *batch) after(seconds int64) time.Time {
	return b.now.Add(time.Duration(seconds) * time.Second)
}

// firstItems is a digest of the items that the order was placed with.
func (o *orderRow) firstItems() string {
	if o.FirstItems != "" {
		return o.FirstItems
	}
	return digestItems(nil, convert(o.Lines, func(l storage.Line) Item { return Item{SKU: l.SKU, Quantity: l.Quantity} }))
}

// digestItems is the same whatever the order of the items. It is stored, so its form cannot change.
func digestItems(prefix []byte, items []Item) string {
	for _, item := range slices.SortedFunc(slices.Values(items), func(a, b Item) int { return cmp.Compare(a.SKU, b.SKU) }) {
		prefix = fmt.Appendf(prefix, "%q %d\n", item.SKU, item.Quantity)
	}
	return digest(prefix)
}
