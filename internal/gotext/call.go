package gotext

import (
	"fmt"
	"math"
	"reflect"
	"runtime"
	"slices"

	"github.com/segue-project/segue/internal/limits"
)

// Func is the type of PrintFunc and of each library function that a Guard returns.
type Func func(args ...any) (any, error)

// reach says how far a function looks into its arguments, and so what it costs.
type reach int

const (
	// walks is for functions that may walk all of an argument, even if only to write an error message.
	walks reach = iota
	// copies is for those that return a deep copy.
	copies
	// arranges is for those that put their arguments in a new list or dict.
	arranges
	// selects is for those that return a part of an argument, or a fact about it.
	selects
)

// function is an entry of the library.
type function struct {
	// code may take the *Guard before the template's arguments.
	code  reflect.Value
	reach reach
	// estimate bounds the bytes of a result that can be far larger than the
	// arguments. It gets them in the types that code declares.
	estimate func(args []any) (float64, error)
}

var guardType = reflect.TypeFor[*Guard]()

func (g *Guard) bind(f function) Func {
	return func(args ...any) (any, error) {
		if err := g.check(); err != nil {
			return nil, err
		}
		in, err := g.arguments(f.code.Type(), args)
		if err != nil {
			return nil, err
		}
		if err := g.admit(f, args); err != nil {
			return nil, err
		}
		out, err := f.call(in, args)
		if err != nil {
			return nil, err
		}
		if len(out) == 2 && !out[1].IsNil() {
			return nil, out[1].Interface().(error)
		}
		result := out[0].Interface()
		switch f.reach {
		case selects:
			return result, nil
		case copies:
			size, err := g.measure(result)
			if err != nil {
				return nil, err
			}
			return result, g.spend(size.bytes + size.nodes*itemBytes)
		default:
			return result, g.Charge(ownBytes(result))
		}
	}
}

// call calls the function. If it panics on a nil argument, as sprig's list functions do, the
// error names that argument.
func (f function) call(in []reflect.Value, args []any) (out []reflect.Value, err error) {
	if missing := slices.Index(args, nil); missing >= 0 {
		defer func() {
			switch cause := recover().(type) {
			case nil:
			case runtime.Error:
				err = fmt.Errorf("argument %d is missing or null: give it a default, such as (default list .value), or test it with if", missing+1)
			default:
				err = fmt.Errorf("%v", cause)
			}
		}()
	}
	return f.code.Call(in), nil
}

// admit refuses a call before it can allocate too much or recurse for ever.
func (g *Guard) admit(f function, args []any) error {
	if f.reach == walks || f.reach == copies {
		if _, err := g.measure(args...); err != nil {
			return err
		}
	}
	if f.estimate == nil {
		return nil
	}
	bytes, err := f.estimate(args)
	if err != nil {
		return g.stop(err)
	}
	if bytes > limits.RenderBytes {
		return g.stop(errValue)
	}
	return nil
}

func (g *Guard) measure(values ...any) (extent, error) {
	var size extent
	for _, value := range values {
		if err := size.add(value); err != nil {
			return size, g.stop(err)
		}
	}
	return size, nil
}

// arguments converts args, in place, to the types of a function's parameters.
func (g *Guard) arguments(signature reflect.Type, args []any) ([]reflect.Value, error) {
	in := make([]reflect.Value, 0, len(args)+1)
	count := signature.NumIn()
	if count > 0 && signature.In(0) == guardType {
		in = append(in, reflect.ValueOf(g))
	}
	switch want := count - len(in); {
	case signature.IsVariadic() && len(args) < want-1:
		return nil, fmt.Errorf("wrong number of arguments: want at least %d, got %d", want-1, len(args))
	case !signature.IsVariadic() && len(args) != want:
		return nil, fmt.Errorf("wrong number of arguments: want %d, got %d", want, len(args))
	}
	for i, arg := range args {
		want := signature.In(min(len(in), count-1))
		if signature.IsVariadic() && len(in) >= count-1 {
			want = want.Elem()
		}
		value, ok := convert(arg, want)
		if !ok && arg == nil {
			return nil, fmt.Errorf("argument %d is missing or null, but must be of type %s: give it a default", i+1, want)
		}
		if !ok {
			return nil, fmt.Errorf("argument %d is of type %T, but must be of type %s", i+1, arg, want)
		}
		in = append(in, value)
		args[i] = value.Interface()
	}
	return in, nil
}

// convert follows text/template, except that any whole number will do for an
// integer: those of the input are int64, and sprig's parameters are int.
func convert(arg any, want reflect.Type) (reflect.Value, bool) {
	v, zero := reflect.ValueOf(arg), reflect.Zero(want)
	switch kind := want.Kind(); {
	case arg == nil:
		return zero, kind == reflect.Interface || kind == reflect.Map || kind == reflect.Slice || kind == reflect.Pointer
	case v.Type().AssignableTo(want):
		if kind != reflect.Interface {
			v = v.Convert(want)
		}
		return v, true
	case v.Kind() == reflect.Pointer && !v.IsNil() && v.Type().Elem().AssignableTo(want):
		return v.Elem(), true
	case (zero.CanInt() || zero.CanUint() || zero.CanFloat()) && (v.CanInt() || v.CanUint()):
		return v.Convert(want), true
	case (zero.CanInt() || zero.CanUint()) && v.CanFloat() && v.Float() == math.Trunc(v.Float()) && math.Abs(v.Float()) < math.MaxInt64:
		return v.Convert(want), true
	}
	return zero, false
}
