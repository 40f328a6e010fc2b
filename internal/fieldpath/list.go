package fieldpath

import (
	"cmp"
	"fmt"
	"strings"
	"unicode"
)

// ParseList reads paths with commas between them. Space may stand around a path,
// and a comma inside a quoted key. Blank text gives no path.
func ParseList(text string) ([]Path, error) {
	var paths []Path
	rest := strings.TrimLeftFunc(text, unicode.IsSpace)
	for more := rest != ""; more; {
		rest = strings.TrimPrefix(strings.TrimLeftFunc(rest, unicode.IsSpace), ".")
		var path Path
		for {
			// The end of the text is treated as a comma, so that both give the error for a
			// missing field name.
			step, after, err := cutStep(cmp.Or(rest, ","), len(path) == 0)
			if err != nil {
				return nil, fmt.Errorf("paths %q, column %d: %w", text, len(text)-len(rest)+1, err)
			}
			path = append(path, step)
			rest = after
			if next := strings.TrimLeftFunc(rest, unicode.IsSpace); next == "" || next[0] == ',' {
				rest, more = strings.CutPrefix(next, ",")
				break
			}
		}
		paths = append(paths, path)
	}
	return paths, nil
}
