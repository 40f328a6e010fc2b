package terminal

import "strings"

// Table aligns rows of cells, which may be coloured.
func Table(rows [][]string) string {
	var widths []int
	for _, row := range rows {
		for i, cell := range row {
			if i == len(widths) {
				widths = append(widths, 0)
			}
			widths[i] = max(widths[i], columns(cell))
		}
	}
	var text strings.Builder
	for _, row := range rows {
		var line string
		for i, cell := range row {
			line += cell + strings.Repeat(" ", widths[i]-columns(cell)+2)
		}
		text.WriteString(strings.TrimRight(line, " ") + "\n")
	}
	return text.String()
}

// Line puts an untrusted message on one line, without control characters.
func Line(message string) string { return Harmless(strings.Join(strings.Fields(message), " ")) }
