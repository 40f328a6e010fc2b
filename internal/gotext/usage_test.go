package gotext

import (
	"fmt"
	"strings"
	"testing"
)

func TestAnalyze(t *testing.T) {
	tests := []struct{ text, reads, prints string }{
		{`x`, "", ""},
		{`{{ . }}`, ".", "."},
		{`{{ .a.b }}{{ $.c | quote }}{{ (.d).e }}`, ".a.b .c .d.e", ".a.b .c .d.e"},
		{`{{ if eq .a 1 }}{{ not .b }}{{ end }}`, ".a .b", ""},
		{`{{ with .a }}{{ .b }}{{ $.c }}{{ else }}{{ .d }}{{ end }}`, ".a .c .d", ".a.b .c .d"},
		{`{{ range $k, $v := .a }}{{ $k }}{{ $v.b }}{{ .c }}{{ end }}`, ".a", ".a.*.b .a.*.c"},
		{`{{ $x := .a }}{{ if 1 }}{{ $x := .b }}{{ $x.c }}{{ end }}{{ $x.d }}`, ".a.d .b.c", ".b.c .a.d"},
		{`{{ $x := .a }}{{ range 2 }}{{ $y := $x.c }}{{ $x = $.b }}{{ end }}`, ".a .b", ""},
		{`{{ $x := .a }}{{ range $x = .b }}{{ end }}{{ if $x.c }}{{ end }}`, ".a .b", ""},
		{`{{ $x := .a }}{{ if or 1 ($x := .b) }}{{ if $x.c }}{{ end }}{{ end }}`, ".a .b", ""},
		{`{{ index .a "b-c" .k "d" }}{{ "f" | index .e }}`, ".a.b-c .e .k", ".a.b-c.*.d .e.*"},
		{`{{ get .a "b" }}{{ hasKey .a "c" }}{{ dig "d" "e" .z .a }}`, ".a.b .a.c .a.d.e .z", ".a.b .a.d.e"},
		{`{{ (.a | default .b).c }}`, ".a .b", ".b.c .a.c"},
		{`{{ define "t" }}{{ .b }}{{ $.c }}{{ end }}{{ template "t" .a }}{{ include "t" .d }}`, ".a.b .a.c .d.b .d.c", ".a.b .a.c .d.b .d.c"},
		{`{{ define "t" }}{{ .root.a }}{{ end }}{{ include "t" (dict "root" $ "unused" .b) }}`, ".a", ".a"},
		{`{{ define "t" }}{{ template "t" .next }}{{ end }}{{ template "t" .a }}`, ".a.next", ""},
		{`{{ include .name .a }}{{ $_ := tpl .text .b }}`, ".a .b .name .text", ""},
		{`{{ if (dict .k .a).x }}{{ end }}{{ if (first (list .b)).c }}{{ end }}`, ".a .b .k", ""},
		{`{{ .files.Get .name }}`, ".files .name", ".name"},
		{`{{ $_ := set .a "b" .c }}{{ .a.b }}{{ .a.d }}`, ".a .c", ".a.d"},
		{`{{ $d := dict }}{{ $_ := set $d "r" $ }}{{ $d.r.a }}`, ".", ""},
	}
	show := func(path []string) string { return "." + strings.ReplaceAll(strings.Join(path, "."), Any, "*") }
	for _, test := range tests {
		source, err := Parse("file", test.text)
		if err != nil {
			t.Fatal(err)
		}
		usage := Analyze(source)
		var reads, prints []string
		for _, path := range usage.Reads {
			reads = append(reads, show(path))
		}
		for _, p := range usage.Prints {
			prints = append(prints, show(p.Path))
		}
		if strings.Join(reads, " ") != test.reads || strings.Join(prints, " ") != test.prints {
			t.Errorf("%s: reads %v and prints %v, want %q and %q", test.text, reads, prints, test.reads, test.prints)
		}
	}
}

func TestAnalyzeEndsWhenCallsMultiply(t *testing.T) {
	text := `{{ template "0" .a }}{{ define "60" }}{{ end }}{{ .b }}`
	for i := range 60 {
		text += fmt.Sprintf(`{{ define "%d" }}{{ template "%d" . }}{{ template "%[2]d" . }}{{ end }}`, i, i+1)
	}
	source, err := Parse("file", text)
	if err != nil {
		t.Fatal(err)
	}
	if got := fmt.Sprint(Analyze(source).Reads); got != "[[a] [b]]" {
		t.Errorf("got %s", got)
	}
}

func TestRandom(t *testing.T) {
	for text, want := range map[string]bool{
		`{{ .now }}{{ "now" }}{{ $now := 1 }}{{/* now */}}`: false, `{{ now.Year }}`: true, `{{ tpl .a . }}`: true,
		`{{ define "a" }}{{ quote (randAlpha 3) }}{{ end }}`: true, `{{ sha256sum "a" }}`: false,
	} {
		source, err := Parse("file", text)
		if err != nil {
			t.Fatal(err)
		}
		if got := Analyze(source).Random; got != want {
			t.Errorf("%s: got %v", text, got)
		}
	}
}
