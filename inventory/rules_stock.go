package inventory

import (
	"crypto/sha256"
	"encoding/hex"
	"fmt"
	"slices"
	"strconv"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// maxClockSkew is how far a caller's "now" may be ahead of the store's.
const maxClockSkew = time.Minute

// plan is a change to a product that has been decided and not yet made.
type plan struct {
	verdict
	// next is the product with its new settings, but with its counts as they still are.
	next        storage.Product
	onHandDelta int64
}

func (b *batch) change(c *stockChange) verdict { return b.carryOut(c, b.plan(c)) }

// changeAll makes all the changes or none. Each is of another product, so none affects another's plan.
func (b *batch) changeAll(changes []stockChange) verdict {
	plans := make([]plan, len(changes))
	for i := range changes {
		if plans[i] = b.plan(&changes[i]); plans[i].stops() {
			return plans[i].verdict
		}
	}
	// To replay one side of a transfer and carry out the other would make units out of nothing.
	replayed := slices.IndexFunc(plans, func(p plan) bool { return p.Result == Replayed })
	if replayed >= 0 && slices.ContainsFunc(plans, func(p plan) bool { return p.Result == Created || p.Result == Updated }) {
		c := changes[replayed]
		return refused(ErrIDReused, c.SKU, "id %q was used for product %q together with other changes than these", c.ID, c.SKU)
	}
	outcomes := make([]Outcome, len(changes))
	for i := range changes {
		outcomes[i] = outcomeOf(changes[i].SKU, b.carryOut(&changes[i], plans[i]))
	}
	return verdict{Outcomes: outcomes}
}

func (b *batch) plan(c *stockChange) plan {
	p, result := b.products[c.SKU], Updated
	switch {
	case p != nil:
	case !c.Create:
		return plan{verdict: verdict{Refusal: noProduct(ErrNotFound, c.SKU)}}
	case slices.Contains(b.snapshot.Deleted, c.SKU):
		return plan{verdict: refused(ErrRowDeleted, c.SKU,
			"the row of product %q was deleted from the store, but its ledger remains; set this product by itself to restore it", c.SKU)}
	default:
		p, result = &product{Product: storage.Product{SKU: c.SKU}}, Created
	}
	if earlier, ok := b.earlier(c.receipt()); ok {
		switch {
		case earlier == c.request():
			return plan{verdict: verdict{Result: Replayed}}
		case c.Delta.Given:
			return plan{verdict: refused(ErrIDReused, c.SKU, "adjustment %q of product %q had delta %s", c.ID, c.SKU, earlier)}
		default:
			return plan{verdict: refused(ErrIDReused, c.SKU, "%s %q of product %q had other contents", c.kind(), c.ID, c.SKU)}
		}
	}
	if version := c.IfVersion.or(p.Version); version != p.Version {
		return plan{verdict: refused(ErrVersionMoved, c.SKU, "product %q is at version %d, not %d", c.SKU, p.Version, version)}
	}
	next := c.settings(p.Product)
	// A product that was discontinued before its launch has such times, and an import may repeat them.
	if until := c.SellUntil.Value; !until.IsZero() && !until.After(c.SellFrom.Value) && (!until.Equal(p.SellUntil) || !next.SellFrom.Equal(p.SellFrom)) {
		return plan{verdict: refused(ErrInvalid, c.SKU, "sell_until of product %q must be after sell_from", c.SKU)}
	}
	// A job that sent the same future start again and again would clear the customers' counts each time.
	if counting := p.LimitPerCustomer > 0 && !p.LimitSince.After(b.now); counting && next.LimitPerCustomer > 0 && next.LimitSince.After(b.now.Add(maxClockSkew)) {
		return plan{verdict: refused(ErrInvalid, c.SKU,
			"limit_since is in the future, but the limit of product %q is already counting; set it when the new sale starts", c.SKU)}
	}
	onHand := c.onHand(p.Counts)
	if v := p.allowsOnHand(onHand); v.stops() {
		if c.OnShelf.Given && v.Refusal.Code == ErrBelowHeld {
			v.Refusal.Detail = fmt.Sprintf("product %q would have %d on the shelf, but %d are sold and not shipped, and %d are held",
				c.SKU, c.OnShelf.Value, p.Unshipped, p.Held)
		}
		return plan{verdict: v}
	}
	// A conditional set always moves the version, so that only one of several rivals succeeds.
	if result == Updated && onHand == p.OnHand && next == p.Product && !c.IfVersion.Given {
		result = Unchanged
	}
	return plan{verdict{Result: result}, next, onHand - p.OnHand}
}

func (b *batch) carryOut(c *stockChange, decided plan) verdict {
	if decided.stops() {
		return decided.verdict
	}
	if decided.Result == Created {
		b.products[c.SKU] = &product{}
	}
	p := b.products[c.SKU]
	moves := decided.Result == Created || decided.Result == Updated
	if moves {
		p.Product = decided.next
		b.move(p, storage.Movement{Kind: string(c.kind()), ID: c.ID, Reason: c.Reason, OnHandDelta: decided.onHandDelta})
	}
	// A count needs its receipt even if it changes nothing, since its repeat could overwrite a later sale.
	if c.ID != "" && (moves || decided.Result == Unchanged && !c.Delta.Given) {
		b.issued[c.receipt()] = c.request()
	}
	return verdict{Result: decided.Result, Level: levelOf(p.Product)}
}

// onHand returns the count that the change leaves.
func (c *stockChange) onHand(now storage.Counts) int64 {
	switch {
	case c.Available.Given:
		return c.Available.Value + now.Held
	case c.OnShelf.Given:
		return c.OnShelf.Value - now.Unshipped
	}
	return c.OnHand.or(now.OnHand + c.Delta.Value)
}

// settings returns the product with the change's limit and times of sale.
func (c *stockChange) settings(was storage.Product) storage.Product {
	p := was
	p.LimitPerCustomer, p.LimitSince = c.LimitPerCustomer.or(p.LimitPerCustomer), c.LimitSince.or(p.LimitSince)
	p.SellFrom, p.SellUntil = c.SellFrom.or(p.SellFrom), c.SellUntil.or(p.SellUntil)
	// Totals are not kept up while there is no limit.
	if (p.LimitPerCustomer == 0) != (was.LimitPerCustomer == 0) || !p.LimitSince.Equal(was.LimitSince) {
		p.LimitVersion = p.Version + 1
	}
	return p
}

// request is what a replay must match. Receipts store it, so its form cannot change.
func (c *stockChange) request() string {
	if c.Delta.Given {
		return strconv.FormatInt(c.Delta.Value, 10)
	}
	text := make([]byte, 0, 256)
	line := func(given bool, n int64) {
		text = append(strconv.AppendInt(append(strconv.AppendBool(text, given), ' '), n, 10), '\n')
	}
	for _, n := range []optional[int64]{c.OnHand, c.Available, c.OnShelf, c.LimitPerCustomer, c.IfVersion} {
		line(n.Given, n.Value)
	}
	for _, t := range []optional[time.Time]{c.LimitSince, c.SellFrom, c.SellUntil} {
		line(t.Given, t.Value.UnixMicro())
	}
	return digest(text)
}

func digest(text []byte) string {
	sum := sha256.Sum256(text)
	return hex.EncodeToString(sum[:])
}

func (p *product) allowsOnHand(onHand int64) verdict {
	switch {
	case onHand > MaxQuantity:
		return refused(ErrTooMuchStock, p.SKU, "product %q would have more than %d on hand", p.SKU, int64(MaxQuantity))
	case onHand < 0:
		return refused(ErrBelowHeld, p.SKU, "product %q has only %d on hand", p.SKU, p.OnHand)
	case onHand < p.Held:
		v := refused(ErrBelowHeld, p.SKU, "product %q would have %d on hand, but %d are held", p.SKU, onHand, p.Held)
		v.blameHolds(p)
		return v
	}
	return verdict{}
}

// blameHolds notes that the product's holds, if it had any, may be the cause of a refusal.
func (v *verdict) blameHolds(p *product) {
	if p.was.Held > 0 {
		v.UnlessOverdue = append(v.UnlessOverdue, p.SKU)
	}
}

func outcomeOf(sku string, v verdict) Outcome {
	l := v.Level
	return Outcome{SKU: sku, Result: v.Result, OnHand: l.OnHand, Held: l.Held, Available: l.Available, Unshipped: l.Unshipped, Version: l.Version}
}

func noProduct(code Code, sku string) *Refusal {
	return refuse(code, sku, "there is no product %q", sku)
}
