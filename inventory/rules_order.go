package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"time"
)

// orderCommand applies a rule to an existing order. A hold that is overdue expires first, so the
// answer does not depend on whether the sweeper got there before.
func orderCommand(id string, rule func(*batch, *command, *orderRow) verdict) command {
	return command{orderID: id, rule: func(b *batch, c *command) verdict {
		o := b.orders[id]
		if o == nil {
			return verdict{err: noOrder(id)}
		}
		if b.overdue(o) {
			if !b.covers(o) {
				return b.uncovered(c, o)
			}
			b.expire(o)
		}
		return rule(b, c, o)
	}}
}

// expireCommand expires the order if it is still overdue.
func expireCommand(order Order) command {
	c := orderCommand(order.ID, func(*batch, *command, *orderRow) verdict { return verdict{} })
	c.skus = skusOf(order.Items)
	return c
}

func extendCommand(id string, seconds int64) command {
	return orderCommand(id, func(b *batch, c *command, o *orderRow) verdict { return b.extend(c, o, seconds) })
}

func returnCommand(r Return, lines []Line) command {
	hash := sha256.New()
	fmt.Fprintln(hash, r.Restock)
	for _, item := range canonical(lines) {
		fmt.Fprintf(hash, "%q %d\n", item.SKU, item.Quantity)
	}
	request := hex.EncodeToString(hash.Sum(nil))
	c := orderCommand(r.OrderID, func(b *batch, c *command, o *orderRow) verdict {
		if earlier, ok := b.receipts[c.receipt]; !ok {
			return b.takeBack(c, o, lines, r.Restock, request)
		} else if earlier != request {
			return verdict{err: refuse(ErrIDReused, "", "return %q of order %q had other contents", r.ID, o.ID)}
		}
		return verdict{result: Replayed, order: o.Order}
	})
	c.receipt = ReceiptKey{Kind: KindReturn, Subject: r.OrderID, ID: r.ID}
	return c
}

func (b *batch) confirm(c *command, o *orderRow) verdict {
	switch {
	case o.Status == Confirmed:
		return verdict{order: o.Order}
	case o.Status == Cancelled:
		return o.refuse()
	case !b.covers(o):
		return b.uncovered(c, o)
	case o.Status == Expired && c.customer != o.Customer:
		return verdict{retry: needsLocks, order: o.Order} // to have the customer's purchases read
	case o.Status == Expired:
		if v, ok := b.allows(&o.Order); !ok {
			if v.err != nil {
				v.err = refuse(ErrExpired, "", "order %q expired, and now %v", o.ID, v.err)
			}
			return v
		}
	}
	b.transition(o, Confirmed, KindConfirm)
	return verdict{order: o.Order}
}

func (b *batch) cancel(c *command, o *orderRow) verdict {
	switch {
	case o.Status == Cancelled:
		return verdict{order: o.Order}
	case o.Status == Expired:
		return o.refuse()
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	for i, line := range o.Items {
		if p := b.products[line.SKU]; o.Status == Confirmed {
			if v := p.allowsOnHand(p.OnHand + o.counted(i)); v.err != nil {
				return v
			}
		}
	}
	b.transition(o, Cancelled, KindCancel)
	return verdict{order: o.Order}
}

// extend never shortens a hold, so that a delayed repeat does no harm.
func (b *batch) extend(c *command, o *orderRow, seconds int64) verdict {
	switch {
	case o.Status == Cancelled || o.Status == Expired:
		return o.refuse()
	case o.Status == Confirmed || !b.after(seconds).After(o.ExpiresAt):
		return verdict{order: o.Order}
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	o.ExpiresAt, o.Version = b.after(seconds), o.was.Version+1
	return verdict{order: o.Order}
}

func (b *batch) takeBack(c *command, o *orderRow, lines []Line, restock bool, request string) verdict {
	switch {
	case o.Status != Confirmed:
		return o.refuse()
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	items := slices.Clone(o.Items) // earlier verdicts share the old ones
	for _, line := range lines {
		i := slices.IndexFunc(items, func(sold Line) bool { return sold.SKU == line.SKU })
		if i < 0 || line.Quantity > o.counted(i) {
			return verdict{err: refuse(ErrExceedsSold, line.SKU, "order %q does not have %d of product %q left to return", o.ID, line.Quantity, line.SKU)}
		}
		if p := b.products[line.SKU]; restock {
			if v := p.allowsOnHand(p.OnHand + line.Quantity); v.err != nil {
				return v
			}
		}
		items[i].Returned += line.Quantity
	}
	for _, line := range lines {
		m := Movement{Kind: KindReturn, OrderID: o.ID, ID: c.receipt.ID}
		if restock {
			m.OnHandDelta = line.Quantity
		}
		b.products[line.SKU].move(m)
		b.count(o, line.SKU, -line.Quantity)
	}
	o.Items, o.Version = items, o.was.Version+1
	b.issue(c, request)
	return verdict{result: Created, order: o.Order}
}

func (b *batch) overdue(o *orderRow) bool { return o.Status == Held && !o.ExpiresAt.After(b.now) }

func (b *batch) expire(o *orderRow) { b.transition(o, Expired, KindExpiry) }

// transition gives the order a new status: each line gives up what it took, and takes anew.
func (b *batch) transition(o *orderRow, to Status, kind Kind) {
	for _, line := range o.Items {
		soldBefore, heldBefore := line.takes(o.Status)
		sold, held := line.takes(to)
		b.products[line.SKU].move(Movement{Kind: kind, OrderID: o.ID, OnHandDelta: soldBefore - sold, HeldDelta: held - heldBefore})
		b.count(o, line.SKU, sold+held-soldBefore-heldBefore)
	}
	o.Status, o.Version = to, o.was.Version+1
	if to == Confirmed || to == Cancelled {
		o.ExpiresAt = time.Time{}
	}
}

// takes returns the units that the line has taken from stock, in an order with the status.
func (l Line) takes(status Status) (sold, held int64) {
	switch status {
	case Confirmed:
		return l.Quantity - l.Returned, 0
	case Held:
		return 0, l.Quantity
	}
	return 0, 0
}

// counted returns what line i counts toward the customer's limit.
func (o *Order) counted(i int) int64 {
	sold, held := o.Items[i].takes(o.Status)
	return sold + held
}

func (b *batch) count(o *orderRow, sku string, units int64) {
	if o.Customer != "" && b.products[sku].limits(&o.Order) {
		b.bought[Buyer{sku, o.Customer}] += units
	}
}

// covers reports whether all the order's products are in the batch, and so are locked.
func (b *batch) covers(o *orderRow) bool { return b.missing(o) < 0 }

func (b *batch) missing(o *orderRow) int {
	return slices.IndexFunc(o.Items, func(line Line) bool { return b.products[line.SKU] == nil })
}

// uncovered asks for the order's locks. If the command has them, somebody deleted a product's row.
func (b *batch) uncovered(c *command, o *orderRow) verdict {
	if c.skus != nil {
		return verdict{err: noProduct(ErrUnknownSKU, o.Items[b.missing(o)].SKU)}
	}
	return verdict{retry: needsLocks, order: o.Order}
}

// refuse turns a request down because of the order's status.
func (o *orderRow) refuse() verdict {
	code := ErrNotConfirmed
	switch o.Status {
	case Cancelled:
		code = ErrCancelled
	case Expired:
		code = ErrExpired
	}
	return verdict{err: refuse(code, "", "order %q is %s", o.ID, o.Status)}
}

func noOrder(id string) error { return refuse(ErrNotFound, "", "there is no order %q", id) }
