package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"io"
	"maps"
	"os"
	"os/signal"
	"runtime"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/segue-project/segue/internal/limits"
)

// growth is how many times the larger fleet, or facade, is the smaller.
const growth = 10

type options struct {
	segue string
	// kro and kroCRDs hold the paths for each version of kro.
	kro, kroCRDs           map[engine]string
	engines                []engine
	scenarios              []scenario
	facades, objects, runs int
	verbose, cold          bool
	profiles               string
	timeout                time.Duration
}

func main() {
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	err := run(ctx, os.Args[1:], os.Stdout, os.Stderr)
	stop()
	if err != nil && !errors.Is(err, flag.ErrHelp) {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// run prints each scenario's table. A target that is not met is no error.
func run(ctx context.Context, args []string, out, progress io.Writer) error {
	o, err := parse(args, progress)
	if err != nil {
		return err
	}
	if runtime.GOOS != "linux" {
		return errors.New("CPU time and memory are read from /proc: run this on Linux")
	}
	fmt.Fprintf(out, "%s; median of %d\n", machine(), o.runs)
	b := &bench{options: o, progress: progress, results: map[trial][]result{}}
	for _, s := range o.scenarios {
		if err := b.measure(ctx, s.trials(o)); err != nil {
			return err
		}
		if err := s.table(o, b.results).print(out); err != nil {
			return err
		}
	}
	return nil
}

func parse(args []string, usage io.Writer) (options, error) {
	var o options
	flags := flag.NewFlagSet("bench", flag.ContinueOnError)
	flags.SetOutput(usage)
	flags.StringVar(&o.segue, "segue", "bin/segue", "path of Segue's binary")
	kros := flags.String("kro", "", "path of kro's controller, or of two versions with a comma; Segue is judged by the better in each row")
	kroCRDs := flags.String("kro-crds", "", "directory of kro's CRDs, likewise")
	engineNames := flags.String("engines", "", "of segue, kro, kro2, applies and writes, with commas; by default all, kro only with -kro")
	scenarioNames := flags.String("scenarios", "workload", "of workload, chart, scale, shards, objects, latency, graph and fairness, with commas")
	flags.IntVar(&o.facades, "facades", 200, "facades in the workload; chart uses a quarter as many, latency 10 times, scale 10 and 50 times, and shards 100 times")
	flags.IntVar(&o.objects, "objects", 200, "objects in the smaller facade of the objects scenario")
	flags.IntVar(&o.runs, "runs", 3, "runs to take the median of")
	flags.BoolVar(&o.verbose, "v", false, "print each phase's requests by verb and resource, and the control plane's CPU time")
	flags.BoolVar(&o.cold, "cold", false, "save 25 s a run by not waiting for the garbage collector to find the facade kind; it then does so during a phase")
	flags.StringVar(&o.profiles, "profiles", "", "directory for Segue's CPU and heap profiles of each phase, and the API server's CPU profile; profiling adds to its time and memory")
	flags.DurationVar(&o.timeout, "timeout", 3*time.Hour, "longest time for one run")
	if err := flags.Parse(args); err != nil {
		return o, err
	}
	o.kro, o.kroCRDs = byVersion(*kros), byVersion(*kroCRDs)
	switch {
	case flags.NArg() > 0:
		return o, fmt.Errorf("unexpected argument %q: -help lists the options", flags.Arg(0))
	case min(o.facades, o.objects, o.runs) < 1:
		return o, errors.New("-facades, -objects and -runs must be at least 1")
	case o.objects*growth > limits.Objects:
		return o, fmt.Errorf("-objects must be at most %d, since a facade has at most %d objects", limits.Objects/growth, limits.Objects)
	case len(o.kro) != len(o.kroCRDs):
		return o, errors.New("kro needs both -kro and -kro-crds (KRO and KRO_CRDS for make)")
	}

	o.engines = []engine{segue, kro, otherKro, applies, writes}
	lacksBinary := func(e engine) bool { return e.isKro() && o.kro[e] == "" }
	var err error
	if *engineNames != "" {
		o.engines, err = choose("engine", *engineNames, o.engines, func(e engine) string { return string(e) })
		if err != nil {
			return o, err
		}
	} else {
		o.engines = slices.DeleteFunc(o.engines, lacksBinary)
	}
	if slices.ContainsFunc(o.engines, lacksBinary) {
		return o, errors.New("the engine kro needs -kro and -kro-crds (KRO and KRO_CRDS for make)")
	}
	o.scenarios, err = choose("scenario", *scenarioNames, scenarios, func(s scenario) string { return s.name })
	if err != nil {
		return o, err
	}
	for _, s := range o.scenarios {
		if len(s.trials(o)) == 0 {
			return o, fmt.Errorf("the scenario %s measures none of these engines: add segue to -engines", s.name)
		}
	}
	return o, nil
}

// byVersion reads a list with a path for each version of kro.
func byVersion(list string) map[engine]string {
	paths := map[engine]string{}
	paths[kro], paths[otherKro], _ = strings.Cut(list, ",")
	maps.DeleteFunc(paths, func(_ engine, path string) bool { return path == "" })
	return paths
}

// choose returns those of all that the list names.
func choose[T any](what, list string, all []T, nameOf func(T) string) ([]T, error) {
	var known []string
	for _, item := range all {
		known = append(known, nameOf(item))
	}
	names := strings.Split(list, ",")
	for _, name := range names {
		if !slices.Contains(known, name) {
			return nil, fmt.Errorf("there is no %s %q: choose from %s", what, name, strings.Join(known, ", "))
		}
	}
	return slices.DeleteFunc(slices.Clone(all), func(item T) bool { return !slices.Contains(names, nameOf(item)) }), nil
}
