package gotext

import (
	"context"
	"errors"
	"strings"
	"testing"
	"text/template"

	"github.com/Masterminds/sprig/v3"

	"github.com/segue-project/segue/internal/limits"
)

func testData() map[string]any {
	return map[string]any{"n": int64(3), "huge": int64(1) << 50, "list": []any{"b", "a"}, "dict": map[string]any{"k": "v"}}
}

// execute runs text as Helm's engine does: it parses the text itself, and has its own include and tpl.
func execute(text string, funcs template.FuncMap) (string, error) {
	root := template.New("file").Option("missingkey=zero")
	run := func(t *template.Template, data any) (string, error) {
		var out strings.Builder
		err := t.Execute(&out, data)
		return out.String(), err
	}
	root.Funcs(template.FuncMap{
		"include": func(name string, data any) (string, error) { return run(root.Lookup(name), data) },
		"tpl": func(text string, data any) (string, error) {
			t, err := template.Must(root.Clone()).New("tpl").Parse(text)
			if err != nil {
				return "", err
			}
			return run(t, data)
		},
	})
	if _, err := root.Funcs(funcs).Parse(text); err != nil {
		return "", err
	}
	return run(root, testData())
}

func executeGuarded(ctx context.Context, text string) (string, error) {
	source, err := Parse("file", text)
	if err != nil {
		return "", err
	}
	guard := NewGuard(ctx)
	out, err := execute(source.Guarded, guard.FuncsFor(source.Calls))
	if guard.Err() != nil {
		return "", guard.Err()
	}
	return out, err
}

var unchanged = []string{
	"", " \n", "a{", "a {", "{{1}}{", "{{/* }} {{ */}}a", "a  {{- /* c */ -}}  b", `{{ "}}" }}{{ '"' }}{{ "\"}}" }}`, "{{ `\\` }}{{ `}}\n` }}",
	"a \n{{- range .list -}} \n {{ . }} \n {{- else -}} none {{- end -}} \n b", "{{range .list}}  {{- .}}{{end}}", "{{range 2}}{{end}}",
	"{{ range $i, $v := .list }}{{ if $i }}{{ break }}{{ end }}{{ $v }}{{ end }}", "{{ 3 -}} {{- -3 }} {{-3}}", "{{ 1\n-}}\n {{\n2\n}}",
	"{{ if .no }}a{{ else if .n }}b{{ else }}c{{ end }}{{ with .no }}d{{ else with .n }}{{ . }}{{ end }}", "{{ .n | }}", "{{ .no }}",
	`{{ $x := 1 }}{{ $x = 2 }}{{ $x }}{{$é:=3}}{{ $é }}{{ ($y := 4) }}{{ $ = 5 }}{{ $ }}`,
	`{{- define "a" -}} x {{- end -}} {{ template "a" }} {{- include "a" . }}{{ block "b" .n -}} {{ . }} {{- end }}`,
	`{{ define "a" }} {{/* blank */}} {{ end }}{{ define "a" }}x{{ end }}{{ define "a" }}{{ end }}{{ template "a" }}`,
	`{{ tpl "{{ .n }} x" . }}{{ . | tpl (printf "%s)" "{{ .n }}") }}{{ (tpl (tpl "{{ .k }}" .dict) .) }}{{ .tpl }}{{ "tpl x" }}`,
	`{{ eq 3 .n }}{{ eq "a" "b" "a" }}{{ ne .no 1 }}{{ eq .no nil }}{{ eq 1.5 1.5 }}{{ eq true false }}{{ eq .dict nil }}{{ eq "" .no }}`,
	`{{ eq 1 "1" }}`, `{{ eq .dict .dict }}`, `{{ eq 1 1.0 }}`, `{{ eq 1 }}`, `{{ upper .no }}`, `{{ upper 1 }}`, `{{ upper }}`, `{{ dig }}`,
	`{{ until 3 }}{{ untilStep 9 0 -4 }}{{ seq 3 }}{{ seq 5 -2 0 }}{{ seq }}{{ repeat 2 "a" }}{{ "a\nb" | nindent 2 }}{{ round 1.26 1 1 }}`,
	`{{ printf "%5s|%-*d|%[1]q" "a" 3 4 }}{{ print 1 2 }}{{ println "a" }}{{ html "<" }}{{ js "'" }}{{ urlquery "a b" }}{{ quote .no }}`,
	`{{ regexReplaceAll "(a)" "bab" "${1}$1" }}{{ regexMatch "(" "a" }}{{ regexSplit "," "a,b" -1 }}{{ splitn "," 2 "a,b,c" }}{{ wrapWith 2 "|" "abc" }}`,
	`{{ uniq (list 1 1 2) }}{{ without .list "a" }}{{ sortAlpha .list }}{{ join "," .list }}{{ concat .list .list }}{{ chunk 1 .list }}`,
	`{{ merge (dict "a" 1) (dict "a" 2 "b" .dict) (dict "b" (dict "c" 3)) }}{{ mustMergeOverwrite .dict .dict (dict "k" 1) }}{{ .no | merge .dict }}`,
	`{{ $d := dict }}{{ $_ := set $d "self" $d }}{{ hasKey $d.self.self "self" }}{{ keys (default 1 $d) }}{{ len (list $d) }}`,
	`{{ (semver "1.2.3").Minor }}{{ toDate "2006" "2020" | date "06" }}{{ .no | default 2 }}{{ deepCopy .dict }}{{ toJson .list }}`,
}

func TestGuardChangesNoResult(t *testing.T) {
	for _, text := range unchanged {
		want, wantErr := execute(text, sprig.TxtFuncMap())
		got, err := executeGuarded(t.Context(), text)
		if (err != nil) != (wantErr != nil) || err == nil && got != want {
			t.Errorf("%s\ngot  %q, %v\nwant %q, %v", text, got, err, want, wantErr)
		}
	}
}

func FuzzGuardChangesNoResult(f *testing.F) {
	for _, text := range unchanged {
		f.Add(text)
	}
	f.Fuzz(func(t *testing.T, text string) {
		source, err := Parse("file", text)
		if err != nil {
			return
		}
		Analyze(source)
		if _, err := source.Trees(); err != nil || strings.Count(source.Guarded, "\n") != strings.Count(text, "\n") {
			t.Fatalf("%q became %q: %v", text, source.Guarded, err)
		}
		got, err := executeGuarded(t.Context(), text)
		if err != nil || len(source.Calls) > 0 {
			return
		}
		if want, err := execute(text, nil); err != nil || got != want {
			t.Fatalf("%q: got %q, want %q, %v", text, got, want, err)
		}
	})
}

func TestLimits(t *testing.T) {
	const (
		cycle   = `{{ $d := dict }}{{ $_ := set $d "a" $d }}`
		doubled = `{{ $l := list "x" }}{{ range 60 }}{{ $l = list $l $l }}{{ end }}`
		large   = `{{ $s := repeat 100000 "a" }}`
	)
	tests := map[error][]string{
		errValue: {
			`{{ until .huge }}`, `{{ until (mul .huge -1) }}`, `{{ untilStep 0 .huge 2 }}`, `{{ untilStep 1 9223372036854775807 4611686018427387904 }}`,
			`{{ seq .huge }}`, `{{ seq 0 -1 (mul .huge -1) }}`, `{{ repeat .huge "a" }}`, `{{ indent .huge "" }}`, `{{ nindent 1000 (repeat 100000 "\n") }}`,
			`{{ randAlpha .huge }}`, `{{ randAlphaNum .huge }}`, `{{ randAscii .huge }}`, `{{ randNumeric .huge }}`, `{{ randBytes .huge }}`,
			large + `{{ replace "" $s $s }}`, large + `{{ wrapWith 1 $s $s }}`, large + `{{ join $s (until 100000) }}`,
			large + `{{ regexReplaceAll "a+" $s (repeat 100000 "$0") }}`, large + `{{ mustRegexReplaceAllLiteral "a" $s $s }}`,
			large + `{{ printf (repeat 100000 "%[1]s") $s }}`, `{{ printf "%999999d" (until 100000) }}`, `{{ printf "%*d" 999999 (until 100000) }}`,
			`{{ splitList "" (repeat 9000000 "a") }}`, `{{ fromJson (repeat 5000000 "1,") }}`, `{{ fromToml (repeat 100000 "a.") }}`,
			large + `{{ fromYaml (printf "a: &a %s\nb: [%s]" $s (repeat 900 "*a,")) }}`,
			`{{ $s := "a" }}{{ range 60 }}{{ $s = cat $s $s }}{{ end }}`, `{{ $l := list 1 }}{{ range 60 }}{{ $l = concat $l $l }}{{ end }}`,
			`{{ until 200000 | toYaml }}`, `{{ until 200000 | toYamlPretty }}`, `{{ repeat 3000000 "<" | toJson }}`,
			doubled + `{{ $l }}`, doubled + `{{ toYaml $l }}`, doubled + `{{ deepCopy $l }}`,
		},
		errMemory: {
			`{{ range .huge }}{{ $_ := repeat 1000000 "a" }}{{ end }}`,
			`{{ $t := print "{{ tpl . . }}" (repeat 3000 "{{ $x := 1 }}") }}{{ tpl $t $t }}`,
		},
		limits.ErrOutput: {
			`{{ range .huge }}` + strings.Repeat("x", 1000) + `{{ end }}`, large + `{{ range .huge }}{{ $s }}{{ end }}`,
			`{{ range .huge }}{{ if 0 }}{{ else }}` + strings.Repeat("x", 1000) + `{{ end }}{{ end }}`,
			`{{ define "a" }}` + strings.Repeat(" ", 9000) + `{{ end }}{{ range .huge }}{{ template "a" }}{{ end }}`,
			large + `{{ $_ := tpl "{{ range 1000000 }}{{ $ }}{{ end }}" $s }}`,
		},
		errDepth: {
			`{{ define "a" }}{{ template "a" }}{{ end }}{{ template "a" }}`, `{{ define "a" }}{{ include "a" . }}{{ end }}{{ include "a" . }}`,
			`{{ tpl "{{ tpl . . }}" "{{ tpl . . }}" }}`, `{{ include "file" . }}`,
			`{{ define "a" }}` + strings.Repeat("{{ range 1 }}", 100) + `{{ template "a" }}` + strings.Repeat("{{ end }}", 101) + `{{ template "a" }}`,
		},
		errNested: {
			cycle + `{{ $d }}`, cycle + `{{ toYaml $d }}`, cycle + `{{ toToml $d }}`, cycle + `{{ deepCopy $d }}`, cycle + `{{ merge $d $d }}`,
			cycle + `{{ printf "%v" $d }}`, cycle + `{{ int $d }}`, cycle + `{{ dict $d 1 }}`, cycle + `{{ html $d }}`, cycle + `{{ quote (list $d) }}`,
		},
		errSearch: {`{{ regexMatch (repeat 100 "a{900}") (repeat 1000000 "a") }}`},
	}
	for want, texts := range tests {
		for _, text := range texts {
			if _, err := executeGuarded(t.Context(), text); !errors.Is(err, want) {
				t.Errorf("%.120s: got %.200v, want %v", text, err, want)
			}
		}
	}
}

func TestNoFunctionFollowsACycle(t *testing.T) {
	cycle := map[string]any{}
	cycle["a"] = cycle
	for name := range library() {
		for _, args := range [][]any{{cycle}, {cycle, cycle}, {"a", cycle}, {cycle, "a"}, {[]any{cycle}, cycle}, {cycle, cycle, cycle}} {
			guard := NewGuard(t.Context())
			// A function that follows the cycle overflows the stack, which ends the test.
			call := template.Must(template.New("").Funcs(guard.FuncsFor(map[string]int{name: 0})).
				Parse("{{ $_ := " + name + " (index . 0) (index . 1) (index . 2)"[:12*len(args)] + " }}"))
			if err := call.Execute(&strings.Builder{}, args); guard.Err() != nil && !errors.Is(err, errNested) {
				t.Errorf("%s: got %v, want %v", name, err, errNested)
			}
		}
	}
}

func TestResults(t *testing.T) {
	tests := map[string]string{
		`{{ keys (dict "c" 1 "a" 2 "b" 3 "d" 4) }}{{ values (dict "c" 1 "a" 2 "b" 3 "d" 4) }}`:                                                 "[a b c d][2 3 1 4]",
		`{{ $l := splitList "," "b,a" }}{{ sortAlpha $l }}{{ $l }}`:                                                                            "[a b][b a]",
		`{{ has 3 (list .n) }}{{ without (list .n 4) 3 }}{{ uniq (list .n 3) }}{{ has 1 .no }}`:                                                "true[4][3]false",
		`{{ toYaml (list "\x7f" "a\u0085b" 1e6) }}`:                                                                                            "- \"\\x7F\"\n- \"a\\Nb\"\n- 1000000",
		`{{ until .n }}{{ repeat .n "a" }}`:                                                                                                    "[0 1 2]aaa",
		`{{ $d := dict }}{{ $_ := merge (dict "x" $d "y" $d) (dict "x" (dict "k" $d) "y" (dict "k" $d)) }}{{ $d }}`:                            "map[k:map[]]",
		`{{ define "a" }}{{ if . }}{{ template "a" (sub . 1) }}{{ else }}end{{ end }}{{ end }}{{ template "a" 199 }}`:                          "end",
		`{{ define "a" }}{{ repeat 9000000 "a" }}{{ end }}{{ include "a" . | len }} {{ include "a" . | len }}`:                                 "9000000 9000000",
		`{{ (fromYaml "a: 9007199254740993").a }} {{ (fromJson "{\"a\":1000000}").a }} {{ fromYamlArray "[1.5, 1000000]" }}`:                   "9007199254740993 1000000 [1.5 1000000]",
		`{{ hasKey (fromYaml "[") "Error" }} {{ hasKey (fromJson "[]") "Error" }} {{ len (fromJsonArray "{") }} {{ set (fromYaml "") "a" 1 }}`: "true true 1 map[a:1]",
		`{{ toYamlPretty (dict "a" .list) }}|{{ toToml .dict }}|{{ fromToml "a = 1" }}`:                                                        "a:\n  - b\n  - a|k = \"v\"\n|map[a:1]",
	}
	for text, want := range tests {
		if got, err := executeGuarded(t.Context(), text); err != nil || got != want {
			t.Errorf("%s: got %q, %v, want %q", text, got, err, want)
		}
	}
}

func TestRefusedText(t *testing.T) {
	tests := map[string]string{
		`{{ tpl "{{ _segueLeave }}" . }}`:                `unknown function "_segueLeave"`,
		`{{ tpl (repeat 9000 "{{if 1}}") . }}`:           "recursion limit of 200",
		`{{ tpl (print "{{" (repeat 900 "(") "}}") . }}`: "recursion limit of 200",
		`{{ toYaml (float64 "NaN") }}`:                   "unsupported value",
		`{{ env "HOME" }}`:                               `"env" not defined`,
		`{{ $d := dict }}{{ eq (set $d "a" $d) $d }}`:    "cannot be compared",
		"a\n{{ if 1 }}":                                  "line 2: unexpected end of the template",
	}
	for text, want := range tests {
		if _, err := executeGuarded(t.Context(), text); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %.200v, want %s", text, err, want)
		}
	}
}

func TestRenderStopsWithItsContextOrItsTime(t *testing.T) {
	for _, text := range []string{
		`{{ range .huge }}{{ stop }}{{ end }}`,
		`{{ range until 1 }}{{ stop }}{{ range $.huge }}{{ end }}{{ end }}`,
		`{{ tpl "{{ stop }}{{ range .huge }}{{ continue }}{{ end }}" . }}`,
		`{{ define "a" }}{{ if . }}{{ $n := sub . 1 }}{{ stop }}{{ template "a" $n }}{{ template "a" $n }}{{ end }}{{ end }}{{ template "a" 99 }}`,
	} {
		source, err := Parse("file", text)
		if err != nil {
			t.Fatal(err)
		}
		for _, want := range []error{context.Canceled, errTime} {
			ctx, cancel := context.WithCancel(t.Context())
			guard := NewGuard(ctx)
			funcs := guard.Funcs()
			funcs["stop"] = func() string {
				cancel()
				if errors.Is(want, errTime) {
					guard.deadline = guard.deadline.AddDate(0, 0, -1)
				}
				return ""
			}
			if _, err := execute(source.Guarded, funcs); !errors.Is(err, want) {
				t.Errorf("%s: got %v, want %v", text, err, want)
			}
			cancel()
		}
	}
}

func TestClean(t *testing.T) {
	const text = `{{ define "a" }}{{ range . }}x{{ . }}{{ end }}{{ end }}{{ template "a" }}`
	source, err := Parse("file", text)
	if err != nil {
		t.Fatal(err)
	}
	if got := Clean(source.Guarded); got != text {
		t.Errorf("got %s", got)
	}
}
