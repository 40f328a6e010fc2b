package main

import (
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"path/filepath"
	"strconv"
	"strings"
)

// constant is an exported string constant of a package.
type constant struct {
	name, value, doc string
	// kind is the name of its type, if it has one.
	kind string
}

// readConstants returns the constants of the package in dir, in source order.
func readConstants(dir string) (constants []constant, err error) {
	names, _ := filepath.Glob(filepath.Join(dir, "*.go")) // fails only for a bad pattern
	if len(names) == 0 {
		return nil, fmt.Errorf("%s has no Go files: run this at the repository's root", dir)
	}
	for _, name := range names {
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ParseComments)
		if err != nil {
			return nil, err
		}
		for _, declaration := range file.Decls {
			if group, ok := declaration.(*ast.GenDecl); ok && group.Tok == token.CONST {
				constants = append(constants, constantsOf(group)...)
			}
		}
	}
	return constants, nil
}

func constantsOf(group *ast.GenDecl) (constants []constant) {
	for _, spec := range group.Specs {
		declared := spec.(*ast.ValueSpec)
		for i, expression := range declared.Values {
			literal, ok := expression.(*ast.BasicLit)
			if !ok || literal.Kind != token.STRING || !declared.Names[i].IsExported() {
				continue
			}
			found := constant{name: declared.Names[i].Name, doc: declared.Doc.Text()}
			found.value, _ = strconv.Unquote(literal.Value) // it has been parsed
			if !group.Lparen.IsValid() {
				found.doc = group.Doc.Text()
			}
			if kind, ok := declared.Type.(*ast.Ident); ok {
				found.kind = kind.Name
			}
			constants = append(constants, found)
		}
	}
	return constants
}

// meaning returns the comment, with a subject in place of the constant's name.
func (c constant) meaning(subject string) string {
	return subject + prose(strings.TrimPrefix(c.doc, c.name))
}
