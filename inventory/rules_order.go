package inventory

import (
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// changeOrder decides a command on an existing order. A hold that is overdue expires first, so the
// answer does not depend on whether the sweeper got there before.
func (b *batch) changeOrder(c *command) verdict {
	o := b.orders[c.OrderID]
	switch {
	case o == nil && c.Op == opAbandon:
		o = &orderRow{Order: storage.Order{ID: c.OrderID, Status: storage.Cancelled, CreatedAt: b.now, Revision: 1}}
		b.orders[o.ID] = o
	case o == nil:
		return verdict{Refusal: noOrder(c.OrderID)}
	case b.entries+len(o.Lines) > maxBatchLines:
		// The batch was filled without counting the lines of orders that were known only by their ids.
		return verdict{Retry: needsLocks, Order: orderOf(o.Order)}
	case b.overdue(o):
		if !b.covers(o) {
			return b.uncovered(c, o)
		}
		b.expire(o)
	}
	switch c.Op {
	case opConfirm:
		return b.confirm(c, o)
	case opCancel:
		return b.cancel(c, o)
	case opAbandon:
		return b.abandon(c, o)
	case opExtend:
		return b.extend(c, o)
	case opExpire:
		return verdict{}
	case opReturn:
		return b.once(c, o, b.takeBack)
	case opAmend:
		return b.once(c, o, b.amend)
	case opShip:
		return b.once(c, o, b.ship)
	}
	return refused(ErrInvalid, "", "this server does not know how to %q an order", c.Op)
}

func (b *batch) confirm(c *command, o *orderRow) verdict {
	switch {
	case o.Status == storage.Confirmed:
		return o.answer(Unchanged)
	case o.Status == storage.Cancelled:
		return o.refuse()
	case !b.covers(o):
		return b.uncovered(c, o)
	case o.Status == storage.Expired:
		paid := o.Order
		paid.Status = storage.Confirmed
		v := b.allows(o.Customer, convert(o.Lines, func(l storage.Line) claim {
			p := b.products[l.SKU]
			return claim{Item: Item{SKU: l.SKU, Quantity: l.Quantity}, product: p, counted: paid.Counted(l, p.LimitSince)}
		}))
		if v.Refusal != nil {
			v.Refusal = refuse(ErrExpired, "", "order %q expired, and now %v", o.ID, v.Refusal)
		}
		if v.stops() {
			return v
		}
	}
	b.transition(o, storage.Confirmed, KindConfirm)
	return o.answer(Updated)
}

func (b *batch) cancel(c *command, o *orderRow) verdict {
	if o.Status == storage.Expired {
		return o.refuse()
	}
	return b.callOff(c, o)
}

func (b *batch) abandon(c *command, o *orderRow) verdict {
	if o.Status == storage.Confirmed {
		return refused(ErrConfirmed, "", "order %q is confirmed; cancel it if it is not to be delivered", o.ID)
	}
	return b.callOff(c, o)
}

// callOff cancels an order of any status, and gives back what has not left.
func (b *batch) callOff(c *command, o *orderRow) verdict {
	switch {
	case o.Status == storage.Cancelled:
		return o.answer(Unchanged)
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	for _, line := range o.Lines {
		_, _, unshipped := line.Takes(o.Status)
		p := b.products[line.SKU]
		if v := p.allowsOnHand(p.OnHand + unshipped); v.stops() {
			return v
		}
	}
	b.transition(o, storage.Cancelled, KindCancel)
	return o.answer(Updated)
}

// extend never shortens a hold, so that a delayed repeat does no harm.
func (b *batch) extend(c *command, o *orderRow) verdict {
	switch {
	case o.Status == storage.Cancelled || o.Status == storage.Expired:
		return o.refuse()
	case o.Status == storage.Confirmed || !b.after(c.HoldSeconds).After(o.ExpiresAt):
		return o.answer(Unchanged)
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	o.ExpiresAt, o.Revision = b.after(c.HoldSeconds), o.was.Revision+1
	return o.answer(Updated)
}

func (b *batch) overdue(o *orderRow) bool {
	return o.Status == storage.Held && !o.ExpiresAt.After(b.now)
}

func (b *batch) expire(o *orderRow) {
	b.transition(o, storage.Expired, KindExpiry)
	b.expired++
}

// transition gives the order a new status.
func (b *batch) transition(o *orderRow, to string, kind Kind) {
	before := o.Order
	o.Status, o.Revision = to, o.was.Revision+1
	if to == storage.Confirmed || to == storage.Cancelled {
		o.ExpiresAt = time.Time{}
	}
	for _, line := range o.Lines {
		b.retake(&before, &o.Order, line, line, storage.Movement{Kind: string(kind)})
	}
}

// retake has a line give up what it took in the order before, and take anew in the order after. It
// adds that to m, which it makes, and keeps the customer's total in step.
func (b *batch) retake(before, after *storage.Order, was, now storage.Line, m storage.Movement) {
	p := b.products[now.SKU]
	soldBefore, heldBefore, unshippedBefore := was.Takes(before.Status)
	sold, held, unshipped := now.Takes(after.Status)
	m.OrderID, m.HeldDelta, m.UnshippedDelta = after.ID, held-heldBefore, unshipped-unshippedBefore
	m.OnHandDelta += soldBefore - sold
	b.move(p, m)
	if after.Customer != "" && p.LimitPerCustomer > 0 {
		b.bought[storage.Buyer{SKU: p.SKU, Customer: after.Customer}] += after.Counted(now, p.LimitSince) - before.Counted(was, p.LimitSince)
	}
}

// covers reports whether the batch has all the order's products, which are then locked, and the
// customer's total for each that has a limit.
func (b *batch) covers(o *orderRow) bool {
	return !slices.ContainsFunc(o.Lines, func(line storage.Line) bool {
		p := b.products[line.SKU]
		if p == nil || o.Customer == "" || p.LimitPerCustomer == 0 || p.newLimit() {
			return p == nil
		}
		_, read := b.snapshot.Bought[storage.Buyer{SKU: p.SKU, Customer: o.Customer}]
		return !read
	})
}

// uncovered asks for what the order needs. If a product was asked for in vain, somebody deleted its row.
func (b *batch) uncovered(c *command, o *orderRow) verdict {
	for _, line := range o.Lines {
		if b.products[line.SKU] == nil && slices.Contains(c.SKUs, line.SKU) {
			return verdict{Refusal: noProduct(ErrUnknownSKU, line.SKU)}
		}
	}
	return verdict{Retry: needsLocks, Order: orderOf(o.Order)}
}

func (o *orderRow) answer(result Result) verdict {
	return verdict{Result: result, Order: orderOf(o.Order)}
}

// refuse turns a request down because of the order's status.
func (o *orderRow) refuse() verdict {
	code := ErrNotConfirmed
	switch o.Status {
	case storage.Cancelled:
		code = ErrCancelled
	case storage.Expired:
		code = ErrExpired
	}
	return refused(code, "", "order %q is %s", o.ID, o.Status)
}

func noOrder(id string) *Refusal { return refuse(ErrNotFound, "", "there is no order %q", id) }
