package inventory

import (
	"fmt"
	"slices"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// once applies a rule that changes an order's lines, unless it has been applied under the same id.
func (b *batch) once(c *command, o *orderRow, rule func(*command, *orderRow) verdict) verdict {
	request := digestItems(fmt.Appendln(nil, c.Restock), c.Items)
	if earlier, ok := b.earlier(c.receipt()); ok {
		if earlier != request {
			return refused(ErrIDReused, "", "%s %q of order %q had other contents", c.Op, c.ID, o.ID)
		}
		return o.answer(Replayed)
	}
	if v := rule(c, o); v.stops() {
		return v
	}
	b.issued[c.receipt()], o.Revision = request, o.was.Revision+1
	return o.answer(Created)
}

// takeBack takes a return. Units that come back must have left, whether or not a shipment said so.
func (b *batch) takeBack(c *command, o *orderRow) verdict {
	// A cancelled order can still get back what was shipped before.
	switch isOut := func(l storage.Line) bool { return l.Shipped > l.Returned }; {
	case o.Status != storage.Confirmed && !slices.ContainsFunc(o.Lines, isOut):
		return o.refuse()
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	lines := bySKU(o.Lines)
	for _, item := range c.Items {
		line := lines[item.SKU]
		if sold, _, _ := line.Takes(o.Status); item.Quantity > sold {
			return refused(ErrExceedsSold, item.SKU, "order %q does not have %d of product %q left to return", o.ID, item.Quantity, item.SKU)
		}
		if p := b.products[item.SKU]; c.Restock {
			if v := p.allowsOnHand(p.OnHand + item.Quantity); v.stops() {
				return v
			}
		}
		line.Returned += item.Quantity
		line.Shipped = max(line.Shipped, line.Returned)
		lines[item.SKU] = line
	}
	b.replaceLines(c, o, o.updated(lines))
	return verdict{}
}

// ship marks the command's items as shipped, or all that is left if it has none.
func (b *batch) ship(c *command, o *orderRow) verdict {
	switch {
	case o.Status != storage.Confirmed:
		return o.refuse()
	case !b.covers(o):
		return b.uncovered(c, o)
	}
	items := c.Items
	if len(items) == 0 {
		items = convert(o.Lines, func(l storage.Line) Item { return Item{SKU: l.SKU, Quantity: l.Quantity - l.Shipped} })
	}
	lines := bySKU(o.Lines)
	for _, item := range items {
		line := lines[item.SKU]
		if left := line.Quantity - line.Shipped; item.Quantity > left {
			return refused(ErrExceedsSold, item.SKU, "order %q has %d of product %q left to ship, not %d", o.ID, left, item.SKU, item.Quantity)
		}
		line.Shipped += item.Quantity
		lines[item.SKU] = line
	}
	b.replaceLines(c, o, o.updated(lines))
	return verdict{}
}

// amend replaces the order's lines. What it adds is sold as in a new order. A line that grows counts
// toward a limit as if it were placed now, or an order from before a sale would be a way around it.
func (b *batch) amend(c *command, o *orderRow) verdict {
	switch {
	case o.Status == storage.Cancelled || o.Status == storage.Expired:
		return o.refuse()
	case !b.covers(o) || c.Customer != o.Customer:
		return b.uncovered(c, o)
	}
	old := bySKU(o.Lines)
	var claims []claim
	lines := convert(c.Items, func(item Item) storage.Line {
		was := old[item.SKU]
		now := was
		now.SKU, now.Quantity = item.SKU, item.Quantity
		if now.Quantity > was.Quantity {
			now.RaisedAt = b.now
			more := claim{Item: item, product: b.products[item.SKU], own: was.Quantity, counted: now.Quantity - now.Returned}
			if more.product != nil {
				more.counted -= o.Counted(was, more.product.LimitSince)
			}
			claims = append(claims, more)
		}
		return now
	})
	if v := b.allowsCuts(o, bySKU(lines)); v.stops() {
		return v
	}
	if v := b.sell(o.Customer, claims); v.stops() {
		return v
	}
	o.FirstItems = o.firstItems()
	b.replaceLines(c, o, lines)
	return verdict{}
}

// allowsCuts decides whether the order can give back what the new lines no longer have.
func (b *batch) allowsCuts(o *orderRow, lines map[string]storage.Line) verdict {
	for _, was := range o.Lines {
		quantity := lines[was.SKU].Quantity
		if quantity < was.Shipped {
			return refused(ErrBelowShipped, was.SKU, "order %q cannot have %d of product %q: %d are shipped or returned", o.ID, quantity, was.SKU, was.Shipped)
		}
		if p := b.products[was.SKU]; o.Status == storage.Confirmed && quantity < was.Quantity {
			if v := p.allowsOnHand(p.OnHand + was.Quantity - quantity); v.stops() {
				return v
			}
		}
	}
	return verdict{}
}

// replaceLines gives the order new lines, with a ledger entry for each that is added, changed or gone.
func (b *batch) replaceLines(c *command, o *orderRow, lines []storage.Line) {
	old := bySKU(o.Lines)
	replace := func(now storage.Line) {
		m, was := storage.Movement{Kind: string(c.Op), ID: c.ID}, old[now.SKU]
		if !c.Restock {
			m.OnHandDelta = was.Returned - now.Returned // written off
		}
		if was != now {
			b.retake(&o.Order, &o.Order, was, now, m)
		}
		delete(old, now.SKU)
	}
	for _, line := range lines {
		replace(line)
	}
	for sku := range old {
		replace(storage.Line{SKU: sku})
	}
	o.Lines = lines
}

// updated returns the order's lines as the map has them. The snapshot shares the old ones.
func (o *orderRow) updated(lines map[string]storage.Line) []storage.Line {
	return convert(o.Lines, func(l storage.Line) storage.Line { return lines[l.SKU] })
}

func bySKU(lines []storage.Line) map[string]storage.Line {
	index := make(map[string]storage.Line, len(lines))
	for _, line := range lines {
		index[line.SKU] = line
	}
	return index
}
