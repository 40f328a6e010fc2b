package value

import "strings"

// braceFormat is the state of one str.format.
type braceFormat struct {
	rt         *Runtime
	positional []any
	named      *Dict
	escape     bool
	// automatic counts the fields without a number; manual says one had a number.
	automatic int
	manual    bool
}

// Format returns format.format(*positional, **named).
func (rt *Runtime) Format(format any, positional []any, named *Dict) any {
	f := braceFormat{rt: rt, positional: positional, named: named, escape: IsMarkup(format)}
	return Like(format, f.expand(rt.Str(format), 0))
}

func (f *braceFormat) expand(s string, depth int) string {
	b := f.rt.NewBuilder()
	for {
		i := strings.IndexAny(s, "{}")
		if i < 0 {
			b.Add(s)
			return b.String()
		}
		b.Add(s[:i])
		s = s[i:]
		if len(s) > 1 && s[1] == s[0] {
			b.Add(s[:1])
			s = s[2:]
			continue
		}
		end := closingBrace(s)
		if end < 0 || depth > 1 {
			panic(Failf("the format has a stray %q: double it for the character itself", s[:1]))
		}
		b.Add(f.field(s[1:end], depth))
		s = s[end+1:]
	}
}

// closingBrace finds the match of the brace that s starts with.
func closingBrace(s string) int {
	open := 0
	for i := 0; s[0] == '{' && i < len(s); i++ {
		switch s[i] {
		case '{':
			open++
		case '}':
			open--
			if open == 0 {
				return i
			}
		}
	}
	return -1
}

func (f *braceFormat) field(text string, depth int) string {
	name, layout, _ := strings.Cut(text, ":")
	name, conversion, converts := strings.Cut(name, "!")
	v := f.lookUp(name)
	if converts {
		if conversion != "s" && conversion != "r" && conversion != "a" {
			panic(Failf("the format has the unknown conversion %s: use !s, !r or !a", Quoted(conversion)))
		}
		v = f.rt.Str(f.rt.convert(v, conversion[0]))
	}
	s := f.rt.formatSpec(v, f.expand(layout, depth+1))
	if f.escape && !IsMarkup(v) {
		return string(f.rt.Escape(s))
	}
	return s
}

func isDigits(s string) bool { return s != "" && strings.Trim(s, "0123456789") == "" }

func (f *braceFormat) lookUp(field string) any {
	end := strings.IndexAny(field+".", ".[")
	v, ok := f.argument(field[:end])
	for rest := field[end:]; ok && rest != ""; {
		name, after, closed := strings.Cut(rest[1:], "]")
		if rest[0] != '[' || !closed {
			panic(Failf("the format field %s is not supported: use [key], or pass the value itself", Quoted(field)))
		}
		var key any = name
		if isDigits(name) {
			key = parseCount(name)
		}
		v, ok = f.rt.Item(v, key)
		rest = after
	}
	if !ok {
		panic(Failf("no value is given for the format field %s", Quoted("{"+field+"}")))
	}
	return v
}

func (f *braceFormat) argument(name string) (any, bool) {
	i := int64(f.automatic)
	switch {
	case name == "":
		f.automatic++
	case isDigits(name):
		i = parseCount(name)
		f.manual = true
	default:
		return f.named.Get(f.rt, name)
	}
	if f.manual && f.automatic > 0 {
		panic(Failf("the format mixes {} with numbered fields: number all or none"))
	}
	if i >= int64(len(f.positional)) {
		return nil, false
	}
	return f.positional[i], true
}
