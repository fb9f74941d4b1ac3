package inventory

import (
	"context"
	"maps"
	"slices"
)

// Audit adds up the ledgers of one page of products, and compares the sums with their levels.
// It reads one snapshot and takes no lock, so sales go on. Its time grows with the ledgers, and
// only ctx bounds it.
func (e *Engine) Audit(ctx context.Context, paging Paging) (Audit, error) {
	if err := e.audits.take(ctx); err != nil {
		return Audit{}, err
	}
	defer e.audits.free()
	page, err := e.Levels(ctx, "", paging)
	if err != nil {
		return Audit{}, err
	}
	audit := Audit{Next: page.Next, Differences: []Difference{}}
	products := make(map[string]Difference)
	addUp := func(run Run) {
		p := products[run.SKU]
		for _, m := range run.Movements {
			p.Ledger.add(m, 1)
		}
		products[run.SKU] = p
		audit.Entries += int64(len(run.Movements))
	}
	levels, err := e.store.History(ctx, paging.After, page.Next, addUp)
	if err != nil {
		return Audit{}, unavailable(err)
	}
	for _, level := range levels {
		products[level.SKU] = Difference{Stored: level.counts(), Ledger: products[level.SKU].Ledger}
	}
	for _, sku := range slices.Sorted(maps.Keys(products)) {
		if p := products[sku]; p.Stored != p.Ledger {
			p.SKU = sku
			audit.Differences = append(audit.Differences, p)
		}
	}
	audit.Checked = len(products)
	return audit, nil
}
