package stockcsv

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
)

// maxRowBytes bounds the memory that a quote which is never closed can take.
const maxRowBytes = 4 << 20

var errLongRow = fmt.Errorf("it is longer than %d MiB; look for a quote that is never closed", maxRowBytes>>20)

// table splits text into rows of cells, and numbers the rows as a spreadsheet would.
type table struct {
	source *recorder
	cells  *csv.Reader
	offset int64 // where the last row ended
	row    int
}

func newTable(text io.Reader, separator rune) *table {
	source := &recorder{text: text}
	cells := newCSVReader(source, separator)
	cells.LazyQuotes = true // people type 12" pizza
	return &table{source: source, cells: cells}
}

func newCSVReader(text io.Reader, separator rune) *csv.Reader {
	r := csv.NewReader(text)
	r.Comma = separator
	r.FieldsPerRecord = -1
	r.ReuseRecord = true
	r.TrimLeadingSpace = separator != '\t' // or it would swallow empty cells
	return r
}

// next returns the next row, which is valid until the next call, or io.EOF.
func (t *table) next() ([]string, error) {
	cells, err := t.cells.Read()
	raw := t.source.unread.Next(int(t.cells.InputOffset() - t.offset))
	t.offset = t.cells.InputOffset()
	row := bytes.TrimLeft(raw, "\n")
	t.row += 1 + len(raw) - len(row)
	if errors.Is(err, errLongRow) {
		return nil, fmt.Errorf("row %d: %w", t.row, err)
	}
	if err != nil {
		return nil, err
	}
	// A stray quote at the start of a cell would swallow the rows below it without a sign, so a
	// row of several lines must be quoted by the rules.
	if slices.ContainsFunc(cells, func(cell string) bool { return strings.Contains(cell, "\n") }) {
		if _, err := newCSVReader(bytes.NewReader(row), t.cells.Comma).Read(); err != nil {
			return nil, fmt.Errorf(`row %d: a quote (") is not closed at the end of its cell; remove it, or quote the whole cell and double the quotes inside`, t.row)
		}
	}
	return cells, nil
}

// recorder keeps the text that has passed through it until the table takes it.
type recorder struct {
	text   io.Reader
	unread bytes.Buffer
}

func (r *recorder) Read(p []byte) (int, error) {
	if r.unread.Len() > maxRowBytes {
		return 0, errLongRow
	}
	n, err := r.text.Read(p)
	r.unread.Write(p[:n])
	return n, err
}

// lineEnds turns CRLF and a lone CR into LF.
type lineEnds struct {
	text    io.Reader
	afterCR bool
}

func (l *lineEnds) Read(p []byte) (int, error) {
	n, err := l.text.Read(p)
	kept := p[:0]
	for _, b := range p[:n] {
		if b == '\r' {
			kept = append(kept, '\n')
		} else if b != '\n' || !l.afterCR {
			kept = append(kept, b)
		}
		l.afterCR = b == '\r'
	}
	return len(kept), err
}
