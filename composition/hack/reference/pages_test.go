package main

import (
	"bytes"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	"github.com/yuin/goldmark"
	"github.com/yuin/goldmark/ast"
	"github.com/yuin/goldmark/extension"
	"github.com/yuin/goldmark/text"
)

const repository = "../../.."

// page is what the checks need of a Markdown file.
type page struct {
	path    string
	anchors map[string]bool
	links   []string
	blocks  []codeBlock
}

type codeBlock struct {
	language, text string
	// line counts the page's lines before the text.
	line int
}

// forEachPage runs a check on the pages at the repository's root, and below docs and samples.
func forEachPage(t *testing.T, check func(*testing.T, page)) {
	t.Helper()
	t.Chdir(repository)
	paths, _ := filepath.Glob("*.md")
	for _, dir := range []string{"docs", "samples"} {
		NewWithT(t).Expect(filepath.WalkDir(dir, func(path string, _ fs.DirEntry, err error) error {
			if filepath.Ext(path) == ".md" {
				paths = append(paths, path)
			}
			return err
		})).To(Succeed())
	}
	NewWithT(t).Expect(paths).To(ContainElements("README.md", filepath.Join("docs", "reference", "api.md")))
	for _, path := range paths {
		t.Run(path, func(t *testing.T) {
			p, err := readPage(path)
			NewWithT(t).Expect(err).NotTo(HaveOccurred())
			check(t, p)
		})
	}
}

func readPage(path string) (page, error) {
	source, err := os.ReadFile(path)
	return parsePage(path, source), err
}

func parsePage(path string, source []byte) page {
	p := page{path: path, anchors: map[string]bool{}}
	root := goldmark.New(goldmark.WithExtensions(extension.Table)).Parser().Parse(text.NewReader(source))
	visit(root, func(node ast.Node) {
		switch node := node.(type) {
		case *ast.Heading:
			p.addHeading(plainText(node, source))
		case *ast.Link:
			p.links = append(p.links, string(node.Destination))
		case *ast.Image:
			p.links = append(p.links, string(node.Destination))
		case *ast.FencedCodeBlock:
			if lines := node.Lines(); lines.Len() > 0 {
				p.blocks = append(p.blocks, codeBlock{
					string(node.Language(source)), string(lines.Value(source)), bytes.Count(source[:lines.At(0).Start], []byte("\n")),
				})
			}
		}
	})
	return p
}

// addHeading numbers repeated headings, as GitHub does.
func (p page) addHeading(heading string) {
	name := anchor(heading)
	for i := 1; p.anchors[name]; i++ {
		name = fmt.Sprintf("%s-%d", anchor(heading), i)
	}
	p.anchors[name] = true
}

func plainText(parent ast.Node, source []byte) string {
	var plain strings.Builder
	visit(parent, func(node ast.Node) {
		if words, ok := node.(*ast.Text); ok {
			plain.Write(words.Value(source))
		}
	})
	return plain.String()
}

func visit(node ast.Node, each func(ast.Node)) {
	each(node)
	for child := node.FirstChild(); child != nil; child = child.NextSibling() {
		visit(child, each)
	}
}
