package render

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/gotext"
)

var exactPosition = regexp.MustCompile(`([^\s(:]+):(\d{1,9}):(\d{1,9})`)

// operandsAt returns a function that lists what the failed action may have used. That action is
// at the last position in the engine's message that is in one of the chart's files.
func (t *Templates) operandsAt(message string) func() []fieldpath.Path {
	return func() []fieldpath.Path {
		sources := t.Sources()
		for _, match := range slices.Backward(exactPosition.FindAllStringSubmatch(message, -1)) {
			i := slices.IndexFunc(t.Files, func(file File) bool { return file.Name == match[1] })
			line, _ := strconv.Atoi(match[2]) // The pattern admits only digits.
			column, _ := strconv.Atoi(match[3])
			// A template's own message can look like a position.
			if i >= 0 && line <= 1+strings.Count(sources[i].Guarded, "\n") {
				return gotext.Operands(sources[i], sources[i].Offset(line, column), sources...)
			}
		}
		return nil
	}
}
