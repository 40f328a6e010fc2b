package main

import (
	"fmt"
	"io"
	"math"
	"slices"
	"strings"
	"text/tabwriter"
	"time"
)

// unknown is a figure that was not measured. So is any that is computed from it.
var unknown = math.NaN()

// figure reads one number from a run.
type figure func(result) float64

// results holds each trial's runs.
type results map[trial][]result

func (rs results) median(t trial, f figure) float64 {
	if len(rs[t]) == 0 {
		return unknown
	}
	var values []float64
	for _, r := range rs[t] {
		values = append(values, f(r))
	}
	return median(values)
}

func median[T float64 | time.Duration](values []T) T {
	sorted := slices.Sorted(slices.Values(values))
	return (sorted[(len(sorted)-1)/2] + sorted[len(sorted)/2]) / 2
}

// target is the most that Segue's figure may be. The zero value is no target.
type target struct {
	words string
	limit float64
}

// table has a column for each engine.
type table struct {
	title   string
	engines []engine
	rows    [][]string
}

// add adds a row, and judges Segue's figure in it.
func (t *table) add(name, format string, value func(engine) float64, goal target) {
	row := []string{name}
	for _, e := range t.engines {
		cell := "-"
		if v := value(e); !math.IsNaN(v) {
			cell = fmt.Sprintf(format, v)
		}
		row = append(row, cell)
	}
	var verdict string
	switch got := value(segue); {
	case goal.words == "":
	case math.IsNaN(got) || math.IsNaN(goal.limit):
		verdict = "not judged"
	case got <= goal.limit:
		verdict = "met"
	default:
		verdict = "NOT MET"
	}
	t.rows = append(t.rows, append(row, goal.words, verdict))
}

// print writes the table as Markdown.
func (t *table) print(out io.Writer) error {
	header := []string{""}
	for _, e := range t.engines {
		header = append(header, map[engine]string{segue: "Segue", kro: "kro", otherKro: "kro 2", applies: "6 applies", writes: "12 writes"}[e])
	}
	header = append(header, "Target", "Result")
	fmt.Fprintf(out, "\n%s\n\n", t.title)
	w := tabwriter.NewWriter(out, 0, 0, 1, ' ', 0)
	for _, row := range append([][]string{header, slices.Repeat([]string{"---"}, len(header))}, t.rows...) {
		fmt.Fprintf(w, "| %s\t|\n", strings.Join(row, "\t| "))
	}
	return w.Flush()
}
