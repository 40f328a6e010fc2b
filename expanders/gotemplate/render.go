package gotemplate

import (
	"bytes"
	"fmt"
	"maps"
	"strings"
	"text/template"

	"github.com/segue-project/segue/internal/gotext"
	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/password"
)

// render is one evaluation.
type render struct {
	*program
	guard *gotext.Guard
	// templates is what include sees. While tpl runs, it has that text's definitions too.
	templates *template.Template
	passwords password.Batch
}

func (r *render) funcs() template.FuncMap {
	funcs := r.guard.FuncsFor(r.linked.Calls)
	gotext.MixNumbers(funcs)
	_, anything := r.linked.Calls["tpl"]
	for name, f := range r.ownFuncs() {
		if _, called := r.linked.Calls[name]; called || anything {
			funcs[name] = f
		}
	}
	if r.strict {
		gotext.RefuseUndefined(funcs)
		return funcs
	}
	measure := funcs[gotext.PrintFunc].(gotext.Func)
	funcs[gotext.PrintFunc] = func(value any) (any, error) {
		if value == nil {
			return "", nil
		}
		return measure(value)
	}
	return funcs
}

func (r *render) ownFuncs() template.FuncMap {
	funcs := template.FuncMap{"include": r.include, "tpl": r.tpl, "required": required, "fail": fail, "password": r.password}
	maps.Copy(funcs, durationFuncs)
	return funcs
}

func (r *render) execute(t *template.Template, data any) ([]byte, error) {
	var out output
	if err := t.Execute(&out, data); err != nil {
		return nil, r.explain(err)
	}
	return out.text.Bytes(), nil
}

func (r *render) include(name string, data any) (string, error) {
	t := r.templates.Lookup(name)
	if t == nil {
		return "", fmt.Errorf("template %q not defined", name)
	}
	text, err := r.execute(t, data)
	return string(text), err
}

// tpl renders a text as a template. The guard has already inserted its calls into the text.
func (r *render) tpl(text string, data any) (string, error) {
	outer := r.templates
	defer func() { r.templates = outer }()
	clone, err := outer.Clone()
	if err != nil {
		return "", err
	}
	r.templates, err = clone.New(tplName).Parse(text)
	if err != nil {
		return "", inTpl{text: strings.TrimPrefix(err.Error(), "template: "+tplName+":")}
	}
	out, err := r.execute(r.templates, data)
	return string(out), err
}

func (r *render) password(length any) (string, error) {
	n, ok := length.(int64)
	if small, isInt := length.(int); isInt {
		n = int64(small)
	} else if !ok {
		return "", fmt.Errorf("the length must be an integer, not %T", length)
	}
	return r.passwords.New(n)
}

// authorError is a message that the template passed to fail or required. It is shown
// unchanged.
type authorError string

func (r authorError) Error() string { return string(r) }

func fail(message string) (string, error) { return "", authorError(message) }

func required(message string, value any) (any, error) {
	if value == nil || value == "" {
		return nil, authorError(message)
	}
	return value, nil
}

// output is a buffer that enforces limits.RenderBytes exactly. The guard only estimates the
// size of a printed value.
type output struct{ text bytes.Buffer }

func (o *output) Write(text []byte) (int, error) {
	if o.text.Len()+len(text) > limits.RenderBytes {
		return 0, limits.ErrOutput
	}
	return o.text.Write(text)
}
