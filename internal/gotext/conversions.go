package gotext

import (
	"encoding/json"
	"strings"

	"github.com/BurntSushi/toml"
	yamlv2 "go.yaml.in/yaml/v2"
	yamlv3 "go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/internal/parsedtext"
	"github.com/segue-project/segue/internal/yamltext"
)

// conversions returns Helm's functions to and from text. As in Helm, those that parse report
// an error in their result: under the key "Error", or as a list of the message. Those that
// serialize fail where Helm's return nothing, because empty output could cause a prune.
func conversions() map[string]any {
	return map[string]any{
		"toYaml": toYAML, "mustToYaml": toYAML, "toYamlPretty": toPrettyYAML,
		"toJson": toJSON, "mustToJson": toJSON, "toPrettyJson": toPrettyJSON,
		"toToml": toTOML, "mustToToml": toTOML,
		"fromYaml": dictFrom(decodeYAML), "fromYamlArray": listFrom(decodeYAML),
		"fromJson": dictFrom(decodeJSON), "fromJsonArray": listFrom(decodeJSON),
		"fromToml": dictFrom(func(_ *Guard, text string, into any) error { return toml.Unmarshal([]byte(text), into) }),
		"mustFromJson": func(g *Guard, text string) (value any, err error) {
			err = decodeJSON(g, text, &value)
			return value, err
		},
	}
}

// toYAML is like yaml.Marshal, except that it parses the intermediate JSON as JSON. Parsed as
// YAML, some control characters are rejected and others become spaces.
func toYAML(value any) (string, error) {
	text, err := json.Marshal(value)
	if err != nil {
		return "", err
	}
	var plain any
	if err := kjson.UnmarshalCaseSensitivePreserveInts(text, &plain); err != nil {
		return "", err
	}
	text, err = yamlv2.Marshal(plain)
	return strings.TrimSuffix(string(text), "\n"), err
}

func toPrettyYAML(value any) (string, error) {
	var text strings.Builder
	encoder := yamlv3.NewEncoder(&text)
	encoder.SetIndent(2)
	err := encoder.Encode(value)
	return strings.TrimSuffix(text.String(), "\n"), err
}

func toJSON(value any) (string, error) {
	text, err := json.Marshal(value)
	return string(text), err
}

func toPrettyJSON(value any) (string, error) {
	text, err := json.MarshalIndent(value, "", "  ")
	return string(text), err
}

func toTOML(value any) (string, error) {
	text, err := toml.Marshal(value)
	return string(text), err
}

type decoder func(g *Guard, text string, into any) error

func decodeJSON(g *Guard, text string, into any) error {
	parsedtext.Record(g.ctx, text)
	return kjson.UnmarshalCaseSensitivePreserveInts([]byte(text), into)
}

func decodeYAML(g *Guard, text string, into any) error {
	parsedtext.Record(g.ctx, text)
	if err := yamltext.CheckSize(text); err != nil {
		return g.stop(err)
	}
	if strings.Contains(text, "&") && strings.Contains(text, "*") {
		// Aliases share their strings until they are written as JSON.
		var shared any
		if err := yamlv2.Unmarshal([]byte(text), &shared); err != nil {
			return err
		}
		if _, err := g.measure(shared); err != nil {
			return err
		}
	}
	converted, err := yaml.YAMLToJSON([]byte(text))
	if err != nil {
		return err
	}
	return kjson.UnmarshalCaseSensitivePreserveInts(converted, into)
}

func dictFrom(decode decoder) any {
	return func(g *Guard, text string) (map[string]any, error) {
		var dict map[string]any
		if err := decode(g, text, &dict); err != nil {
			return map[string]any{"Error": err.Error()}, g.Err()
		}
		if dict == nil {
			dict = map[string]any{}
		}
		return dict, nil
	}
}

func listFrom(decode decoder) any {
	return func(g *Guard, text string) ([]any, error) {
		var list []any
		if err := decode(g, text, &list); err != nil {
			return []any{err.Error()}, g.Err()
		}
		if list == nil {
			list = []any{}
		}
		return list, nil
	}
}
