package value

import (
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/internal/facadeschema"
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
	if len(name) > longestQuoted || len(candidates) == 0 {
		return ""
	}
	best, near := facadeschema.Nearest(name, slices.Sorted(slices.Values(candidates)))
	if !near {
		return ""
	}
	return " (did you mean " + strconv.Quote(best) + "?)"
}
