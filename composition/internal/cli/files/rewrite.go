package files

import (
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"regexp"
	"strings"

	"go.yaml.in/yaml/v3"
)

// indentedItem matches a list whose items are indented under their key.
var indentedItem = regexp.MustCompile(`(?m)^( *)[^\s#-].*:\n( +)- `)

// Rewrite returns the text of a file after edit has seen the root of each document. A document for
// which edit returns false stays as it is written. Any other keeps its comments and blank lines.
func Rewrite(name string, edit func(root *yaml.Node) bool) (string, error) {
	if name == stdinName {
		return "", fmt.Errorf("%s cannot be rewritten: name the file", name)
	}
	text, err := ReadText(name)
	if err != nil {
		return "", err
	}
	var out strings.Builder
	start := 0
	for _, marker := range append(documentMarker.FindAllStringIndex(text, -1), []int{len(text), len(text)}) {
		document, err := rewriteDocument(text[start:marker[0]], start > 0, edit)
		if err != nil {
			return "", fmt.Errorf("%s: %w", name, err)
		}
		out.WriteString(document + text[marker[0]:marker[1]])
		start = marker[1]
	}
	if saved, _ := os.ReadFile(name); bytes.Contains(saved, []byte("\r\n")) { // it has just been read
		return strings.ReplaceAll(out.String(), "\n", "\r\n"), nil
	}
	return out.String(), nil
}

func rewriteDocument(text string, followsMarker bool, edit func(*yaml.Node) bool) (string, error) {
	var document yaml.Node
	if err := yaml.Unmarshal([]byte(text), &document); err != nil || len(document.Content) == 0 {
		return text, err
	}
	root := document.Content[0]
	keepBlankLines(root, strings.Split(text, "\n"))
	if !edit(root) {
		return text, nil
	}
	var out strings.Builder
	if followsMarker {
		out.WriteString("\n")
	}
	if json.Valid([]byte(text)) {
		var value any
		encoder := json.NewEncoder(&out)
		encoder.SetIndent("", "  ")
		encoder.SetEscapeHTML(false)
		if err := root.Decode(&value); err != nil {
			return "", err
		}
		err := encoder.Encode(value)
		return out.String(), err
	}
	encoder := yaml.NewEncoder(&out)
	encoder.SetIndent(2)
	if match := indentedItem.FindStringSubmatch(text); match == nil || match[1] == match[2] {
		encoder.CompactSeqIndent()
	}
	err := encoder.Encode(&document)
	return blankLines.ReplaceAllString(out.String(), ""), err
}

// blankLine is a comment that stands for a blank line while the library, which drops those, writes a document.
const blankLine = "#\u2060blank"

var blankLines = regexp.MustCompile(`(?m)^ *` + blankLine + `$`)

func keepBlankLines(node *yaml.Node, lines []string) {
	for i, child := range node.Content {
		if node.Kind == yaml.MappingNode && node.Style != yaml.FlowStyle && i > 0 && i%2 == 0 {
			above := child.Line - 2
			if child.HeadComment != "" {
				above -= 1 + strings.Count(child.HeadComment, "\n")
			}
			// After a comment, the library keeps the line itself.
			if above > 0 && strings.TrimSpace(lines[above]) == "" && node.Content[i-2].FootComment == "" {
				child.HeadComment = strings.TrimSuffix(blankLine+"\n"+child.HeadComment, "\n")
			}
		}
		keepBlankLines(child, lines)
	}
}
