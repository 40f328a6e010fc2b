package main

import (
	"fmt"
	"math"
	"slices"
	"time"
)

// scenario is a table, and the trials that it needs.
type scenario struct {
	name   string
	trials func(options) []trial
	table  func(options, results) *table
}

var scenarios = []scenario{
	{"workload", func(o options) []trial { return fleets(o.engines, o.facades) }, workloadTable},
	{"scale", func(o options) []trial { return ofSegue(o, fleets([]engine{segue}, scaleSizes(o)...)...) }, scaleTable},
	{"chart", func(o options) []trial { return ofSegue(o, chartTrial(o)) }, chartTable},
	{"shards", shardsTrials, shardsTable},
	{"objects", objectsTrials, objectsTable},
	{"latency", latencyTrials, latencyTable},
	{"graph", graphTrials, graphTable},
	{"fairness", fairnessTrials, fairnessTable},
}

// proportional is the target for how the time for each facade, or object, grows.
var proportional = target{"1.3 or less", 1.3}

// timedPhases are those whose time grows with the work.
var timedPhases = []namedPhase{{"Create", created}, {"Update", updated}, {"Delete", deleted}}

type namedPhase struct {
	name string
	of   func(result) phase
}

func created(r result) phase   { return r.create }
func updated(r result) phase   { return r.update }
func repaired(r result) phase  { return r.repair }
func restarted(r result) phase { return r.restart }
func deleted(r result) phase   { return r.delete }

// in reads a figure from a phase, if the run had that phase.
func in(of func(result) phase, read func(phase) float64) figure {
	return func(r result) float64 {
		if p := of(r); p.cpu != nil {
			return read(p)
		}
		return unknown
	}
}

func seconds(p phase) float64      { return p.elapsed.Seconds() }
func milliseconds(p phase) float64 { return 1000 * seconds(p) }
func requests(p phase) float64     { return float64(p.engine.total()) }
func readCount(p phase) float64    { return float64(p.engine.reads()) }
func writeCount(p phase) float64   { return float64(p.engine.writes()) }

func controllerCPU(p phase) float64 {
	if used, ok := p.cpu[controllerName]; ok {
		return used.Seconds()
	}
	return unknown
}

func peakMiB(r result) float64 {
	if r.peakBytes == 0 {
		return unknown
	}
	return float64(r.peakBytes) / (1 << 20)
}

func fleets(engines []engine, sizes ...int) (trials []trial) {
	for _, size := range sizes {
		for _, e := range engines {
			trials = append(trials, trial{engine: e, facades: size})
		}
	}
	return trials
}

// fleet returns each engine's median of a figure, in a fleet of one size.
func (rs results) fleet(size int, f figure) func(engine) float64 {
	return func(e engine) float64 { return rs.median(trial{engine: e, facades: size}, f) }
}

func workloadTable(o options, rs results) *table {
	t := &table{title: fmt.Sprintf("The workload: %d facades", o.facades), engines: o.engines}
	add := func(name, format string, f figure, goal target) { t.add(name, format, rs.fleet(o.facades, f), goal) }
	beat := func(name, format string, f figure, times float64, words string) {
		of := rs.fleet(o.facades, f)
		limit := of(kro)
		if math.IsNaN(limit) || of(otherKro) < limit {
			limit = of(otherKro)
		}
		limit /= times
		if !math.IsNaN(limit) {
			words += fmt.Sprintf(": "+format, limit)
		}
		add(name, format, f, target{words, limit})
	}
	eachFacade := func(p phase) float64 { return requests(p) / float64(o.facades) }

	beat("Create: time until all are Ready", "%.2f s", in(created, seconds), 4, "4 times as fast as kro")
	add("Create: requests a facade", "%.2f", in(created, eachFacade), about(12))
	beat("Create: controller CPU", "%.2f s", in(created, controllerCPU), 4, "a quarter of kro's")
	beat("Update: time", "%.2f s", in(updated, seconds), 4, "4 times as fast as kro")
	add("Update: requests a facade", "%.2f", in(updated, eachFacade), about(5))
	beat("Delete: time", "%.2f s", in(deleted, seconds), 2, "twice as fast as kro")
	add("Delete: requests a facade", "%.2f", in(deleted, eachFacade), target{"14 or fewer", 14})
	add("Restart: time until settled", "%.2f s", in(restarted, seconds), target{})
	add("Restart: requests a facade", "%.2f", in(restarted, eachFacade), target{})
	add("Restart: reads", "%.0f", in(restarted, readCount), target{})
	add("Restart: writes", "%.0f", in(restarted, writeCount), target{"none", 0})
	beat("Repair of an edited child", "%.0f ms", in(repaired, milliseconds), 3, "3 times as fast as kro")
	beat("Peak memory", "%.0f MiB", peakMiB, 1, "no more than kro's")
	return t
}

// about is the target of a count for each facade, to which the fleet's own requests add a fraction.
func about(count float64) target { return target{fmt.Sprintf("%.0f, rounded", count), count + 0.49} }

// ofSegue returns the trials of a scenario that measures no other engine.
func ofSegue(o options, trials ...trial) []trial {
	if !slices.Contains(o.engines, segue) {
		return nil
	}
	return trials
}

func chartTrial(o options) trial {
	return trial{engine: segue, facades: max(o.facades/4, 1), chart: true}
}

func chartTable(o options, rs results) *table {
	run := chartTrial(o)
	t := &table{title: fmt.Sprintf("A chart of 31 objects with Pods: %d facades", run.facades), engines: []engine{segue}}
	add := func(name, format string, f figure) {
		t.add(name, format, func(engine) float64 { return rs.median(run, f) }, target{})
	}
	for _, p := range timedPhases {
		add(p.name+": time", "%.2f s", in(p.of, seconds))
		add(p.name+": requests a facade", "%.1f", in(p.of, func(p phase) float64 { return requests(p) / float64(run.facades) }))
		add(p.name+": controller CPU", "%.2f s", in(p.of, controllerCPU))
	}
	add("Restart: controller CPU", "%.2f s", in(restarted, controllerCPU))
	add("Peak memory", "%.0f MiB", peakMiB)
	return t
}

func shardsTrials(o options) []trial {
	return ofSegue(o, trial{engine: segue, facades: o.facades}, trial{engine: segue, facades: o.facades * growth * growth, sharded: true})
}

func shardsTable(o options, rs results) *table {
	trials := shardsTrials(o)
	small, large := trials[0], trials[1]
	t := &table{title: fmt.Sprintf("Shards: %d facades on two against %d on one", large.facades, small.facades), engines: []engine{segue}}
	for _, p := range []namedPhase{{"Create", created}, {"Delete", deleted}} {
		each := func(run trial) float64 { return rs.median(run, in(p.of, milliseconds)) / float64(run.facades) }
		t.add(fmt.Sprintf("%s: time for each facade of %d", p.name, large.facades), "%.1f ms", func(engine) float64 { return each(large) }, target{})
		t.add(p.name+": ratio", "%.2f", func(engine) float64 { return each(large) / each(small) }, proportional)
	}
	t.add("Peak memory of the larger shard", "%.0f MiB", func(engine) float64 { return rs.median(large, peakMiB) }, target{})
	return t
}

// addGrowth adds the time for each unit at some sizes, and the ratio of the last to the first.
func (t *table) addGrowth(unit string, sizes []int, at func(size int, f figure) func(engine) float64, goalOfCreate target) {
	for i, p := range timedPhases {
		each := func(size int) func(engine) float64 {
			return at(size, in(p.of, func(p phase) float64 { return milliseconds(p) / float64(size) }))
		}
		for _, size := range sizes {
			t.add(fmt.Sprintf("%s: time for each %s of %d", p.name, unit, size), "%.1f ms", each(size), target{})
		}
		goal := proportional
		if i == 0 {
			goal = goalOfCreate
		}
		t.add(p.name+": ratio", "%.2f", func(e engine) float64 { return each(sizes[len(sizes)-1])(e) / each(sizes[0])(e) }, goal)
	}
}

func scaleSizes(o options) []int { return []int{o.facades, o.facades * growth, o.facades * growth * 5} }

func scaleTable(o options, rs results) *table {
	sizes := scaleSizes(o)
	small, medium, large := sizes[0], sizes[1], sizes[2]
	t := &table{title: fmt.Sprintf("Scale: %d and %d facades against %d", medium, large, small), engines: []engine{segue}}
	t.addGrowth("facade", sizes, rs.fleet, target{"1.15 or less", 1.15})
	restart := func(size int) func(engine) float64 { return rs.fleet(size, in(restarted, seconds)) }
	t.add(fmt.Sprintf("Restart: time at %d", medium), "%.1f s", restart(medium), target{})
	t.add(fmt.Sprintf("Restart: time at %d", large), "%.1f s", restart(large), target{"6 times that, or less", 6 * restart(medium)(segue)})
	t.add(fmt.Sprintf("Restart: CPU at %d", large), "%.1f s", rs.fleet(large, in(restarted, controllerCPU)), target{})
	reads := rs.fleet(small, in(restarted, readCount))
	t.add(fmt.Sprintf("Restart: reads at %d", small), "%.0f", reads, target{})
	t.add(fmt.Sprintf("Restart: reads at %d", large), "%.0f", rs.fleet(large, in(restarted, readCount)), target{"no more", reads(segue)})
	t.add(fmt.Sprintf("Restart: writes at %d", large), "%.0f", rs.fleet(large, in(restarted, writeCount)), target{"none", 0})
	for _, size := range sizes {
		// That is 450 MiB at 10,000.
		memory := 75 + float64(size)*0.0375
		t.add(fmt.Sprintf("Peak memory at %d", size), "%.0f MiB", rs.fleet(size, peakMiB), target{fmt.Sprintf("%.0f MiB or less", memory), memory})
	}
	return t
}

func objectsTrials(o options) []trial {
	return ofSegue(o, trial{engine: segue, facades: 1, objects: o.objects}, trial{engine: segue, facades: 1, objects: o.objects * growth})
}

func objectsTable(o options, rs results) *table {
	t := &table{title: fmt.Sprintf("Objects: one facade of %d against one of %d", o.objects*growth, o.objects), engines: []engine{segue}}
	at := func(size int, f figure) func(engine) float64 {
		return func(e engine) float64 { return rs.median(trial{engine: e, facades: 1, objects: size}, f) }
	}
	t.addGrowth("object", []int{o.objects, o.objects * growth}, at, proportional)
	for _, size := range []int{o.objects, o.objects * growth} {
		t.add(fmt.Sprintf("Peak memory at %d", size), "%.0f MiB", at(size, peakMiB), target{})
	}
	return t
}

func latencyTrials(o options) (trials []trial) {
	for _, e := range o.engines {
		if !e.bare() {
			trials = append(trials, trial{engine: e, facades: o.facades * growth, latency: true})
		}
	}
	return trials
}

// latencyTable compares a new facade's latency with the work that it could have been
// queued behind. After a restart some of that work is filling the caches, which every
// facade needs.
func latencyTable(o options, rs results) *table {
	size := o.facades * growth
	t := &table{title: fmt.Sprintf("Latency: one new facade beside %d", size), engines: slices.DeleteFunc(slices.Clone(o.engines), engine.bare)}
	of := func(read func(result) time.Duration) func(engine) float64 {
		return func(e engine) float64 {
			return rs.median(trial{engine: e, facades: size, latency: true}, func(r result) float64 { return 1000 * read(r).Seconds() })
		}
	}
	update := of(func(r result) time.Duration { return r.update.elapsed })
	restart := of(func(r result) time.Duration { return r.restart.elapsed })
	t.add("Ready, in an idle fleet", "%.0f ms", of(func(r result) time.Duration { return r.idle }), target{})
	t.add("The fleet's update", "%.0f ms", update, target{})
	t.add("Ready, created during it", "%.0f ms", of(func(r result) time.Duration { return r.duringUpdate }), target{"a tenth of the update", update(segue) / 10})
	t.add("A restart, until settled", "%.0f ms", restart, target{})
	t.add("Ready, created at the launch", "%.0f ms", of(func(r result) time.Duration { return r.atLaunch }), target{})
	t.add("Ready, created once facades are watched", "%.0f ms", of(func(r result) time.Duration { return r.afterLaunch }), target{"half of the restart", restart(segue) / 2})
	return t
}
