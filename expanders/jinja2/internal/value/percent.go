package value

import (
	"math"
	"strings"
)

// percentFormat is the state of one format % operand.
type percentFormat struct {
	rt      *Runtime
	rest    string
	operand any
	unused  []any
	escape  bool
}

func (rt *Runtime) percent(format, operand any) any {
	p := percentFormat{rt: rt, rest: rt.Str(format), operand: operand, unused: []any{operand}, escape: IsMarkup(format)}
	if t, ok := operand.(*Tuple); ok {
		p.unused = t.Items
	}
	rt.Scan(p.rest)
	b := rt.NewBuilder()
	for {
		text, rest, found := strings.Cut(p.rest, "%")
		b.Add(text)
		p.rest = rest
		if !found {
			break
		}
		b.Add(p.conversion())
	}
	switch operand.(type) {
	case *Dict, *List, Range, *Undefined:
		// Python takes whatever can be subscripted for a mapping, which may go unused.
	default:
		if len(p.unused) > 0 {
			panic(Failf("the format has fewer %% fields than there are values"))
		}
	}
	return Like(format, b.String())
}

func (p *percentFormat) accept(prefix string) bool {
	rest, ok := strings.CutPrefix(p.rest, prefix)
	p.rest = rest
	return ok
}

func (p *percentFormat) span(characters string) string {
	all := p.rest
	p.rest = strings.TrimLeft(all, characters)
	return all[:len(all)-len(p.rest)]
}

func (p *percentFormat) take() any {
	if len(p.unused) == 0 {
		panic(Failf("the format has more %% fields than there are values: write %%%% for a percent sign"))
	}
	v := p.unused[0]
	p.unused = p.unused[1:]
	return v
}

func (p *percentFormat) count() int64 {
	if p.accept("*") {
		return max(NeedInt(p.take(), "the value for * in a format"), -math.MaxInt64)
	}
	return parseCount(p.span("0123456789"))
}

func (p *percentFormat) selectKey() {
	key, rest, closed := strings.Cut(p.rest, ")")
	d, isDict := p.operand.(*Dict)
	if !closed || !isDict {
		panic(Failf("a format with %%(name)s needs a closing parenthesis, and a dict of values"))
	}
	v, ok := d.Get(p.rt, key)
	if !ok {
		panic(Failf("the format needs the key %s, which the dict lacks", Quoted(key)))
	}
	p.rest = rest
	p.unused = []any{v}
}

func (p *percentFormat) spec() spec {
	flags := p.span("-+ #0")
	sp := spec{fill: " ", align: '>', alternate: strings.Contains(flags, "#"), width: p.count(), precision: -1}
	if p.accept(".") {
		sp.precision = max(p.count(), 0)
	}
	_ = p.accept("l") || p.accept("h") || p.accept("L") // C's length modifiers mean nothing.
	if p.rest == "" {
		panic(Failf("the format ends inside a %% field: write %%%% for a percent sign"))
	}
	sp.verb = p.rest[0]
	p.rest = p.rest[1:]
	switch {
	case sp.width < 0:
		sp.width = -sp.width
		sp.align = '<'
	case strings.Contains(flags, "-"):
		sp.align = '<'
	case strings.Contains(flags, "0") && strings.IndexByte("srac", sp.verb) < 0:
		sp.fill = "0"
		sp.align = '='
	}
	if strings.Contains(flags, "+") {
		sp.sign = "+"
	} else if strings.Contains(flags, " ") {
		sp.sign = " "
	}
	return sp
}

func (p *percentFormat) conversion() string {
	if p.accept("%") {
		return "%"
	}
	if p.accept("(") {
		p.selectKey()
	}
	rt, sp := p.rt, p.spec()
	v := p.take()
	switch sp.verb {
	case 's', 'r', 'a':
		v = rt.convert(v, sp.verb)
		if p.escape {
			v = rt.Escape(v)
		}
		return rt.layOutText(rt.Str(v), sp)
	case 'd', 'i', 'u':
		if f, ok := v.(float64); ok {
			v = Truncate(f)
		}
		return rt.layOutInt(NeedInt(v, "the value for %d"), sp)
	case 'c':
		if s, ok := AsString(v); ok && rt.Len(s) == 1 {
			return rt.Pad(s, sp.width, sp.fill, sp.align)
		}
		return rt.layOutInt(NeedInt(v, "the value for %c"), sp)
	case 'o', 'x', 'X':
		return rt.layOutInt(NeedInt(v, "the value for %x or %o"), sp)
	case 'e', 'E', 'f', 'F', 'g', 'G':
		return rt.layOutFloat(NeedFloat(v, "the value for %f, %e or %g"), sp)
	default:
		panic(Failf("the format has the unknown field %%%c: write %%%% for a percent sign", sp.verb))
	}
}

// convert applies str, repr or ascii, named by its first letter.
func (rt *Runtime) convert(v any, conversion byte) any {
	switch conversion {
	case 'r':
		return rt.Repr(v)
	case 'a':
		return rt.asciiRepr(v)
	default:
		return Like(v, rt.Str(v))
	}
}
