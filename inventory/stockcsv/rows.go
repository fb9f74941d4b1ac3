package stockcsv

import (
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
	"unicode"

	"github.com/holdfast-go/holdfast/inventory"
)

// collector turns the rows below the header into a Sheet.
type collector struct {
	header  header
	columns columns
	opts    *Options

	sheet           Sheet
	places          map[string]int // of each SKU in sheet.Products
	total, subtotal int64          // of all counts, and of those since the last row of totals
	lastLimit       *Limit         // shared by a run of rows, since an export repeats "none" a million times
}

func newCollector(h header, c columns, opts *Options) *collector {
	return &collector{
		header: h, columns: c, opts: opts, places: map[string]int{},
		sheet: Sheet{SKUColumn: h.cells[c.sku], CountColumn: h.cells[c.count]},
	}
}

func (c *collector) collect(rows *table) (*Sheet, error) {
	var problems []error
	for {
		cells, err := rows.next()
		switch {
		case errors.Is(err, io.EOF) && problems == nil:
			sheet := c.sheet // a copy, so that the index of SKUs can be freed
			return &sheet, nil
		case errors.Is(err, io.EOF):
			return nil, errors.Join(problems...)
		case err != nil:
			return nil, errors.Join(append(problems, err)...)
		case rows.row > maxRows:
			return nil, fmt.Errorf("the file has more than %d rows; split it", maxRows)
		case rows.row <= c.header.row || !hasText(cells):
			continue
		}
		if err := c.take(rows.row, cells); err != nil {
			if len(problems) == maxProblems {
				return nil, errors.Join(append(problems, fmt.Errorf("and more, from row %d on", rows.row))...)
			}
			problems = append(problems, fmt.Errorf("row %d: %w", rows.row, err))
		}
	}
}

func hasText(cells []string) bool {
	return slices.ContainsFunc(cells, func(cell string) bool {
		cell = trim(cell)
		return cell != "" && !strings.HasPrefix(cell, codeFence)
	})
}

// at returns a cell, trimmed, or "" if the row has no such column.
func at(cells []string, column int) string {
	if column < 0 || column >= len(cells) {
		return ""
	}
	return trim(cells[column])
}

func (c *collector) take(row int, cells []string) error {
	if err := c.checkShape(cells); err != nil {
		return err
	}
	skuCell, countCell := at(cells, c.columns.sku), at(cells, c.columns.count)
	if changed := at(cells, c.columns.newCount); changed != "" {
		return fmt.Errorf("%s is filled in, so the count could be either that or %s; choose with --count-column",
			quote(c.header.cells[c.columns.newCount]), quote(c.sheet.CountColumn))
	}
	if reason := c.skipReason(cells, skuCell, countCell); reason != "" {
		c.skip(row, skuCell, reason)
		return nil
	}
	if skuCell == "" {
		return fmt.Errorf("the count %s has no SKU; fill it in, or remove the row", quote(countCell))
	}
	sku, err := parseSKU(cells[c.columns.sku], c.opts)
	if err != nil {
		return fmt.Errorf("the SKU %s %w", quote(skuCell), err)
	}
	if err := inventory.CheckSKU(sku); err != nil {
		return err
	}
	count, err := parseCount(countCell, c.opts.DecimalMark)
	if err != nil {
		return fmt.Errorf("the count %s of %s %w", quote(countCell), quote(sku), err)
	}
	if isTotal(skuCell) && !strings.HasPrefix(skuCell, guard) {
		return c.takeTotal(row, sku, count)
	}
	limit, err := c.parseLimit(cells)
	if err != nil {
		return err
	}
	// The clone lets go of the rest of the row.
	return c.add(Product{Row: row, SKU: strings.Clone(sku), Count: count, Limit: limit})
}

// checkShape catches rows whose cells have slipped out of their columns.
func (c *collector) checkShape(cells []string) error {
	width := len(c.header.cells)
	if len(cells) <= max(c.columns.sku, c.columns.count) {
		return fmt.Errorf("it has only %d of the header's %d cells, and begins %s; complete the row, or remove it", len(cells), width, quote(cells[0]))
	}
	// An unquoted 1,250 spills three digits into the next cell.
	next := c.columns.count + 1
	spilled := len(at(cells, next)) == 3 && strings.Trim(at(cells, next), "0123456789") == ""
	if len(cells) > width && (spilled || hasText(cells[width:])) || spilled && c.header.cells[next] == "" {
		return fmt.Errorf("it has more cells than the header names; put quotes around a cell that contains %q", c.header.separator)
	}
	return nil
}

// skipReason says why a row has no count to import, or returns "".
func (c *collector) skipReason(cells []string, sku, count string) string {
	switch {
	case sku == "" && slices.ContainsFunc(cells, isTotal):
		return "a total"
	case sku == "" && (c.columns.catalogue || !strings.ContainsFunc(count, unicode.IsDigit)):
		return "no SKU"
	case count == "":
		return "blank count: not tracked"
	case strings.EqualFold(count, "parent"):
		return "not tracked: its parent holds the stock"
	case strings.EqualFold(strings.Join(strings.Fields(count), " "), "not stocked"):
		return "not stocked"
	case c.columns.tracker >= 0 && at(cells, c.columns.tracker) == "":
		return "no inventory tracker: not tracked"
	}
	return ""
}

func (c *collector) skip(row int, sku, reason string) {
	c.sheet.Skipped = append(c.sheet.Skipped, Skip{Row: row, SKU: strings.Clone(sku), Reason: reason})
}

func (c *collector) takeTotal(row int, label string, count int64) error {
	if count != c.total && count != c.subtotal {
		return fmt.Errorf("%s looks like a total, but the rows above add up to %d, not %d; remove the row, or write %s if it is a product",
			quote(label), c.total, count, guard+label)
	}
	c.subtotal = 0
	c.skip(row, label, "a total")
	return nil
}

func (c *collector) parseLimit(cells []string) (*Limit, error) {
	perCustomer, since := at(cells, c.columns.limit), at(cells, c.columns.limitSince)
	if perCustomer == "" {
		return nil, nil
	}
	limit := Limit{HasSince: c.columns.limitSince >= 0}
	var err error
	if !strings.EqualFold(perCustomer, noLimit) {
		if limit.PerCustomer, err = parseCount(perCustomer, c.opts.DecimalMark); err != nil {
			return nil, fmt.Errorf("the limit %s %w", quote(perCustomer), err)
		}
	}
	if since != "" {
		if limit.Since, err = time.Parse(time.RFC3339, since); err != nil {
			return nil, fmt.Errorf("limit_since %s is not a time like 2030-01-31T09:00:00Z", quote(since))
		}
	}
	if c.lastLimit == nil || *c.lastLimit != limit {
		c.lastLimit = new(limit)
	}
	return c.lastLimit, nil
}

func (c *collector) add(p Product) error {
	c.total += p.Count
	c.subtotal += p.Count
	place, repeated := c.places[p.SKU]
	if !repeated {
		c.places[p.SKU] = len(c.sheet.Products)
		c.sheet.Products = append(c.sheet.Products, p)
		return nil
	}
	first := &c.sheet.Products[place]
	switch {
	case !c.opts.Sum:
		return fmt.Errorf("the SKU %s is repeated from row %d; remove one, or pass --sum to add up a SKU's rows, as for several locations", quote(p.SKU), first.Row)
	case p.Limit != nil && (first.Limit == nil || *first.Limit != *p.Limit):
		return fmt.Errorf("the limit of %s is not as in row %d; make them the same", quote(p.SKU), first.Row)
	case first.Count+p.Count > inventory.MaxQuantity:
		return fmt.Errorf("the sum for %s %w", quote(p.SKU), errTooLarge)
	}
	first.Count += p.Count
	return nil
}
