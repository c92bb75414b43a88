package status

import (
	"slices"
	"strings"

	"github.com/rivo/uniseg"
)

// Width is the number of columns that text for a terminal must fit. The functions here
// count a wide character as two, and take text that safetext has made printable.
const Width = 80

// Fit shortens text to width columns. It cuts the middle, because names often differ
// only at their ends.
func Fit(text string, width int) string {
	const gap = ".."
	if uniseg.StringWidth(text) <= width {
		return text
	}
	room := max(width-len(gap), 0)
	head, tail := cutAt(text, room/2)
	room -= uniseg.StringWidth(head)
	for excess := uniseg.StringWidth(tail) - room; excess > 0; {
		var columns int
		_, tail, columns, _ = uniseg.FirstGraphemeClusterInString(tail, -1)
		excess -= columns
	}
	return head + gap + tail
}

// cutAt splits text after as many characters as fit width columns.
func cutAt(text string, width int) (head, tail string) {
	for tail = text; tail != ""; {
		_, rest, columns, _ := uniseg.FirstGraphemeClusterInString(tail, -1)
		if columns > width {
			break
		}
		width -= columns
		tail = rest
	}
	return text[:len(text)-len(tail)], tail
}

// Wrap breaks text into lines of at most Width columns, at spaces where it can. The
// first line begins with the label, which must be short, and the others are indented as far.
func Wrap(label, text string) (lines []string) {
	indent := uniseg.StringWidth(label)
	text = strings.NewReplacer("\n", " ", "\t", " ").Replace(text)
	for {
		line, rest := cutAt(text, Width-indent)
		if space := strings.LastIndexByte(line, ' '); space > 0 && rest != "" && rest[0] != ' ' {
			line, rest = text[:space], text[space:]
		}
		lines = append(lines, strings.TrimRight(label+line, " "))
		text = strings.TrimLeft(rest, " ")
		if text == "" {
			return lines
		}
		label = strings.Repeat(" ", indent)
	}
}

// Table lines up rows of equal length, the first of which is the headings. The first
// column holds names, which are shortened to the room that the others leave in Width.
func Table(indent string, rows [][]string) (lines []string) {
	widths := make([]int, len(rows[0]))
	for _, row := range rows {
		for i, cell := range row {
			widths[i] = max(widths[i], uniseg.StringWidth(cell))
		}
	}
	room := Width - len(indent)
	for _, width := range widths[1:] {
		room -= width + 1
	}
	gap := 1
	if widths[0]+len(widths[1:]) <= room {
		gap = 2
	}
	widths[0] = min(widths[0], room)
	for _, row := range rows {
		cells := slices.Clone(row)
		cells[0] = Fit(cells[0], widths[0])
		cells[0] += padding(cells[0], widths[0])
		for i := 1; i < len(cells); i++ {
			cells[i] = padding(cells[i], widths[i]+gap) + cells[i]
		}
		lines = append(lines, indent+strings.Join(cells, ""))
	}
	return lines
}

func padding(cell string, width int) string {
	return strings.Repeat(" ", max(width-uniseg.StringWidth(cell), 0))
}
