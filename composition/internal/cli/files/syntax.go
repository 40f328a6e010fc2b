package files

import (
	"encoding/json"
	"errors"
	"io"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"go.yaml.in/yaml/v3"
	kjson "sigs.k8s.io/json"
	kyaml "sigs.k8s.io/yaml"
)

var (
	// At the start of a line these are markers in any context, even in a block
	// scalar, so documents can be split without parsing them.
	documentMarker = regexp.MustCompile(`(?m)^(%YAML .*\n)?(---|\.\.\.)([ \t]|$)`)
	jsonStart      = regexp.MustCompile(`^\s*(\[\s*)?\{\s*"`)
	codeFence      = regexp.MustCompile("(?m)^```")
	tabIndent      = regexp.MustCompile(`^ *\t`)
	yamlError      = regexp.MustCompile(`line (\d+): (.*)`)
	lineReference  = regexp.MustCompile(`at line \d+`)
)

// parseValues returns the top-level values of a text.
func parseValues(text string) ([]value, *lineError) {
	if !jsonStart.MatchString(text) {
		return parseYAML(text)
	}
	values, jsonErr := parseJSON(text)
	if jsonErr == nil {
		return values, nil
	}
	// It may be YAML that starts like JSON. If it is neither, report the error of the parser
	// that got further.
	values, yamlErr := parseYAML(text)
	if yamlErr == nil || yamlErr.line > jsonErr.line && documentMarker.MatchString(text) {
		return values, yamlErr
	}
	return nil, jsonErr
}

// parseJSON reads one or more JSON values, as jq prints them.
func parseJSON(text string) ([]value, *lineError) {
	var values []value
	decoder := json.NewDecoder(strings.NewReader(text))
	for {
		start := int(decoder.InputOffset())
		v := value{line: lineAt(text, start)}
		var raw json.RawMessage
		err := decoder.Decode(&raw)
		if errors.Is(err, io.EOF) {
			return values, nil
		}
		if err != nil {
			return nil, &lineError{v.line + jsonErrorLine(text[start:]) - 1, "invalid JSON: " + err.Error()}
		}
		// Nearly all JSON is YAML, whose parser gives the lines of its parts.
		var root yaml.Node
		if yaml.Unmarshal(raw, &root) == nil {
			v.node = root.Content[0]
		}
		repeated, err := kjson.UnmarshalStrict(raw, &v.data, kjson.DisallowDuplicateFields)
		if len(repeated) > 0 && v.node != nil {
			again := root.Decode(new(any))
			if again != nil {
				v.line = explainYAMLError(again, string(raw), v.line-1).line
			}
		}
		if err = errors.Join(append(repeated, err)...); err != nil {
			return nil, &lineError{v.line, "invalid JSON: " + err.Error()}
		}
		values = append(values, v)
	}
}

// jsonErrorLine returns the line of the syntax error in text, counted from
// the line where its first value starts.
func jsonErrorLine(text string) int {
	text = strings.TrimSpace(text)
	end := len(text)
	if syntax, ok := errors.AsType[*json.SyntaxError](json.Unmarshal([]byte(text), new(any))); ok {
		end = max(0, int(syntax.Offset)-1)
	}
	return 1 + strings.Count(text[:end], "\n")
}

func parseYAML(text string) ([]value, *lineError) {
	var values []value
	start, linesBefore := 0, 0
	for _, marker := range append(documentMarker.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		v, f := parseYAMLDocument(text[start:marker[0]], linesBefore)
		if f != nil {
			return nil, f
		}
		if v.data != nil {
			values = append(values, v)
		}
		linesBefore += strings.Count(text[start:marker[1]], "\n")
		start = marker[1]
	}
	return values, nil
}

// parseYAMLDocument parses a document twice. The YAML library gives positions and finds
// duplicate keys. kubectl's parser gives the value, in which "no" is false and a date is a
// string.
func parseYAMLDocument(text string, linesBefore int) (value, *lineError) {
	var root yaml.Node
	decoder := yaml.NewDecoder(strings.NewReader(text))
	err := decoder.Decode(&root)
	if errors.Is(err, io.EOF) {
		return value{}, nil
	}
	if err != nil {
		return value{}, explainYAMLError(err, text, linesBefore)
	}
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return value{}, &lineError{linesBefore + root.Content[0].Line, `more text follows the object that starts here; check its indentation, or put "---" between objects`}
	}
	if err := root.Decode(new(any)); err != nil {
		return value{}, explainYAMLError(err, text, linesBefore)
	}

	v := value{node: root.Content[0], line: linesBefore + root.Content[0].Line}
	raw, err := kyaml.YAMLToJSON([]byte(text))
	if err == nil {
		err = kjson.UnmarshalCaseSensitivePreserveInts(raw, &v.data)
	}
	if err != nil {
		return value{}, &lineError{v.line, "the object cannot be sent as JSON: " + err.Error() + "; quote the value if it is text"}
	}
	return v, nil
}

// explainYAMLError restates a parser's error with the file's line numbers and a remedy.
func explainYAMLError(err error, text string, linesBefore int) *lineError {
	line, problem := lineAt(text, 0), strings.TrimPrefix(err.Error(), "yaml: ")
	match := yamlError.FindStringSubmatch(problem)
	if match != nil {
		line, _ = strconv.Atoi(match[1])
		problem = lineReference.ReplaceAllStringFunc(match[2], func(reference string) string {
			earlier, _ := strconv.Atoi(strings.TrimPrefix(reference, "at line "))
			return "at line " + strconv.Itoa(linesBefore+earlier)
		})
	}
	remedy := "check the indentation and quotes from here on"
	switch {
	case strings.Contains(problem, "already defined"):
		remedy = `remove one, or put "---" between objects`
	case codeFence.MatchString(text):
		remedy = "remove the Markdown fences (```)"
	case strings.Contains(text, ":\u00a0"), strings.Contains(text, "\n\u00a0"):
		remedy = "replace the no-break spaces (U+00A0) with plain ones"
	case strings.HasPrefix(strings.TrimSpace(text), "//"):
		remedy = `comments start with "#" in YAML, and JSON has none`
	case strings.Contains(problem, "invalid map key"):
		problem, remedy = "a map stands where a key should", `quote a value that starts with "{{"`
	case strings.Contains(problem, "tab character"), strings.Contains(problem, "cannot start any token"):
		remedy = "indent with spaces, not tabs, and quote a value that starts with a symbol"
		// The parser names the line of the value before the tab.
		lines := strings.Split(text, "\n")
		if strings.Contains(problem, "tab character") && line <= len(lines) {
			line += max(slices.IndexFunc(lines[line-1:], tabIndent.MatchString), 0)
		}
	case strings.Contains(problem, "mapping values are not allowed"):
		remedy = `check the indentation, and quote a value that contains ": "`
	}
	return &lineError{linesBefore + line, "invalid YAML: " + problem + "; " + remedy}
}
