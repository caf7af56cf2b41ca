package main

import (
	"fmt"
	"html"
	"math"
	"slices"
)

// The chart's measures, in pixels.
const (
	labelWidth, plotWidth, margin  = 430, 440, 50
	chartTop, rowHeight, barHeight = 56, 24, 9
)

var barColours = [2]string{"#0072b2", "#e69f00"}

// drawChart returns an SVG picture with a bar from 1 to each ratio, on a log scale.
func drawChart(results []result) []byte {
	results = slices.DeleteFunc(slices.Clone(results), func(r result) bool { return r.peer == nil })
	low, high := -1.0, 1.0 // powers of two
	for _, r := range results {
		for _, o := range r.ours {
			for _, ratio := range []float64{o.ratio, o.needed} {
				if ratio > 0 {
					low, high = min(low, math.Floor(math.Log2(ratio))), max(high, math.Ceil(math.Log2(ratio)))
				}
			}
		}
	}
	x := func(ratio float64) float64 {
		return labelWidth + margin + plotWidth*(math.Log2(ratio)-low)/(high-low)
	}
	bottom := float64(chartTop + rowHeight*len(results))

	svg := fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%.0f" viewBox="0 0 %[1]d %.0[2]f" font-family="sans-serif" font-size="12">`+"\n",
		labelWidth+plotWidth+2*margin, bottom+10)
	box := func(x, y, width, height float64, colour string) {
		svg = fmt.Appendf(svg, `<rect x="%.1f" y="%.1f" width="%.1f" height="%.1f" fill="%s"/>`+"\n", x, y, width, height, colour)
	}
	text := func(x, y float64, anchor string, size int, words string) {
		svg = fmt.Appendf(svg, `<text x="%.1f" y="%.1f" text-anchor="%s" font-size="%d">%s</text>`+"\n", x, y, anchor, size, html.EscapeString(words))
	}

	box(0, 0, labelWidth+plotWidth+2*margin, bottom+10, "white")
	text(labelWidth, 20, "end", 14, "How many times better than the best peer")
	box(labelWidth+margin, 11, barHeight, barHeight, barColours[0])
	text(labelWidth+margin+14, 20, "start", 12, "Default options")
	box(labelWidth+margin+170, 11, barHeight, barHeight, barColours[1])
	text(labelWidth+margin+184, 20, "start", 12, "TCP")
	box(labelWidth+margin+240, 11, 2, barHeight, "black")
	text(labelWidth+margin+248, 20, "start", 12, "target")
	for power := low; power <= high; power++ {
		box(x(math.Exp2(power)), chartTop-4, 1, bottom-chartTop+4, "#ddd")
		text(x(math.Exp2(power)), chartTop-10, "middle", 12, fmt.Sprintf("%gx", math.Exp2(power)))
	}
	for i, r := range results {
		top := float64(chartTop + rowHeight*i)
		text(labelWidth, top+rowHeight/2+3, "end", 12, r.name)
		for k, o := range r.ours {
			y := top + float64(rowHeight-barHeight*len(r.ours))/2 + float64(barHeight*k)
			left, right := min(x(1), x(o.ratio)), max(x(1), x(o.ratio))
			box(left, y, right-left, barHeight-1, barColours[k])
			if o.needed > 0 {
				box(x(o.needed)-1, y, 2, barHeight-1, "black")
				right = max(right, x(o.needed))
			}
			text(right+5, y+barHeight-1, "start", 9, fmt.Sprintf("%.2fx", o.ratio))
		}
	}
	return append(svg, "</svg>\n"...)
}
