package main

import (
	"encoding/json"
	"io"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
)

// cells returns the row with a name from a printed table.
func cells(t *testing.T, text, name string) []string {
	t.Helper()
	for line := range strings.Lines(text) {
		row := strings.Split(strings.Trim(line, "|\n"), "|")
		for i := range row {
			row[i] = strings.TrimSpace(row[i])
		}
		if row[0] == name {
			return row[1:]
		}
	}
	t.Fatalf("there is no row %q in:\n%s", name, text)
	return nil
}

// TestSmallFleet runs the program for real. The run checks the children itself.
func TestSmallFleet(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("the benchmark reads /proc")
	}
	directory := t.TempDir()
	binary := filepath.Join(directory, "segue")
	if output, err := exec.CommandContext(t.Context(), "go", "build", "-o", binary, "../../composition/cmd/segue").CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	var out, progress strings.Builder
	args := []string{"-segue", binary, "-engines=segue,writes", "-facades=3", "-runs=1", "-cold", "-v", "-timeout=20m"}
	if err := run(t.Context(), args, &out, &progress); err != nil {
		t.Fatalf("%v\n%s", err, &progress)
	}
	if row := cells(t, out.String(), "Create: requests a facade"); row[0] == "0.00" || row[1] != "12.00" {
		t.Errorf("got the requests %q, want some for Segue and 12.00 for the bare client\n%s", row, &progress)
	}
	for _, name := range []string{"Update: time", "Delete: time", "Restart: reads", "Repair of an edited child", "Peak memory"} {
		if row := cells(t, out.String(), name); row[0] == "-" || row[1] != "-" {
			t.Errorf("%s: got %q, want a figure for Segue alone", name, row)
		}
	}
}

func TestBadOptions(t *testing.T) {
	for args, want := range map[string]string{
		"-engines=flux":                       `there is no engine "flux": choose from segue, kro, kro2, applies, writes`,
		"-engines=kro":                        "the engine kro needs -kro and -kro-crds",
		"-kro=controller":                     "kro needs both",
		"-scenarios=workload,":                `there is no scenario ""`,
		"-scenarios=latency -engines=applies": "measures none of these engines",
		"-facades=0":                          "at least 1",
		"-objects=201":                        "at most 200",
		"200":                                 `unexpected argument "200"`,
	} {
		if _, err := parse(strings.Fields(args), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: got %v, want %q", args, err, want)
		}
	}
}

func TestVerdicts(t *testing.T) {
	runs := func(memory uint64, times ...time.Duration) (rs []result) {
		for _, elapsed := range times {
			p := phase{elapsed: elapsed * time.Second, cpu: map[string]time.Duration{}}
			rs = append(rs, result{create: p, delete: p, peakBytes: memory << 20})
		}
		return rs
	}
	o := options{facades: 200, engines: []engine{segue, kro}}
	both := results{
		{engine: segue, facades: 200}:    runs(60, 50, 4, 3),
		{engine: kro, facades: 200}:      runs(70, 8, 10),
		{engine: segue, facades: 2000}:   runs(240, 48),
		{engine: segue, facades: 10000}:  runs(440, 240),
		{engine: otherKro, facades: 200}: runs(50, 20),
		graphTrial(independent):          runs(60, 3),
		graphTrial(chain):                runs(60, 17),
	}
	alone := maps.Clone(both)
	delete(alone, trial{engine: kro, facades: 200})
	delete(alone, trial{engine: otherKro, facades: 200})
	for _, test := range []struct {
		table *table
		row   string
		want  []string
	}{
		{workloadTable(o, both), "Create: time until all are Ready", []string{"4.00 s", "9.00 s", "4 times as fast as kro: 2.25 s", "NOT MET"}},
		{workloadTable(o, both), "Delete: time", []string{"4.00 s", "9.00 s", "twice as fast as kro: 4.50 s", "met"}},
		{workloadTable(o, both), "Peak memory", []string{"60 MiB", "70 MiB", "no more than kro's: 50 MiB", "NOT MET"}},
		{workloadTable(o, both), "Update: requests a facade", []string{"-", "-", "5, rounded", "not judged"}},
		{workloadTable(o, alone), "Delete: time", []string{"4.00 s", "-", "twice as fast as kro", "not judged"}},
		{graphTable(o, both), "Create: independent", []string{"3.00 s", "2.5 s or less", "NOT MET"}},
		{graphTable(o, both), "Delete: chain", []string{"17.00 s", "", ""}},
		{scaleTable(o, both), "Create: ratio", []string{"1.20", "1.15 or less", "NOT MET"}},
		{scaleTable(o, both), "Peak memory at 10000", []string{"440 MiB", "450 MiB or less", "met"}},
	} {
		var out strings.Builder
		if err := test.table.print(&out); err != nil {
			t.Fatal(err)
		}
		if got := cells(t, out.String(), test.row); !slices.Equal(got, test.want) {
			t.Errorf("%s: got %q, want %q", test.row, got, test.want)
		}
	}
}

func TestAuditCountsWholeLines(t *testing.T) {
	var log []byte
	for _, e := range [][3]string{
		{engineUser, "patch", "configmaps"}, {engineUser, "create", "events"}, {engineUser, "get", ""},
		{engineUser, "watch", "configmaps"}, {engineUser, "update", "leases"},
		{managerUser, "create", "replicasets"}, {"sandbox-admin", "create", "apps"},
	} {
		line, err := json.Marshal(map[string]any{
			"user": map[string]any{"username": e[0]}, "verb": e[1], "objectRef": map[string]any{"resource": e[2]},
			"requestURI": strings.Repeat("x", 100_000),
		})
		if err != nil {
			t.Fatal(err)
		}
		log = append(append(log, line...), '\n')
	}
	file, err := os.Create(filepath.Join(t.TempDir(), "audit"))
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = file.Close() }()
	a, err := openAudit(file.Name())
	if err != nil {
		t.Fatal(err)
	}
	defer func() { _ = a.file.Close() }()
	for chunk := range slices.Chunk(log, 77_777) {
		if _, err := file.Write(chunk); err != nil {
			t.Fatal(err)
		}
		if err := a.read(); err != nil {
			t.Fatal(err)
		}
	}
	if got := a.take(); got.engine.writes() != 2 || got.engine.reads() != 1 || got.manager.total() != 1 {
		t.Errorf("got %v and %v, want two writes and a read, and one request", got.engine, got.manager)
	}
}

func TestGoalNeedsAllAtOnce(t *testing.T) {
	o, fleet := &observer{states: map[string]state{}, goals: map[*goal]bool{}}, newFleet(2)
	g := o.expect(fleet, len(fleet), func(s state) bool { return s.ready })
	for i, step := range []struct {
		name  string
		ready bool
	}{{fleet[0].name, true}, {fleet[0].name, true}, {"other", true}, {fleet[0].name, false}, {fleet[1].name, true}} {
		if o.change(step.name, func(s *state) { s.ready = step.ready }); len(g.reached) > 0 {
			t.Fatalf("the goal is reached at step %d", i)
		}
	}
	if o.change(fleet[0].name, func(s *state) { s.ready = true }); len(g.reached) == 0 {
		t.Error("the goal is not reached")
	}
}

func TestWrongChildrenFailTheRun(t *testing.T) {
	right := child{values: "release=second"}
	for want, found := range map[string]children{
		"ConfigMap/a-1 is missing":          {"ConfigMap/a-endpoint": right},
		`ConfigMap/a-1 has "release=first"`: {"ConfigMap/a-endpoint": right, "ConfigMap/a-1": {values: "release=first"}},
		"Secret/a exists and should not":    {"ConfigMap/a-endpoint": right, "ConfigMap/a-1": right, "Secret/a": {}},
	} {
		if err := found.compare(found.wanted("a", secondRelease, 2)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
