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

// prepare writes each surrogate pair as YAML's own escape. Outside double quotes
// neither is an escape, so what is left of those after decoding is written back.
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
		if first, seen := originals[escape]; seen && first != pair {
			return pair // it could not be written back
		} else if !seen {
			originals[escape], back = pair, append(back, escape, pair)
		}
		return escape
	})
	d.escapes = strings.NewReplacer(back...)
}
