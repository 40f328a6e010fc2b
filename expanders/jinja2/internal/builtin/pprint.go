package builtin

import (
	"github.com/segue-project/segue/expanders/jinja2/internal/value"
)

const prettyWidth = 80

// prettyPrinter lays values out as Python's pprint does.
type prettyPrinter struct {
	rt  *value.Runtime
	out *value.Builder
}

func prettyPrint(rt *value.Runtime, v any, _ bound) any {
	p := prettyPrinter{rt, rt.NewBuilder()}
	p.write(withSortedKeys(rt, v), 0, 0)
	return p.out.String()
}

func sortedEntries(rt *value.Runtime, d *value.Dict) []any {
	pairs := rt.Collect(value.View{Dict: d, Kind: value.Items})
	rt.Sort(pairs, func(pair any) any { return pair.(*value.Tuple).Items[0] }, false)
	return pairs
}

func withSortedKeys(rt *value.Runtime, v any) any {
	rt.Enter()
	defer rt.Leave()
	copies := func() []any {
		items := rt.Collect(v)
		for i, item := range items {
			items[i] = withSortedKeys(rt, item)
		}
		return items
	}
	switch x := v.(type) {
	case *value.List:
		return value.ListOf(copies())
	case *value.Tuple:
		if x.Group {
			return x
		}
		return &value.Tuple{Items: copies()}
	case *value.Dict:
		sorted := rt.NewDict()
		for _, entry := range sortedEntries(rt, x) {
			pair := rt.Unpack(entry, 2)
			sorted.Set(rt, pair[0], withSortedKeys(rt, pair[1]))
		}
		return sorted
	default:
		return v
	}
}

// write prints v at a column, leaving room for the characters that must follow it.
func (p prettyPrinter) write(v any, column, after int64) {
	flat := p.rt.Repr(v)
	if p.rt.Len(flat) <= prettyWidth-column-after {
		p.out.Add(flat)
		return
	}
	switch v := v.(type) {
	case *value.List:
		p.items("[", v.Items(), "]", column, after)
	case *value.Tuple:
		switch {
		case v.Group:
			p.out.Add(flat)
		case len(v.Items) == 1:
			p.items("(", v.Items, ",)", column, after)
		default:
			p.items("(", v.Items, ")", column, after)
		}
	case *value.Dict:
		p.out.Add("{")
		for i, e := range v.Entries() {
			key := p.rt.Repr(e.Key) + ": "
			trailing := p.separate(i, int(v.Len()), column+1, after+1)
			p.out.Add(key)
			p.write(e.Value, column+1+p.rt.Len(key), trailing)
		}
		p.out.Add("}")
	case string:
		p.text(v, column, after)
	default:
		p.out.Add(flat)
	}
}

// separate starts item i of n, and returns how many characters will follow it.
func (p prettyPrinter) separate(i, n int, column, afterLast int64) int64 {
	if i > 0 {
		p.out.Add(",\n", p.rt.Repeat(" ", column))
	}
	if i == n-1 {
		return afterLast
	}
	return 1
}

func (p prettyPrinter) items(opening string, items []any, closing string, column, after int64) {
	p.out.Add(opening)
	for i, item := range items {
		p.write(item, column+1, p.separate(i, len(items), column+1, after+int64(len(closing))))
	}
	p.out.Add(closing)
}

// text prints a long string as adjacent literals, in parentheses if it stands alone.
func (p prettyPrinter) text(s string, column, after int64) {
	alone := column == 0
	if alone {
		column = 1
		after = 1
	}
	literals := p.literals(s, prettyWidth-column, after)
	alone = alone && len(literals) > 1
	if alone {
		p.out.Add("(")
	}
	for i, literal := range literals {
		if i > 0 {
			p.out.Add("\n", p.rt.Repeat(" ", column))
		}
		p.out.Add(p.rt.Repr(literal))
	}
	if alone {
		p.out.Add(")")
	}
}

// literals cuts s after each line, and between words to fit a width.
func (p prettyPrinter) literals(s string, width, after int64) []string {
	if s == "" {
		return []string{""}
	}
	var literals []string
	left := len(s)
	for line, ending := range lines(s) {
		line += ending
		for start, end := 0, 0; start < len(line); {
			_, rest, _ := cutFirstWord(line[end:])
			if _, afterRun, space := cutRun(line[end:], value.IsSpace); space {
				rest = afterRun
			}
			next, room := len(line)-len(rest), width
			if next == left {
				room -= after
			}
			if end > start && p.rt.Len(p.rt.Repr(line[start:next])) > room {
				literals = append(literals, line[start:end])
				start = end
			}
			p.rt.AllocateItems(1)
			end = next
			if end == len(line) {
				literals = append(literals, line[start:])
				start = end
			}
		}
		left -= len(line)
	}
	return literals
}
