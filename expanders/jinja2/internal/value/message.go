package value

import (
	"strconv"
	"strings"

	"github.com/segue-project/segue/internal/spelling"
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
		d := spelling.Distance(name, c)
		if d < least || d == least && c < best {
			best, least = c, d
		}
	}
	if best == "" {
		return ""
	}
	return " (did you mean " + strconv.Quote(best) + "?)"
}
