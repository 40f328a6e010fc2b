package render

import (
	"errors"
	"fmt"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/internal/limits"
)

var (
	errFacadeBytes  = fmt.Errorf("the stages together exceed the limit of %d MiB a facade: split the work among several facades", limits.FacadeBytes>>20)
	errFacadeValues = fmt.Errorf("the stages together exceed the limit of %d values a facade: split the work among several facades", limits.FacadeValues)
	errFacadeMaps   = fmt.Errorf("the stages together exceed the limit of %d maps a facade: split the work among several facades", limits.FacadeMaps)
)

// size is how much a render keeps in memory.
type size struct{ bytes, values, maps int }

// sizeOf measures an output's objects and values. Its text may be larger than the objects, by
// comments, or much smaller, by YAML's aliases.
func sizeOf(output *Output) size {
	var total size
	for _, document := range output.documents {
		for _, object := range document.Objects {
			total.count(object)
		}
	}
	total.bytes = max(total.bytes, len(output.text))
	for _, value := range output.Values {
		total.count(value)
	}
	return total
}

// count adds a decoded JSON value.
func (s *size) count(value any) {
	s.values++
	switch value := value.(type) {
	case string:
		s.bytes += len(value)
	case []any:
		for _, item := range value {
			s.count(item)
		}
	case map[string]any:
		s.maps++
		for key, item := range value {
			s.bytes += len(key)
			s.count(item)
		}
	}
}

// facadeSize adds up the stages of a facade. A stage counts once, however often
// it is rendered.
type facadeSize struct {
	// own and ahead hold the sizes of the stages' own renders and of the look-ahead's, by name.
	own, ahead map[string]size
}

// add counts a render, and returns the facade's size with it. What the look-ahead has
// rendered never counts against a stage's own render, since it has been dropped by then.
func (f *facadeSize) add(stage string, purpose Purpose, rendered size) size {
	if f.own == nil {
		f.own = map[string]size{}
		f.ahead = map[string]size{}
	}
	if purpose == ForLookAhead {
		f.ahead[stage] = rendered
		return f.total(f.ahead)
	}
	f.own[stage] = rendered
	delete(f.ahead, stage)
	return f.total(nil)
}

// total sums the sizes in ahead, and the own renders of all other stages.
func (f *facadeSize) total(ahead map[string]size) size {
	var total size
	for _, rendered := range ahead {
		total = total.plus(rendered)
	}
	for stage, rendered := range f.own {
		if _, counted := ahead[stage]; !counted {
			total = total.plus(rendered)
		}
	}
	return total
}

func (s size) plus(other size) size {
	return size{bytes: s.bytes + other.bytes, values: s.values + other.values, maps: s.maps + other.maps}
}

// check divides each limit by parts, and returns the error for the first that the size exceeds, or nil.
func (s size) check(parts int) error {
	switch {
	case s.bytes > limits.FacadeBytes/parts:
		return errFacadeBytes
	case s.values > limits.FacadeValues/parts:
		return errFacadeValues
	case s.maps > limits.FacadeMaps/parts:
		return errFacadeMaps
	default:
		return nil
	}
}

func facadeTooLarge(limit error) *diag.Diagnostic {
	if errors.Is(limit, limits.ErrBusy) {
		return noRenderSlot(limit)
	}
	return diag.Terminal(diag.LimitExceeded, v1alpha1.ReasonEvaluateFailed, limit)
}
