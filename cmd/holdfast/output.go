package main

import (
	"bufio"
	"cmp"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"
	"unicode"
	"unicode/utf8"

	"golang.org/x/term"
)

// isTerminal reports whether a command's input or output stream is a terminal.
func isTerminal(stream any) bool {
	file, ok := stream.(*os.File)
	return ok && term.IsTerminal(int(file.Fd()))
}

// steersTerminal reports whether r could move the cursor, start an escape sequence or reorder text.
func steersTerminal(r rune) bool {
	return unicode.IsControl(r) || r >= utf8.RuneSelf && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// printable makes users' text safe to show, by spelling out control characters as Go does.
func printable(text string) string {
	return escapeFunc(strings.ToValidUTF8(text, "\uFFFD"), steersTerminal, func(r rune) string {
		return strings.Trim(strconv.QuoteRuneToASCII(r), "'")
	})
}

func escapeFunc(text string, unsafe func(rune) bool, escape func(rune) string) string {
	if !strings.ContainsFunc(text, unsafe) {
		return text
	}
	var escaped strings.Builder
	for _, r := range text {
		if unsafe(r) {
			escaped.WriteString(escape(r))
		} else {
			escaped.WriteRune(r)
		}
	}
	return escaped.String()
}

// printJSON writes value as indented JSON.
func printJSON(w io.Writer, value any) error {
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	if err := encoder.Encode(value); err != nil {
		return err
	}
	// JSON itself escapes only the controls below the space.
	_, err := io.WriteString(w, escapeFunc(text.String(),
		func(r rune) bool { return r > '~' && steersTerminal(r) },
		func(r rune) string { return fmt.Sprintf(`\u%04x`, r) }))
	return err
}

// table prints aligned columns. Its cells may hold any text.
type table struct {
	buffer  *bufio.Writer
	columns *tabwriter.Writer
}

func newTable(w io.Writer, headings ...string) *table {
	buffer := bufio.NewWriter(w)
	t := &table{buffer: buffer, columns: tabwriter.NewWriter(buffer, 0, 0, 2, ' ', 0)}
	t.row(headings...)
	return t
}

// row adds a line, with "-" for an empty cell.
func (t *table) row(cells ...string) {
	shown := make([]string, len(cells))
	for i, cell := range cells {
		shown[i] = cmp.Or(printable(cell), "-")
	}
	fmt.Fprintln(t.columns, strings.Join(shown, "\t"))
}

// flush prints the table.
func (t *table) flush() error {
	if err := t.columns.Flush(); err != nil {
		return err
	}
	return t.buffer.Flush()
}
