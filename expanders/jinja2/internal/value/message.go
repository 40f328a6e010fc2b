package value

import (
	"strconv"
	"strings"
)

const longestQuoted = 60

// Quoted returns s in quotes for a message, shortened if it is long.
func Quoted(s string) string {
	if len(s) > longestQuoted {
		s = strings.ToValidUTF8(s[:longestQuoted], "") + "..."
	}
	return strconv.Quote(s)
}

// Suggest returns a hint that names the candidate nearest to a mistyped name,
// or "" if none is near.
func Suggest(name string, candidates []string) string {
	if len(name) > longestQuoted {
		return ""
	}
	best, least := "", len(name)/3+2
	for _, c := range candidates {
		d := editDistance(strings.ToLower(name), c)
		if d < least || d == least && c < best {
			best, least = c, d
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + strconv.Quote(best) + "?)"
}

// editDistance counts insertions, deletions, changes and swaps of neighbours.
func editDistance(a, b string) int {
	d := make([][]int, len(a)+1)
	for i := range d {
		d[i] = make([]int, len(b)+1)
		for j := range d[i] {
			switch {
			case i == 0 || j == 0:
				d[i][j] = i + j
			case a[i-1] == b[j-1]:
				d[i][j] = d[i-1][j-1]
			case i > 1 && j > 1 && a[i-1] == b[j-2] && a[i-2] == b[j-1]:
				d[i][j] = 1 + min(d[i-2][j-2], d[i-1][j], d[i][j-1])
			default:
				d[i][j] = 1 + min(d[i-1][j-1], d[i-1][j], d[i][j-1])
			}
		}
	}
	return d[len(a)][len(b)]
}
