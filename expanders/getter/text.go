package getter

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/expr"
	"github.com/segue-project/segue/internal/fieldpath"
)

// text is a string of a query, which may hold ${...}.
type text struct {
	template *expr.Template
	source   string
	// validate lists what is wrong with a value.
	validate func(string) []string
	at       fieldpath.Path
	line     int
}

// text compiles a string. One without ${...} is checked at once.
func (c *compiler) text(source string, at fieldpath.Path, validate func(string) []string) (_ *text, err error) {
	t := &text{source: source, validate: validate, at: at, line: c.document.Line(at)}
	t.template, err = c.env.Template(source)
	if err != nil {
		return nil, t.withPosition(err)
	}
	if !strings.Contains(source, "${") {
		return t, t.check(source)
	}
	c.texts = append(c.texts, t)
	for _, path := range t.template.Reads() {
		switch underValues := len(path) > 1 && path[0] == "values"; {
		case underValues && slices.Contains(c.pending, path[1]):
			return nil, t.withPosition(fmt.Errorf("the source %q has not been read yet; a source can use only those listed before it", path[1]))
		case !underValues || !slices.Contains(c.done, path[1]):
			c.about.Reads = append(c.about.Reads, path)
		}
	}
	for _, mismatch := range t.template.Mismatches(c.scope) {
		c.mismatches = append(c.mismatches, *t.withPosition(mismatch))
	}
	return t, nil
}

// eval returns the string's value after validating it. The error is an *expr.MissingError if
// the string reads a value that is not set yet.
func (t *text) eval(ctx context.Context, vars map[string]any) (string, error) {
	value, _, err := t.template.Eval(ctx, vars)
	if missing, ok := errors.AsType[*expr.MissingError](err); ok {
		return "", missing
	} else if err != nil {
		return "", t.withPosition(err)
	}
	var result string
	switch value := value.(type) {
	case string:
		result = value
	case int64:
		result = strconv.FormatInt(value, 10)
	case bool:
		result = strconv.FormatBool(value)
	default:
		// Leaving out an absent optional, as a cel stage does, would widen the query.
		return "", t.withPosition(fmt.Errorf("%s must give a string, an int or a bool; end an optional with orValue()", expr.Abridge(t.source)))
	}
	return result, t.check(result)
}

// check validates a value. Its error does not quote the value, which may be long or a part of
// a Secret.
func (t *text) check(value string) error {
	if problems := t.validate(value); len(problems) > 0 {
		return t.withPosition(fmt.Errorf("the value of %q is not valid: %s", expr.Abridge(t.source), strings.Join(problems, "; ")))
	}
	return nil
}

// withPosition returns err with the field and line of the string.
func (t *text) withPosition(err error) *cause.Error {
	return &cause.Error{
		Public:  expanders.Error{Line: t.line, Message: t.at.String() + ": " + err.Error()},
		Details: cause.Details{Field: t.at},
	}
}
