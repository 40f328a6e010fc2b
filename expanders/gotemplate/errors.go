package gotemplate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/gotext"
)

// text/template gives a position only in the text of its error.
var (
	execError  = regexp.MustCompile(`(?s)^template: (` + stageName + `|` + tplName + `):(\d+):(\d+): executing ".*?" at <(.*?)>: (.*)$`)
	missingMap = regexp.MustCompile(`^nil pointer evaluating interface \{\}\.(.*)$`)
	notAMap    = regexp.MustCompile(`^can't evaluate field (.*) in type `)
)

// explain rewords an error of text/template. The first position in the stage's
// own text is kept, however many calls of include and tpl it passes on its way out.
func (r *render) explain(err error) error {
	if located, ok := errors.AsType[*expanders.Error](err); ok {
		return located
	}
	match := execError.FindStringSubmatch(err.Error())
	if match == nil {
		return &expanders.Error{Message: gotext.Clean(err.Error())}
	}
	message := reword(gotext.Clean(match[4]), gotext.Clean(match[5]))
	if own, ok := errors.AsType[refusal](err); ok {
		message = string(own)
	}
	inner, nested := errors.AsType[inTpl](err)
	if nested {
		message = inner.Error()
	}
	if limit := r.guard.Err(); limit != nil {
		message = limit.Error()
	}
	if match[1] == tplName {
		if nested {
			return inner
		}
		return inTpl(match[2] + ": " + message)
	}
	line, _ := strconv.Atoi(match[2])
	column, _ := strconv.Atoi(match[3])
	offset := r.source.Offset(line, column)
	return r.source.ErrorAt(r.source.StartOfName(offset), message)
}

func reword(node, message string) string {
	if match := missingMap.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("%s: cannot read %s of a missing value: test each level with if or with, or use dig", node, match[1])
	}
	if match := notAMap.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("%s: cannot read %s of a value that has no such field", node, match[1])
	}
	return strings.TrimPrefix(message, "error calling ")
}

// inTpl is a fault in the text given to tpl, as "line: message".
type inTpl string

func (e inTpl) Error() string { return "in the text given to tpl: line " + string(e) }
