package expr

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"math"
	"strconv"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/google/cel-go/common/types/traits"

	"github.com/segue-project/segue/internal/limits"
)

const jsonEncodeName = "json.encode"

var errTooDeep = fmt.Errorf("the value nests deeper than the limit of %d levels", limits.RecursionDepth)

// valueBytes is the least that a value adds to a YAML document besides its own text.
const valueBytes = 3

// output turns the results of one evaluation into plain JSON values. It counts
// their size as it goes, since it costs CEL little to refer to a large value
// many times.
type output struct {
	bytes int
	// omitted says that a value has been left out for omit().
	omitted bool
}

func (o *output) charge(bytes int) error {
	o.bytes += bytes
	if o.bytes > limits.RenderBytes {
		return limits.ErrOutput
	}
	return nil
}

// convert returns a copy of a CEL or JSON value as plain JSON, leaving out
// absent optionals and the results of omit().
func (o *output) convert(value any, depth int) (result any, present bool, err error) {
	if depth > limits.RecursionDepth {
		return nil, false, errTooDeep
	}
	if err := o.charge(valueBytes); err != nil {
		return nil, false, err
	}
	switch typed := value.(type) {
	case nil, bool, int64:
		result = value
	case string:
		result = value
		err = o.charge(len(typed))
	case *types.Optional:
		if !typed.HasValue() {
			return nil, false, nil
		}
		return o.convert(typed.GetValue(), depth)
	case traits.Mapper:
		result, err = o.convertMap(typed, depth)
	case traits.Lister:
		result, err = o.convertList(typed, depth)
	case ref.Val:
		if isOmit(typed) {
			o.omitted = true
			return nil, false, nil
		}
		result, err = scalar(typed)
		if err == nil {
			text, _ := result.(string)
			err = o.charge(len(text))
		}
	default:
		return o.convert(types.DefaultTypeAdapter.NativeToValue(value), depth)
	}
	return result, err == nil, err
}

func (o *output) convertMap(fields traits.Mapper, depth int) (map[string]any, error) {
	result := make(map[string]any, sizeOf(fields))
	// The order decides only which of several errors is reported.
	for _, key := range sortedKeys(fields) {
		name, ok := key.(types.String)
		if !ok {
			return nil, fmt.Errorf("a map has a key of type %s, but JSON keys are strings; convert it with string()", typeName(key))
		}
		value, present, err := o.convert(fields.Get(key), depth+1)
		if err != nil {
			return nil, err
		}
		if present {
			result[string(name)] = value
			o.bytes += len(name)
		}
	}
	return result, o.charge(0)
}

func (o *output) convertList(items traits.Lister, depth int) ([]any, error) {
	result := make([]any, 0, min(sizeOf(items), limits.Objects))
	for it := items.Iterator(); it.HasNext() == types.True; {
		value, present, err := o.convert(it.Next(), depth+1)
		if err != nil {
			return nil, err
		}
		if present {
			result = append(result, value)
		}
	}
	return result, nil
}

// scalar converts a CEL scalar to JSON. Types that JSON lacks take the form that Kubernetes
// APIs expect.
func scalar(value ref.Val) (any, error) {
	switch typed := value.(type) {
	case types.Null:
		return nil, nil
	case types.Bool, types.Int, types.String:
		return value.Value(), nil
	case types.Uint:
		if typed > math.MaxInt64 {
			return nil, errors.New("the integer does not fit in 64 signed bits; convert it with string()")
		}
		return int64(typed), nil
	case types.Double:
		if math.IsNaN(float64(typed)) || math.IsInf(float64(typed), 0) {
			return nil, fmt.Errorf("the number %v cannot be written as JSON", float64(typed))
		}
		return float64(typed), nil
	case types.Bytes:
		return base64.StdEncoding.EncodeToString(typed), nil
	case types.Timestamp, types.Duration:
		return value.ConvertToType(types.StringType).Value(), nil
	case *types.Err:
		return nil, typed
	}
	// Quantities, URLs, IP addresses, CIDRs and versions.
	if printable, ok := value.Value().(fmt.Stringer); ok {
		return printable.String(), nil
	}
	return nil, fmt.Errorf("a value of type %s cannot be written as JSON", typeName(value))
}

// text returns a result as it is printed within a longer string.
func (o *output) text(value any) (text string, present bool, err error) {
	if _, isBytes := value.(types.Bytes); isBytes {
		return "", false, errors.New("bytes cannot be part of a string; use string() or base64.encode()")
	}
	o.omitted = false
	plain, present, err := o.convert(value, 0)
	if !present && o.omitted {
		return "", false, errMisplacedOmit
	}
	if !present {
		return "", false, err
	}
	switch plain := plain.(type) {
	case string:
		return plain, true, nil
	case bool:
		return strconv.FormatBool(plain), true, nil
	case int64:
		return strconv.FormatInt(plain, 10), true, nil
	case float64:
		return strconv.FormatFloat(plain, 'f', -1, 64), true, nil
	default:
		return "", false, notText(typeName(plain))
	}
}

func notText(got string) error {
	return fmt.Errorf("a %s cannot be part of a string; use json.encode()", got)
}

func jsonEncodeFunction() cel.EnvOption {
	return cel.Function(jsonEncodeName, cel.Overload("json_encode_dyn", []*cel.Type{cel.DynType}, cel.StringType,
		cel.UnaryBinding(func(value ref.Val) ref.Val {
			plain, _, err := new(output).convert(value, 0)
			if err != nil {
				return types.WrapErr(err)
			}
			var text strings.Builder
			encoder := json.NewEncoder(&text)
			encoder.SetEscapeHTML(false)
			if err := encoder.Encode(plain); err != nil {
				return types.WrapErr(err)
			}
			return types.String(strings.TrimSuffix(text.String(), "\n"))
		})))
}
