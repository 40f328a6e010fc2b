package manifest

import (
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode/utf16"
)

// surrogatePair is how JSON, and so Jinja's tojson, may escape a character such as
// an emoji. The YAML libraries refuse it.
var surrogatePair = regexp.MustCompile(`\\u[dD][89abAB][0-9a-fA-F]{2}\\u[dD][c-fC-F][0-9a-fA-F]{2}`)

// prepare sets d.Source to d.Text with each surrogate pair rewritten as YAML's \U escape.
// Outside double quotes neither form is an escape, so d.escapes restores any that survive
// decoding.
func (d *Document) prepare() {
	d.Source = d.Text
	if !strings.Contains(d.Text, `\ud`) && !strings.Contains(d.Text, `\uD`) || strings.Contains(d.Text, `\U00`) {
		return
	}
	originals := map[string]string{}
	var back []string
	d.Source = surrogatePair.ReplaceAllStringFunc(d.Text, func(pair string) string {
		high, _ := strconv.ParseUint(pair[2:6], 16, 16) // hexadecimal, by the pattern
		low, _ := strconv.ParseUint(pair[8:], 16, 16)
		escape := fmt.Sprintf(`\U%08X`, utf16.DecodeRune(rune(high), rune(low)))
		first, seen := originals[escape]
		if seen && first != pair {
			return pair // it could not be written back
		} else if !seen {
			originals[escape] = pair
			back = append(back, escape, pair)
		}
		return escape
	})
	d.escapes = strings.NewReplacer(back...)
}
