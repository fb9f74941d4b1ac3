package stockcsv

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"golang.org/x/text/unicode/norm"
)

// The header is looked for in the first rows of the file.
const (
	headBytes = 256 << 10
	headRows  = 100
)

const separators = ",\t;|，"

// The usual names of columns, as [fold] leaves them.
var (
	// An earlier group beats a later one: exports often have a product's id beside its SKU.
	skuNames = [][]string{
		{"sku", "variantsku", "productsku", "itemsku", "sellersku", "skucode", "skunumber", "sku编码", "sku编号", "商家编码"},
		{"productcode", "itemcode", "itemnumber", "itemno", "partnumber", "stockcode", "articlenumber", "artikelnummer", "artikelnr",
			"商品编号", "商品编码", "产品编号", "产品编码", "货号", "商品編號", "商品編碼", "貨號"},
		{"productid", "itemid", "code", "商品id"},
		{"product", "item"},
	}
	countNames = []string{
		"onhand", "available", "quantity", "qty", "stock", "instock", "count", "inventory",
		"variantinventoryqty", "inventoryqty", "inventoryquantity", "stockquantity", "stockqty", "stocklevel", "stockcount",
		"quantityonhand", "qtyonhand", "onhandquantity", "stockonhand", "availablequantity", "quantityavailable", "qtyavailable",
		"bestand", "lagerbestand", "menge", "anzahl",
		"库存", "库存数量", "库存数", "库存量", "商品库存", "可用库存", "可售库存", "数量", "庫存", "庫存數量", "數量",
	}
	// remarks may follow a count's name, as in "Available (not editable)".
	remarks = []string{"", "noteditable", "current", "pcs", "units", "stück", "件", "个"}
)

// header is the row that names the columns.
type header struct {
	row       int
	separator rune
	cells     []string
	names     []string // the cells, folded
}

// columns says where each value stands in a row; -1 is nowhere.
type columns struct {
	sku, count int
	tracker    int // Shopify leaves it blank for a product whose count means nothing
	newCount   int // Shopify's column for typing in a changed count
	limit      int
	limitSince int
	// catalogue marks a shop's list of all its products, where some may have no SKU.
	catalogue bool
}

// fold drops what varies between spellings of a name: case, width, spaces and punctuation. It keeps
// the question mark, because WooCommerce's "In stock?" is no count.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsLetter(r) || unicode.IsDigit(r) || r == '?' {
			return unicode.ToLower(r)
		}
		return -1
	}, norm.NFKC.String(name))
}

// findHeader returns the first row that names both a SKU and a count, under any separator. If there
// is none, it returns the row that comes nearest, for the error to describe.
func findHeader(head []byte, opts *Options) header {
	var best header
	bestScore := 0
	for _, separator := range separators {
		rows := newTable(bytes.NewReader(head), separator)
		for rows.row < headRows {
			cells, err := rows.next()
			if err != nil {
				break // under the right separator, reading the rows will report it
			}
			h := header{row: rows.row, separator: separator}
			for _, cell := range cells {
				h.cells = append(h.cells, strings.TrimSpace(cell))
				h.names = append(h.names, fold(cell))
			}
			if score := h.score(opts); score > bestScore || score == bestScore && h.row < best.row {
				best, bestScore = h, score
			}
		}
	}
	return best
}

// score says how much a row looks like the header.
func (h header) score(opts *Options) int {
	found := min(len(h.skuColumns(opts.SKUColumn)), 1) + min(len(h.countColumns(opts.CountColumn)), 1)
	return 3*found + min(len(h.filled()), 2)
}

func (h header) filled() []int {
	return h.where(func(i int) bool { return h.cells[i] != "" })
}

func (h header) where(matches func(column int) bool) []int {
	var found []int
	for i := range h.cells {
		if matches(i) {
			found = append(found, i)
		}
	}
	return found
}

func (h header) named(names ...string) []int {
	return h.where(func(i int) bool { return slices.Contains(names, h.names[i]) })
}

func (h header) index(names ...string) int {
	return slices.IndexFunc(h.names, func(name string) bool { return slices.Contains(names, name) })
}

func (h header) remarked(names ...string) []int {
	return h.where(func(i int) bool {
		return slices.ContainsFunc(names, func(name string) bool {
			rest, ok := strings.CutPrefix(h.names[i], name)
			return ok && slices.Contains(remarks, rest)
		})
	})
}

// chosen finds a column that the user named.
func (h header) chosen(name string) []int {
	if exact := h.where(func(i int) bool { return h.cells[i] == name }); exact != nil {
		return exact
	}
	return h.remarked(fold(name))
}

func (h header) skuColumns(choice string) []int {
	if choice != "" {
		return h.chosen(choice)
	}
	for _, names := range skuNames {
		if found := h.named(names...); found != nil {
			return found
		}
	}
	return nil
}

func (h header) countColumns(choice string) []int {
	if choice != "" {
		return h.chosen(choice)
	}
	found := h.remarked(countNames...)
	drop := func(name string) []int {
		unwanted := h.remarked(name)
		return slices.DeleteFunc(found, func(i int) bool { return slices.Contains(unwanted, i) })
	}
	switch {
	case h.remarked("committed") != nil || h.index("handle") >= 0:
		return drop("onhand") // Shopify's includes units that are sold but not yet sent
	case h.index("held") >= 0 && h.index("onhand") >= 0:
		return drop("available") // our own export
	}
	return found
}

// columns finds the columns to read, or says why it cannot.
func (h header) columns(opts *Options) (columns, error) {
	sku, skuErr := h.only(h.skuColumns(opts.SKUColumn), "SKU", opts.SKUColumn, "--sku-column")
	count, countErr := h.only(h.countColumns(opts.CountColumn), "count", opts.CountColumn, "--count-column")
	if err := errors.Join(skuErr, countErr); err != nil {
		return columns{}, h.explain(err, opts)
	}
	if sku == count {
		return columns{}, fmt.Errorf("row %d: the column %q cannot be both the SKU and the count", h.row, h.cells[sku])
	}
	c := columns{
		sku: sku, count: count, newCount: -1,
		tracker:    h.index("variantinventorytracker", "inventorytracker"),
		limit:      h.index("limitpercustomer"),
		limitSince: h.index("limitsince"),
		catalogue:  h.index("handle", "urlhandle") >= 0 || h.index("id") >= 0 && h.index("type") >= 0,
	}
	if opts.CountColumn == "" {
		c.newCount = h.index("onhandnew")
	}
	return c, nil
}

func (h header) only(found []int, what, choice, flag string) (int, error) {
	switch {
	case len(found) == 1:
		return found[0], nil
	case len(found) > 1:
		return 0, fmt.Errorf("row %d: the %s could be in any of the columns %s; choose one with %s, or rename the others", h.row, what, h.list(found), flag)
	case choice != "":
		return 0, fmt.Errorf("no column is named %q, as %s asks", choice, flag)
	case what == "count" && h.remarked("onhand") != nil:
		return 0, fmt.Errorf(`row %d: Shopify's "On hand" includes units already sold; export "Available" too, or insist with %s`, h.row, flag)
	}
	return 0, fmt.Errorf("found no %s column; name it with %s", what, flag)
}

// explain adds to an error what stands where a header was expected.
func (h header) explain(err error, opts *Options) error {
	switch text := strings.Join(h.cells, ""); {
	case strings.ContainsRune(text, utf8.RuneError) || strings.ContainsRune(text, 0):
		return fmt.Errorf("row %d is %s", h.row, opts.encodingAdvice())
	case h.skuColumns("") == nil && h.countColumns("") == nil:
		return fmt.Errorf("%w\nrow %d has %s; if the file has no header, add one such as sku%con_hand", err, h.row, h.list(h.filled()), h.separator)
	}
	return fmt.Errorf("%w\nrow %d has %s", err, h.row, h.list(h.filled()))
}

func (h header) list(found []int) string {
	const most = 60
	var quoted []string
	for _, i := range found[:min(len(found), most)] {
		quoted = append(quoted, quote(h.cells[i]))
	}
	if len(found) > most {
		quoted = append(quoted, "...")
	}
	return strings.Join(quoted, ", ")
}
