package inventory

import (
	"slices"
	"time"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

const (
	maxRecentRows = 10_240
	// recentTime is how long a reading of the database's clock is counted on from, and how long
	// batches are read first after a write has failed.
	recentTime = time.Second
)

// recentRows saves a batch of plain sales its read, with the products as they were last written.
// The write checks all that is assumed: that each product is still so, and that each id is new.
type recentRows struct {
	products    map[string]storage.Product
	clock       time.Time // the database's
	clockReadAt time.Time
	failedAt    time.Time
}

// decide returns a nil batch if the commands need a read. No write can check the clock, so that is
// so wherever an answer may come to depend on it: for holds, customers, limits and times of sale.
func (r *recentRows) decide(commands []*command) (*batch, []verdict) {
	age := time.Since(r.clockReadAt)
	if age > recentTime || time.Since(r.failedAt) < recentTime ||
		slices.ContainsFunc(commands, func(c *command) bool { return c.Op != opPlace || c.HoldSeconds != 0 || c.Customer != "" }) {
		return nil, nil
	}
	lines := 0
	for _, c := range commands {
		lines += len(c.SKUs)
	}
	most := min(lines, len(r.products))
	snapshot := storage.Snapshot{Now: storedTime(r.clock.Add(age)), Products: make([]storage.Product, 0, most)}
	seen := make(map[string]bool, most)
	for _, c := range commands {
		for _, sku := range c.SKUs {
			if seen[sku] {
				continue
			}
			p, known := r.products[sku]
			if !known || !p.SellFrom.IsZero() || !p.SellUntil.IsZero() {
				return nil, nil
			}
			seen[sku], snapshot.Products = true, append(snapshot.Products, p)
		}
	}
	b, verdicts := decide(snapshot, commands)
	// A refusal inserts no order, so nothing would check that it is not a replay.
	for i := range verdicts {
		if verdicts[i].stops() {
			return nil, nil
		}
	}
	return b, verdicts
}

func (r *recentRows) setClock(now time.Time) { r.clock, r.clockReadAt = now, time.Now() }

func (r *recentRows) remember(changes storage.Changes) {
	if r.products == nil || len(r.products) > maxRecentRows {
		r.products = make(map[string]storage.Product)
	}
	for i := range changes.Products {
		p := &changes.Products[i].Now
		r.products[p.SKU] = *p
	}
}

// distrust keeps replays, or a rival writer, from costing every batch a write in vain.
func (r *recentRows) distrust() { r.products, r.failedAt = nil, time.Now() }
