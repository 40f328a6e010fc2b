package gotemplate

import (
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
	"github.com/segue-project/segue/internal/gotext"
)

// text/template gives a position only in the text of its error.
var (
	execError  = regexp.MustCompile(`(?s)^template: (` + stageName + `|` + tplName + `|` + gotext.FilePattern + `):(\d+):(\d+): executing ".*?" at <(.*?)>: (.*)$`)
	missingMap = regexp.MustCompile(`^nil pointer evaluating interface \{\}\.(.*)$`)
	notAMap    = regexp.MustCompile(`^can't evaluate field (.*) in type `)
	notDefined = regexp.MustCompile(`^(?:error calling include: )?template (".*") not defined$`)
	fieldChain = regexp.MustCompile(`^(\$[\pL\pN_]*)?(\.[\pL\pN_]+)+$`)
)

// explain rewords an error of text/template. The first position in the stage's own text
// or in the library is kept, however many calls of include and tpl it passes on its way out.
func (r *render) explain(err error) error {
	if detailed, ok := errors.AsType[*cause.Error](err); ok {
		return detailed
	}
	if located, ok := errors.AsType[*expanders.Error](err); ok {
		return located
	}
	match := execError.FindStringSubmatch(err.Error())
	if match == nil {
		return &expanders.Error{Message: gotext.Clean(err.Error())}
	}
	message, missing := reword(gotext.Clean(match[4]), gotext.Clean(match[5]))
	if name, ok := undefinedTemplate(match[5]); ok {
		if refusal, ok := errors.AsType[*expanders.Error](r.linked.Refusal(name)); ok {
			return &cause.Error{Public: *refusal}
		}
		message += r.linked.Hint(name)
	}
	if own, ok := errors.AsType[authorError](err); ok {
		message = string(own)
	}
	inner, nested := errors.AsType[inTpl](err)
	if nested {
		message = inner.Error()
		missing = inner.missing
	}
	if limit := r.guard.Err(); limit != nil {
		message = limit.Error()
	}
	if match[1] == tplName {
		if nested {
			return inner
		}
		return inTpl{text: match[2] + ": " + message, missing: missing}
	}
	line, _ := strconv.Atoi(match[2])
	column, _ := strconv.Atoi(match[3])
	source := r.linked.Source(match[1])
	offset := source.Offset(line, column)
	details := cause.Details{Missing: missing}
	if r.guard.Err() == nil {
		details.Operands = func() []fieldpath.Path { return r.linked.Operands(source, offset) }
	}
	return &cause.Error{Public: *source.ErrorAt(source.StartOfName(offset), message), Details: details}
}

// undefinedTemplate returns the name of the template that a message says is not defined.
func undefinedTemplate(message string) (string, bool) {
	match := notDefined.FindStringSubmatch(message)
	if match == nil {
		return "", false
	}
	name, err := strconv.Unquote(match[1])
	return name, err == nil
}

// reword explains an error of text/template at a node. It also returns the missing value, if that is the cause.
func reword(node, message string) (string, *cause.Missing) {
	if match := missingMap.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("%s: cannot read %s of a missing value: test each level with if or with, or use dig", node, match[1]),
			missingIn(node, match[1])
	}
	if match := notAMap.FindStringSubmatch(message); match != nil {
		return fmt.Sprintf("%s: cannot read %s of a value that has no such field", node, match[1]), nil
	}
	return strings.TrimPrefix(message, "error calling "), nil
}

// missingIn returns the value that a chain of fields, such as $.values.db.host, lacks when the named field cannot
// be read. It returns nil if the node is more than a chain.
func missingIn(node, unreadable string) *cause.Missing {
	if !fieldChain.MatchString(node) {
		return nil
	}
	var whole fieldpath.Path
	for name := range strings.SplitSeq(strings.TrimPrefix(strings.TrimPrefix(node, "$"), "."), ".") {
		whole = whole.Key(name)
	}
	for i := 1; i < len(whole); i++ {
		if whole[i].Key == unreadable {
			return &cause.Missing{Path: whole[:i:i], Whole: whole}
		}
	}
	return nil
}

// inTpl is an error in the text given to tpl.
type inTpl struct {
	// text has the form "line: message".
	text    string
	missing *cause.Missing
}

func (e inTpl) Error() string { return "in the text given to tpl: line " + e.text }
