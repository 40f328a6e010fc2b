package expr

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"strings"

	"github.com/google/cel-go/cel"
	"github.com/google/cel-go/common/types"
	"github.com/google/cel-go/common/types/ref"
	"github.com/kubernetes-sigs/kro/pkg/cel/conversion"
	"go.yaml.in/yaml/v2"
	kjson "sigs.k8s.io/json"

	"github.com/segue-project/segue/internal/limits"
	"github.com/segue-project/segue/internal/yamltext"
)

const (
	jsonMarshalName   = "json.marshal"
	jsonUnmarshalName = "json.unmarshal"
	yamlMarshalName   = "yaml.marshal"
	yamlUnmarshalName = "yaml.unmarshal"
)

// marshalFunctions convert between values and JSON or YAML. Their errors quote nothing of the
// text, which may come from a Secret.
func marshalFunctions() cel.EnvOption {
	return together(
		marshaler(jsonMarshalName, marshalJSON), unmarshaler(jsonUnmarshalName, unmarshalJSON),
		marshaler(yamlMarshalName, marshalYAML), unmarshaler(yamlUnmarshalName, unmarshalYAML),
	)
}

func marshaler(name string, marshal func(ref.Val) (string, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_dyn", []*cel.Type{cel.DynType}, cel.StringType,
		cel.UnaryBinding(func(value ref.Val) ref.Val {
			text, err := marshal(value)
			if err != nil {
				return types.WrapErr(fmt.Errorf("%s: %w", name, err))
			}
			return types.String(text)
		})))
}

func unmarshaler(name string, unmarshal func(string) (any, error)) cel.EnvOption {
	return cel.Function(name, cel.Overload(name+"_string", []*cel.Type{cel.StringType}, cel.DynType,
		cel.UnaryBinding(func(argument ref.Val) ref.Val {
			text, _ := argument.Value().(string)
			if err := yamltext.CheckSize(text); err != nil {
				return types.WrapErr(fmt.Errorf("%s: %w", name, err))
			}
			value, err := unmarshal(text)
			if err != nil {
				return types.WrapErr(fmt.Errorf("%s: %w", name, err))
			}
			return types.DefaultTypeAdapter.NativeToValue(value)
		})))
}

// marshalJSON writes the very bytes that kro does, since they may be hashed into a name or a
// pod template. Unlike json.encode, it escapes <, > and &, and writes an absent optional as null.
func marshalJSON(value ref.Val) (string, error) {
	// This conversion only enforces the limits, which kro's does not.
	var bounds output
	if _, _, err := bounds.convert(value, 0); err != nil {
		return "", err
	}
	if bounds.omitted {
		return "", errors.New("it cannot leave out a value for omit(); use json.encode()")
	}
	plain, err := conversion.GoNativeType(value)
	if err != nil {
		return "", fmt.Errorf("%w; use json.encode()", err)
	}
	text, err := json.Marshal(plain)
	return string(text), err
}

func unmarshalJSON(text string) (any, error) {
	var value any
	err := kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), &value)
	if isSyntax, offset := kjson.SyntaxErrorOffset(err); isSyntax {
		return nil, fmt.Errorf("the text is not valid JSON at byte %d", offset)
	}
	if err != nil {
		return nil, errors.New("the text is not valid JSON, or has a number that is too large")
	}
	return value, nil
}

func marshalYAML(value ref.Val) (string, error) {
	plain, _, err := new(output).convert(value, 0)
	if err != nil {
		return "", err
	}
	// Indentation can make the text many times larger than the value.
	var text boundedText
	encoder := yaml.NewEncoder(&text)
	err = errors.Join(encoder.Encode(plain), encoder.Close())
	if text.full {
		return "", limits.ErrOutput
	}
	return text.written.String(), err
}

// boundedText is a writer that takes at most limits.RenderBytes.
type boundedText struct {
	written strings.Builder
	full    bool
}

func (b *boundedText) Write(data []byte) (int, error) {
	if b.written.Len()+len(data) > limits.RenderBytes {
		b.full = true
		return 0, limits.ErrOutput
	}
	return b.written.Write(data)
}

func unmarshalYAML(text string) (any, error) {
	decoder := yaml.NewDecoder(strings.NewReader(text))
	var document any
	for {
		var next any
		err := decoder.Decode(&next)
		switch {
		case errors.Is(err, io.EOF):
			return new(output).convertYAML(document, 0)
		case err != nil:
			// The error is not wrapped, or it would be taken for one in the stage's own text.
			return nil, errors.New("the text is " + yamltext.Explain(err).Error())
		case next != nil && document != nil:
			return nil, errors.New("the text has several documents; give it one at a time")
		case next != nil:
			document = next
		}
	}
}

// convertYAML returns a decoded YAML value as plain JSON. It counts the size, because aliases
// let a short text stand for a large value.
func (o *output) convertYAML(value any, depth int) (any, error) {
	if depth > limits.RecursionDepth {
		return nil, errTooDeep
	}
	var err error
	switch value := value.(type) {
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i], err = o.convertYAML(item, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return items, o.charge(valueBytes)
	case map[any]any:
		fields := make(map[string]any, len(value))
		for key, item := range value {
			name := fmt.Sprint(key)
			if _, taken := fields[name]; taken || key == nil {
				return nil, errors.New("a map has a null key, or two keys that are the same as strings; quote them")
			}
			o.bytes += len(name)
			fields[name], err = o.convertYAML(item, depth+1)
			if err != nil {
				return nil, err
			}
		}
		return fields, o.charge(valueBytes)
	default:
		plain, _, err := o.convert(value, depth)
		return plain, err
	}
}
