package value

import (
	"cmp"

	"github.com/segue-project/segue/internal/cause"
	"github.com/segue-project/segue/internal/fieldpath"
)

// Undefined is the result of reading something that is not there. It prints as
// nothing, is false and empty, and fails in any other use.
type Undefined struct {
	// What names the missing thing, such as "facade.spec.image".
	What string
	// Path is the path of the missing thing, if that is a variable or lies below one.
	Path fieldpath.Path
	// Lookup is set if a map or list of the input lacks the missing thing.
	Lookup *cause.Lookup
	// Deliberate says that the template asked for nothing, so that even a strict
	// render may print it.
	Deliberate bool
	// Advice, if set, says why the thing is missing or what to do, in place of the usual advice.
	Advice string
	// Method, if set, is the dict's method that has the name of the absent key. A call reaches it.
	Method Callable

	// original is the value of which At has made this one a copy, or nil.
	original *Undefined
}

// Failure returns the error for a use that needs a value.
func (u *Undefined) Failure() *Failure {
	return u.failureWith(cmp.Or(u.Advice, `check the spelling, test it with "is defined", or give it a default`))
}

func (u *Undefined) failureWith(advice string) *Failure {
	failure := Failf("%s is undefined: %s", u.What, advice)
	failure.Missing = u.Missing()
	return failure
}

// Missing returns what is known of the missing thing's place in the input, or nil.
func (u *Undefined) Missing() *cause.Missing {
	if u.Path == nil && u.Lookup == nil {
		return nil
	}
	return &cause.Missing{Path: u.Path, Whole: u.Path, Lookup: u.Lookup}
}

// At returns a copy of u that records the read which found nothing: that of a key of owner, which
// further steps were to follow. It returns u itself unless owner is a map or list of the input.
func (u *Undefined) At(owner, key any, further fieldpath.Path) *Undefined {
	step, ok := StepOf(key)
	lookup := &cause.Lookup{}
	if dict, isDict := owner.(*Dict); isDict && dict.input != nil {
		lookup.In = dict.input
	}
	if list, isList := owner.(*List); isList && list.input != nil {
		lookup.In = list.input
	}
	if !ok || lookup.In == nil {
		return u
	}
	lookup.Steps = append(fieldpath.Path{step}, further...)
	located := *u
	located.Lookup = lookup
	located.original = u
	return &located
}

// Identity returns what stands for v in a test of identity. Recording a read does not change that.
func Identity(v any) any {
	if u, ok := v.(*Undefined); ok && u.original != nil {
		return u.original
	}
	return v
}

// StepOf returns the step that a subscript takes, if it is a string or an integer.
func StepOf(key any) (fieldpath.Step, bool) {
	if index, ok := key.(int64); ok {
		return fieldpath.Step{Index: int(index), InList: true}, true
	}
	name, ok := AsString(key)
	return fieldpath.Step{Key: name}, ok
}

// mayBeEmpty panics unless the value may be treated as an empty list. A method without its
// "()" may not, because a loop over it would render nothing and so prune its objects.
func (u *Undefined) mayBeEmpty() {
	if u.Method != nil {
		panic(u.failureWith("add parentheses to call the method, or give the field a default"))
	}
}

// IsUndefined reports whether v is an *Undefined.
func IsUndefined(v any) bool {
	_, ok := v.(*Undefined)
	return ok
}

// Defined returns v, or fails if it is undefined.
func Defined(v any) any {
	if u, ok := v.(*Undefined); ok {
		panic(u.Failure())
	}
	return v
}
