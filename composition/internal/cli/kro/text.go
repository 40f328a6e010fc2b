package kro

import (
	"strings"

	kroparser "github.com/kubernetes-sigs/kro/pkg/graph/parser"
	"go.yaml.in/yaml/v3"

	"github.com/segue-project/segue/internal/fieldpath"
)

// This file translates strings with ${...} in them.

// part is a stretch of a string: literal text, or the code inside ${...}.
type part struct {
	text   string
	isCode bool
}

// split divides a string as kro does. No literal part is empty.
func (d *definition) split(path fieldpath.Path, text string) []part {
	codes, err := kroparser.ExtractExpressions(text)
	if err != nil {
		d.fail(path, "%v", err)
	}
	var parts []part
	for _, code := range codes {
		before, after, _ := strings.Cut(text, "${"+code+"}")
		if before != "" {
			parts = append(parts, part{text: before})
		}
		parts = append(parts, part{text: code, isCode: true})
		text = after
	}
	if text != "" {
		parts = append(parts, part{text: text})
	}
	return parts
}

// parseWhole returns the code of a string, if that is one expression and nothing else.
func parseWhole(text string) (expression, bool) {
	code, opens := strings.CutPrefix(text, "${")
	code, closes := strings.CutSuffix(code, "}")
	if !opens || !closes {
		return expression{}, false
	}
	parsed, err := parse(code)
	return parsed, err == nil
}

// escape returns the string that Segue reads as a literal text.
func escape(text string) string { return strings.ReplaceAll(text, "${", "$${") }

// translateText returns Segue's string for one of kro's.
func (d *definition) translateText(path fieldpath.Path, text string, in scope) string {
	var result strings.Builder
	parts := d.split(path, text)
	for i, part := range parts {
		if part.isCode {
			result.WriteString("${" + d.translate(path, part.text, in) + "}")
			continue
		}
		literal := part.text
		if i < len(parts)-1 {
			// To Segue, a dollar sign before an expression would escape it.
			literal = strings.TrimRight(literal, "$")
		}
		result.WriteString(escape(literal))
		if literal != part.text {
			result.WriteString("${'" + part.text[len(literal):] + "'}")
		}
	}
	return result.String()
}

// translateKey keeps a key as it is written, since kro evaluates nothing in one.
func (d *definition) translateKey(path fieldpath.Path, key string) string {
	if strings.Contains(key, "${") {
		d.warn(path, "kro does not evaluate a key, so this one is imported as plain text: to have Segue evaluate it, edit the Composition")
	}
	return escape(key)
}

// translateValue returns the value at a path, with every string translated.
func (d *definition) translateValue(path fieldpath.Path, in scope) *yaml.Node {
	return d.copy(path, d.translateKey, func(path fieldpath.Path, text string) string { return d.translateText(path, text, in) })
}

// translateWhole returns the bare code for a string that must be one expression.
func (d *definition) translateWhole(path fieldpath.Path, text string, in scope) string {
	parts := d.split(path, text)
	if len(parts) != 1 || !parts[0].isCode {
		d.fail(path, "expected one ${...}, with nothing before or after it")
		return ""
	}
	return d.translate(path, parts[0].text, in)
}

// translateConditions is translateWhole for each item of a list.
func (d *definition) translateConditions(path fieldpath.Path, texts []string, in scope) []string {
	conditions := make([]string, len(texts))
	for i, text := range texts {
		conditions[i] = d.translateWhole(path.Index(i), text, in)
	}
	return conditions
}
