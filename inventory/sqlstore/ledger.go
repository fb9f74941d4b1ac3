package sqlstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/holdfast-go/holdfast/inventory/storage"
)

// A product's ledger is a list of spans of the feed. The latest are in the product's own row, which
// a batch writes anyway. Each time its version passes a multiple of entriesPerIndexRow, they move
// to a row of holdfast_ledger_index, whose version is that of their last entry.
//
// As text, the spans of one write are a space, the end of the feed after that write, and for each
// ",back:start:size": the span is size bytes from start in the row whose seq is back before that end.

const (
	entriesPerIndexRow = 16
	indexRowsPerRead   = 500
	// feedPerSearch is how many entries one query looks through for those of a deleted product.
	feedPerSearch = 200_000
)

// span is consecutive entries of one product in one row of the feed.
type span struct{ seq, start, size int64 }

func appendSpan(b []byte, back int64, start, size int) []byte {
	b = strconv.AppendInt(append(b, ','), back, 10)
	b = strconv.AppendInt(append(b, ':'), int64(start), 10)
	return strconv.AppendInt(append(b, ':'), int64(size), 10)
}

// anchored is SQL for stored spans, followed by a column of new ones from appendToFeed.
func (w *writer) anchored(stored, column string) string {
	return "concat(" + stored + ", ' ', " + w.dialect.feedEnd + ", " + column + ")"
}

func parseSpans(text string) (spans []span, _ error) {
	var damage error
	next := func(rest *string, separator string) int64 {
		var field string
		field, *rest, _ = strings.Cut(*rest, separator)
		n, err := strconv.ParseInt(field, 10, 64)
		damage = cmp.Or(damage, err)
		return n
	}
	for write := range strings.FieldsSeq(text) {
		for end := next(&write, ","); write != ""; {
			spans = append(spans, span{seq: end - next(&write, ":"), start: next(&write, ":"), size: next(&write, ",")})
		}
	}
	if damage != nil {
		return nil, fmt.Errorf("the ledger's index is damaged: %w", damage)
	}
	return spans, nil
}

type indexRow struct {
	sku     string
	version int64
	spans   string
}

const indexColumns = "t.sku, t.version, t.spans"

func scanIndexRow(scan scanner) (r indexRow, err error) {
	err = scan(&r.sku, &r.version, &r.spans)
	return r, err
}

func indexRows(rows []indexRow) relation {
	return relation{
		text("sku", rows, func(r *indexRow) string { return r.sku }),
		number("version", rows, func(r *indexRow) int64 { return r.version }),
		text("spans", rows, func(r *indexRow) string { return r.spans }),
	}
}

// index adds rows whose spans are from this write's appendToFeed.
func (w *writer) index(rows []indexRow) {
	if len(rows) > 0 {
		w.add("INSERT INTO holdfast_ledger_index (sku, version, spans) SELECT r.sku, r.version, "+w.anchored("''", "r.spans")+" FROM ?", indexRows(rows))
	}
}

// Ledger implements [storage.Store].
func (s *Store) Ledger(ctx context.Context, sku string, first, last int64) ([]storage.Entry, error) {
	const ofProduct = "SELECT " + indexColumns + " FROM holdfast_ledger_index t WHERE t.sku = ? AND "
	var within, beyond []indexRow
	_, err := s.read(ctx,
		into(&within, scanIndexRow, sqlOf(ofProduct+"t.version >= ? AND t.version < ? ORDER BY t.version", sku, first, last)),
		into(&beyond, scanIndexRow, sqlOf(ofProduct+"t.version >= ? ORDER BY t.version LIMIT 1", sku, last)),
		into(&beyond, scanIndexRow, sqlOf("SELECT t.sku, t.version, t.recent_spans FROM holdfast_stock t WHERE t.sku = ?", sku)))
	if err != nil {
		return nil, err
	}
	rows := slices.Concat(within, beyond[:min(1, len(beyond))])
	spans, err := parseSpans(strings.Join(pluck(rows, func(r *indexRow) string { return r.spans }), ""))
	if err != nil {
		return nil, err
	}
	var entries []storage.Entry
	err = s.visitSpans(ctx, spans, func(e storage.Entry) {
		if first <= e.Version && e.Version <= last {
			entries = append(entries, e)
		}
	})
	return entries, err
}

// History implements [storage.Store]. The feed and the index only grow, so after a first snapshot
// it can read them a part at a time, and leave out what came later.
func (s *Store) History(ctx context.Context, after, last string, visit func(storage.Entry)) ([]storage.Product, error) {
	last = cmp.Or(last, topName)
	const within = " FROM holdfast_stock t WHERE t.sku > ? AND t.sku <= ?"
	var (
		products []storage.Product
		spans    []span
		end      int64
	)
	_, err := s.read(ctx,
		feedEndInto(&end),
		into(&products, scanProduct, sqlOf("SELECT "+productColumns+within, after, last)),
		query{sqlOf("SELECT t.recent_spans"+within, after, last), func(scan scanner) error {
			var text string
			err := scan(&text)
			recent, damage := parseSpans(text)
			spans = append(spans, recent...)
			return cmp.Or(err, damage)
		}})
	if err != nil {
		return nil, err
	}
	for from := (ledgerKey{after, topVersion}); ; spans = spans[:0] {
		rows, err := following(ctx, s, scanIndexRow, "SELECT "+indexColumns+" FROM holdfast_ledger_index t", from, last, indexRowsPerRead)
		if err != nil {
			return nil, err
		}
		for _, row := range rows {
			indexed, err := parseSpans(row.spans)
			if err != nil {
				return nil, err
			}
			// What an index row from after the snapshot has from before it was among the recent spans.
			if !slices.ContainsFunc(indexed, func(s span) bool { return s.seq > end }) {
				spans = append(spans, indexed...)
			}
			from = ledgerKey{row.sku, row.version}
		}
		if err := s.visitSpans(ctx, spans, visit); err != nil || len(rows) < indexRowsPerRead {
			return products, err
		}
	}
}

type ledgerKey struct {
	sku     string
	version int64
}

const topVersion = 1<<63 - 1

// following lists rows by SKU and version, after a key and up to a last SKU. It takes two queries,
// because no single condition lets every database start in the middle of a product.
func following[T any](ctx context.Context, s *Store, parse func(scanner) (T, error), selection string, after ledgerKey, last string, limit int) ([]T, error) {
	rows, err := selectAll(ctx, s, parse, sqlOf(selection+" WHERE t.sku = ? AND t.version > ? ORDER BY t.version LIMIT ?", after.sku, after.version, int64(limit)))
	if err != nil || len(rows) == limit {
		return rows, err
	}
	more, err := selectAll(ctx, s, parse, sqlOf(selection+" WHERE t.sku > ? AND t.sku <= ? ORDER BY t.sku, t.version LIMIT ?", after.sku, last, int64(limit-len(rows))))
	return append(rows, more...), err
}

// visitSpans reads the spans' entries in order, about a page at a time.
func (s *Store) visitSpans(ctx context.Context, spans []span, visit func(storage.Entry)) error {
	for len(spans) > 0 {
		var places []int64
		for size := int64(0); len(places) < len(spans) && size < storage.PageBytes; {
			size += spans[len(places)].size
			places = append(places, int64(len(places)))
		}
		part, lines := spans[:len(places)], make([][]byte, len(places))
		wanted := relation{
			number("seq", part, func(s *span) int64 { return s.seq }),
			number("first_byte", part, func(s *span) int64 { return s.start + 1 }),
			number("bytes", part, func(s *span) int64 { return s.size }),
			{name: "place", numbers: places},
		}
		lookup := s.dialect.lookUp("r.place, "+s.dialect.slice, "holdfast_feed", wanted[:1])
		_, err := s.read(ctx, query{sqlOf(lookup.sql, wanted), func(scan scanner) error {
			var place int64
			var slice []byte
			err := scan(&place, &slice)
			lines[place] = slice
			return err
		}})
		if err != nil {
			return err
		}
		entries, err := parseEntries(string(slices.Concat(lines...)))
		if err != nil {
			return err
		}
		for _, entry := range entries {
			visit(entry)
		}
		spans = spans[len(part):]
	}
	return nil
}

// Restore implements [storage.Store]. The product's latest spans went with its row, so it searches
// the feed for them, from the last that the index has.
func (s *Store) Restore(ctx context.Context, sku string) error {
	var indexed []indexRow
	var end int64
	_, err := s.read(ctx, feedEndInto(&end),
		into(&indexed, scanIndexRow, sqlOf("SELECT "+indexColumns+" FROM holdfast_ledger_index t WHERE t.sku = ? ORDER BY t.version DESC LIMIT 1", sku)))
	if err != nil || len(indexed) == 0 {
		return err
	}
	spans, err := parseSpans(indexed[0].spans)
	if err != nil {
		return err
	}
	from := spans[len(spans)-1].seq
	lost, err := s.searchFeed(ctx, sku, from, end)
	if err != nil {
		return err
	}
	if spans, err = parseSpans(indexed[0].spans + lost); err != nil {
		return err
	}
	product := storage.Product{SKU: sku}
	if err := s.visitSpans(ctx, spans, func(e storage.Entry) { product.Counts = e.Counts }); err != nil {
		return err
	}
	w := writer{dialect: s.dialect}
	insert(&w, "holdfast_stock", []storage.ProductChange{{Now: product}}, newProductRows)
	if lost != "" {
		insert(&w, "holdfast_ledger_index", []indexRow{{sku, product.Version, lost}}, indexRows)
	}
	if err := s.write(ctx, w.statements); !errors.Is(err, storage.ErrConflict) { // a conflict: the row is there
		return err
	}
	return nil
}

// searchFeed returns as text the product's spans in the rows after from and up to end.
func (s *Store) searchFeed(ctx context.Context, sku string, from, end int64) (string, error) {
	var spans []byte
	entryStart := string(appendEntryStart(nil, sku))
	for ; from < end; from += feedPerSearch {
		search := sqlOf("SELECT t.seq, t.entries FROM holdfast_feed t WHERE t.seq > ? AND t.seq <= ? AND "+s.dialect.entriesContain+" ORDER BY t.seq",
			from, from+feedPerSearch, entryStart)
		_, err := s.read(ctx, query{search, func(scan scanner) error {
			var seq int64
			var row []byte
			if err := scan(&seq, &row); err != nil {
				return err
			}
			// A write puts a product's entries together.
			lines := string(row)
			first, last := strings.Index(lines, entryStart), strings.LastIndex(lines, entryStart)
			lastLine, _, _ := strings.Cut(lines[last+1:], "\n")
			spans = appendSpan(fmt.Append(spans, " ", seq), 0, first, last+1+len(lastLine)-first)
			return nil
		}})
		if err != nil {
			return "", err
		}
	}
	return string(spans), nil
}
