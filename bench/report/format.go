package report

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"
)

// markdown writes a table whose first row is its head. It leaves out the columns that are empty,
// and pads the others, so that the text reads well in a terminal too.
func markdown(w io.Writer, title string, rows [][]string) {
	lines := make([]string, len(rows)+1)
	for column := range rows[0] {
		if !slices.ContainsFunc(rows[1:], func(row []string) bool { return row[column] != "" }) {
			continue
		}
		width := 0
		for _, row := range rows {
			width = max(width, len([]rune(row[column])))
		}
		lines[0] += fmt.Sprintf("| %-*s ", width, rows[0][column])
		lines[1] += "|" + strings.Repeat("-", width+2)
		for i, row := range rows[1:] {
			lines[i+2] += fmt.Sprintf("| %-*s ", width, row[column])
		}
	}
	fmt.Fprintf(w, "### %s\n\n%s|\n\n", title, strings.Join(lines, "|\n"))
}

func verdict(target string, met bool) string {
	if met {
		return target + " met"
	}
	return target + " **missed**"
}

func times(ratio float64) string { return threeDigits(ratio) + "×" }

func latency(d time.Duration) string {
	if d < time.Millisecond {
		return threeDigits(d.Seconds()*1e6) + " µs"
	}
	return threeDigits(d.Seconds()*1e3) + " ms"
}

func threeDigits(x float64) string {
	switch {
	case x >= 100:
		return count(x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

// count formats a number that is not negative as a whole one, with commas.
func count(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

func size(bytes float64) string {
	switch {
	case bytes >= 1<<20:
		return threeDigits(bytes/(1<<20)) + " MiB"
	case bytes >= 1<<10:
		return threeDigits(bytes/(1<<10)) + " KiB"
	}
	return count(bytes) + " B"
}
