package report

import (
	"bytes"
	"fmt"
	"html"
	"math"
	"slices"

	"github.com/holdfast-go/holdfast/bench/trial"
)

// The chart's measures, in pixels.
const (
	margin, top  = 16, 68
	columnWidth  = 510
	rowHeight    = 17
	peerAt       = 132 // where a row's second label starts
	parityAt     = 335 // where a ratio of 1 is
	perDecade    = 46
	lowest, most = 0.02, 300 // a bar beyond these is cut short, and its label is still true
	headingRows  = 2
)

// The chart has a background of its own, so it is legible even where a page's theme is not the system's.
const style = `<style>
svg{font:12px system-ui,sans-serif;fill:#1f2328}
.page{fill:#fff}.faint{fill:#59636e}.parity{stroke:#59636e}.win{fill:#0969da}.loss{fill:#bc4c00}
.title{font-size:16px}.title,.heading,text.loss{font-weight:600}
@media (prefers-color-scheme:dark){svg{fill:#f0f6fc}
.page{fill:#0d1117}.faint{fill:#9198a1}.parity{stroke:#9198a1}.win{fill:#4493f8}.loss{fill:#f0883e}}
</style>`

type panel struct {
	title string
	bars  []bar
}

type bar struct {
	workload, peer string
	ratio          float64 // NaN after a failure
}

func (p panel) height() int { return (headingRows + len(p.bars)) * rowHeight }

// Chart draws, as SVG, Holdfast's rate over that of every peer, in two columns.
func Chart(sections []Section, method string) []byte {
	panels, total := panelsOf(sections)
	var body bytes.Buffer
	x, y, bottom := margin, top, top
	for _, p := range panels {
		if x == margin && y > top && y-top+p.height()/2 > total/2 {
			x, y = margin+columnWidth, top
		}
		p.draw(&body, x, y)
		y += p.height()
		bottom = max(bottom, y)
	}
	const title = "Holdfast's rate, as a multiple of each peer's"
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%[1]d" height="%[2]d" viewBox="0 0 %[1]d %[2]d" role="img">
<title>%[3]s</title>
%[4]s
<rect class="page" width="100%%" height="100%%" rx="6"/>
<text class="title" x="%[5]d" y="28">%[3]s</text>
<text class="faint" x="%[5]d" y="47">To the right it is <tspan class="win">faster</tspan>, to the left <tspan class="loss">slower</tspan>. Logarithmic scale. %[6]s</text>
%[7]s</svg>
`, 2*(margin+columnWidth), bottom, title, style, margin, html.EscapeString(method), &body)
}

func panelsOf(sections []Section) (panels []panel, height int) {
	for _, section := range sections {
		p := panel{title: section.Title}
		for _, c := range section.Comparisons {
			if !slices.ContainsFunc(c.Results, func(r trial.Result) bool { return r.Name == trial.Holdfast }) {
				continue
			}
			ours, ok := c.ours()
			workload := c.Name
			for _, r := range c.Results {
				if r.Name == trial.Holdfast || r.Yardstick {
					continue
				}
				ratio := math.NaN()
				if ok && r.Err == nil {
					ratio = ours.Rate / r.Typical().Rate
				}
				p.bars, workload = append(p.bars, bar{workload, r.Name, ratio}), ""
			}
		}
		if p.bars != nil {
			panels, height = append(panels, p), height+p.height()
		}
	}
	return panels, height
}

func (p panel) draw(svg *bytes.Buffer, x, y int) {
	text := func(class string, x float64, y int, content string) {
		fmt.Fprintf(svg, "<text class=%q x=\"%.0f\" y=\"%d\">%s</text>\n", class, x, y+12, html.EscapeString(content))
	}
	at := func(ratio float64) float64 {
		return float64(x+parityAt) + perDecade*math.Log10(min(max(ratio, lowest), most))
	}
	text("heading", float64(x), y, p.title)
	y += rowHeight + 2
	fmt.Fprintf(svg, "<path class=\"parity\" d=\"M%.0f %dv%d\"/>\n", at(1), y, len(p.bars)*rowHeight)
	for _, b := range p.bars {
		text("workload", float64(x), y, b.workload)
		text("faint", float64(x+peerAt), y, b.peer)
		if math.IsNaN(b.ratio) {
			text("loss", at(1)+5, y, "failed")
		} else {
			class, left, right := "win", at(1), at(b.ratio)
			if b.ratio < 1 {
				class, left, right = "loss", right, left
			}
			fmt.Fprintf(svg, "<rect class=%q x=\"%.1f\" y=\"%d\" width=\"%.1f\" height=\"11\"/>\n", class, left, y+3, max(right-left, 1.5))
			text(class, right+5, y, times(b.ratio))
		}
		y += rowHeight
	}
}
