package main

import (
	"github.com/holdfast-go/holdfast/inventory"
	"github.com/holdfast-go/holdfast/inventory/stockcsv"
)

// importRow is a product of an imported file, as a change to send.
type importRow struct {
	*stockcsv.Product
	version      int64 // the product's, if checked
	add, checked bool
}

// rehearsed notes the version before the change that a dry run says it would make.
func (r importRow) rehearsed(outcome inventory.Outcome) importRow {
	r.version, r.checked = outcome.Version-1, true
	return r
}

func (r importRow) Change(again bool) inventory.Change {
	if r.add {
		return inventory.Change{SKU: r.SKU, Delta: &r.Count}
	}
	change := inventory.Change{SKU: r.SKU, OnHand: &r.Count}
	// If the first attempt was applied, another would put back what has been sold since.
	if again && r.checked {
		change.IfVersion = new(r.version)
	}
	if r.Limit != nil {
		change.LimitPerCustomer = &r.Limit.PerCustomer
		if r.Limit.HasSince {
			change.LimitSince = &r.Limit.Since
		}
	}
	return change
}
