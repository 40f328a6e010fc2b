package gotext

import (
	"slices"
	"strconv"
	"strings"
	"text/template/parse"

	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// mostOperands bounds what Operands collects from an action that includes other templates.
const mostOperands = 4096

// itemPickers are the functions that return one item of a list.
var itemPickers = []string{"first", "last", "mustFirst", "mustLast"}

// Operands returns, sorted, the paths of the data that the action at an offset of a source may
// use, also through variables and in the templates that it includes. It leaves out a path that
// another one continues. A step that is not constant is cause.ComputedKey. So is the first step of
// a path to the status of an object that the analysis has lost track of.
func Operands(source *Source, offset int, all ...*Source) []fieldpath.Path {
	t := &trace{source: source, offset: offset}
	walk(definitionsOf(all...), all, t)
	return t.paths()
}

func (t *trace) paths() []fieldpath.Path {
	// Sorting puts each path just before those that continue it.
	slices.SortFunc(t.used, slices.Compare)
	var paths []fieldpath.Path
	for i, keys := range t.used {
		if len(keys) > 0 && (i+1 == len(t.used) || !covers(keys, t.used[i+1])) {
			paths = append(paths, pathOf(keys))
		}
	}
	return paths
}

// trace collects what one action uses. Its methods do nothing if it is nil.
type trace struct {
	source *Source
	offset int
	// inAction is true while the walker is in the action, or in a template that it includes.
	inAction bool
	used     [][]string
}

// startsAt says whether a pipeline is that of the traced action.
func (t *trace) startsAt(source *Source, pipe *parse.PipeNode) bool {
	if t == nil || t.inAction || source != t.source {
		return false
	}
	start := int(pipe.Pos)
	return start <= t.offset && t.offset <= actionEnd(source.text, start)
}

func (t *trace) use(values ...value) {
	if t == nil || !t.inAction || len(t.used) >= mostOperands {
		return
	}
	for _, v := range values {
		for _, place := range v.sources() {
			t.used = append(t.used, place.Path)
		}
	}
}

// itemStep is the step of a traced path to the item of a list with a constant index.
func itemStep(index int64) string { return Any + strconv.FormatInt(index, 10) }

func pathOf(keys []string) fieldpath.Path {
	path := make(fieldpath.Path, len(keys))
	for i, key := range keys {
		digits, special := strings.CutPrefix(key, Any)
		index, err := strconv.Atoi(digits)
		switch {
		case !special:
			path[i].Key = key
		case err == nil:
			path[i] = fieldpath.Step{Index: index, InList: true}
		default:
			path[i].Key = cause.ComputedKey
		}
	}
	return path
}
