// Package report writes results as Markdown tables and as a chart.
package report

import (
	"cmp"
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/holdfast-go/holdfast/bench/trial"
)

// Section is the results of one suite.
type Section struct {
	Title       string
	Comparisons []Comparison
}

// Comparison is the results of one workload.
type Comparison struct {
	trial.Workload
	Results []trial.Result
}

// ours returns Holdfast's figures, if it ran and gave right results.
func (c Comparison) ours() (trial.Sample, bool) {
	for _, r := range c.Results {
		if r.Name == trial.Holdfast && r.Err == nil {
			return r.Typical(), true
		}
	}
	return trial.Sample{}, false
}

// Table writes a section as Markdown.
func Table(w io.Writer, section Section) {
	rows := [][]string{{"Workload", "Contender", "Per second", "Spread", "p50", "p99", "Fairness", "Peak memory", "Holdfast's ratio", "Target"}}
	for _, c := range section.Comparisons {
		label := fmt.Sprintf("**%s**: %s", c.Name, c.About)
		for _, r := range c.Results {
			rows = append(rows, append([]string{label, r.Name}, c.cells(r)...))
			label = ""
		}
	}
	Markdown(w, section.Title, rows)
}

func (c Comparison) cells(r trial.Result) []string {
	if r.Err != nil {
		return []string{"**failed**", "", "", "", "", "", "", ""}
	}
	s := r.Typical()
	var ratio, memory string
	var targets []string
	if s.PeakMemory > 0 {
		memory = fmt.Sprint(s.PeakMemory>>20, " MiB")
	}
	switch ours, ok := c.ours(); {
	case r.Name == trial.Holdfast:
		if c.Fairness > 0 {
			targets = append(targets, Verdict(fmt.Sprint("fairness ", c.Fairness), s.Fairness >= c.Fairness))
		}
		if c.Memory > 0 && s.PeakMemory > 0 {
			targets = append(targets, Verdict(fmt.Sprint(c.Memory>>20, " MiB"), s.PeakMemory < c.Memory))
		}
	case ok:
		ratio = Times(ours.Rate / s.Rate)
		if r.Target > 0 {
			targets = append(targets, Verdict(fmt.Sprint(r.Target, "×"), ours.Rate >= r.Target*s.Rate))
		}
		if r.Target > 0 && c.LowerP99 {
			targets = append(targets, Verdict("lower p99", ours.P99 < s.P99))
		}
	}
	return []string{Count(s.Rate), spread(r), Duration(s.P50), Duration(s.P99), fmt.Sprintf("%.2f", s.Fairness),
		memory, ratio, strings.Join(targets, "; ")}
}

// spread is half the range of the rates, as a share of their median.
func spread(r trial.Result) string {
	if len(r.Samples) < 2 {
		return ""
	}
	byRate := func(a, b trial.Sample) int { return cmp.Compare(a.Rate, b.Rate) }
	width := slices.MaxFunc(r.Samples, byRate).Rate - slices.MinFunc(r.Samples, byRate).Rate
	return fmt.Sprintf("±%.0f%%", 50*width/r.Typical().Rate)
}

// Markdown writes a table whose first row is its head. It leaves out the columns that are empty,
// and pads the others, so that the text reads well in a terminal too.
func Markdown(w io.Writer, title string, rows [][]string) {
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

// Verdict says whether a target was met.
func Verdict(target string, met bool) string {
	if met {
		return target + " met"
	}
	return target + " **missed**"
}

// Times formats a ratio.
func Times(ratio float64) string { return threeDigits(ratio) + "×" }

// Duration formats a latency.
func Duration(d time.Duration) string {
	if d < time.Millisecond {
		return threeDigits(d.Seconds()*1e6) + " µs"
	}
	return threeDigits(d.Seconds()*1e3) + " ms"
}

func threeDigits(x float64) string {
	switch {
	case x >= 100:
		return Count(x)
	case x >= 10:
		return fmt.Sprintf("%.1f", x)
	}
	return fmt.Sprintf("%.2f", x)
}

// Count formats a number that is not negative as a whole one, with commas.
func Count(x float64) string {
	text := strconv.FormatFloat(x, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}
