package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"time"
)

// engine is what turns facades into children.
type engine string

const (
	segue engine = "segue"
	kro   engine = "kro"
	// otherKro is a second version of kro.
	otherKro engine = "kro2"
	// The two forms of the bare client.
	applies engine = "applies"
	writes  engine = "writes"
)

func (e engine) bare() bool { return e == applies || e == writes }

func (e engine) isKro() bool { return e == kro || e == otherKro }

// trial is what one sandbox is used for. Scenarios share the results of equal trials.
type trial struct {
	engine  engine
	facades int
	// objects, unless zero, replaces a facade's six objects with so many ConfigMaps.
	objects int
	// latency times single facades beside the fleet's work, and not that work.
	latency bool
	// layout, unless empty, puts each of the objects in a slow stage of its own.
	layout layout
	// fairness times single facades beside other tenants' that hang.
	fairness bool
	// chart replaces a facade's six objects with those of a chart, whose Pods start.
	chart bool
	// sharded gives every second facade to a second controller.
	sharded bool
}

func (t trial) String() string {
	switch {
	case t.layout != "":
		return fmt.Sprintf("%s-%s", t.engine, t.layout)
	case t.fairness:
		return fmt.Sprintf("%s-fairness", t.engine)
	case t.chart:
		return fmt.Sprintf("%s-%d-charts", t.engine, t.facades)
	case t.sharded:
		return fmt.Sprintf("%s-%d-sharded", t.engine, t.facades)
	case t.objects > 0:
		return fmt.Sprintf("%s-%d-objects", t.engine, t.objects)
	case t.latency:
		return fmt.Sprintf("%s-%d-latency", t.engine, t.facades)
	}
	return fmt.Sprintf("%s-%d", t.engine, t.facades)
}

// result is one run of a trial. What the trial does not measure is zero.
type result struct {
	create, update, repair, restart, delete phase
	peakBytes                               uint64
	// The time until one new facade is Ready.
	idle, duringUpdate, atLaunch, afterLaunch time.Duration
	// The same for each of several, before and while other tenants' facades hang.
	idleProbes, loadedProbes []time.Duration
}

type bench struct {
	options
	progress io.Writer
	results  map[trial][]result
}

// measure runs the trials in turn, so that a change in the machine's load meets them all.
func (b *bench) measure(ctx context.Context, trials []trial) error {
	trials = slices.DeleteFunc(trials, func(t trial) bool { return len(b.results[t]) > 0 })
	for i := 1; i <= b.runs; i++ {
		for _, t := range trials {
			fmt.Fprintf(b.progress, "%s, run %d of %d\n", t, i, b.runs)
			r, err := b.once(ctx, t, i)
			if err != nil {
				return fmt.Errorf("%s: %w", t, err)
			}
			b.results[t] = append(b.results[t], r)
		}
	}
	return nil
}

func (b *bench) once(ctx context.Context, t trial, number int) (r result, err error) {
	ctx, cancel := context.WithTimeoutCause(ctx, b.timeout, fmt.Errorf("the run has taken %s: raise -timeout if it needs longer", b.timeout))
	defer cancel()
	ctx, fail := context.WithCancelCause(ctx)
	defer fail(nil)

	s := &session{bench: b, trial: t, number: number, fail: fail}
	defer func() {
		fail(nil) // the watches end before the server does
		err = errors.Join(err, s.close())
	}()
	err = s.open(ctx)
	switch {
	case err != nil:
	case t.engine.bare():
		err = s.bareCreate(ctx, &r)
	case t.latency:
		err = s.latencies(ctx, &r)
	case t.layout != "":
		err = s.slowStages(ctx, &r)
	case t.fairness:
		err = s.besideNeighbours(ctx, &r)
	case t.sharded:
		err = s.shardedLife(ctx, &r)
	default:
		err = s.life(ctx, &r)
	}
	if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
		err = fmt.Errorf("%w: %w", err, cause)
	}
	if err != nil && s.controller != nil {
		err = fmt.Errorf("%w\nthe controller's log ends:\n%s", err, s.controller.logTail())
	}
	return r, err
}
