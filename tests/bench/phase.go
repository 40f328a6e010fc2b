package main

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
	"time"
)

const (
	// silence is longer than the 3 s after which kro looks at a waiting facade again.
	silence        = 3500 * time.Millisecond
	sampleInterval = 50 * time.Millisecond
	// A controller is at work if it has used more than busyCPU in the last busySamples.
	busyCPU     = 25 * time.Millisecond
	busySamples = 5

	// untilSettled is the time of an action that ends when the controller is idle.
	untilSettled time.Duration = -1

	controllerName, shardName, benchName = "controller", "shard", "bench"
)

// phase is what one step of a run cost.
type phase struct {
	elapsed time.Duration
	traffic
	// cpu is by the name of the program.
	cpu map[string]time.Duration
}

// phase runs an action, which times itself, and counts all that follows from it. Then
// the fleet must have the release, or be gone if that is empty.
func (s *session) phase(ctx context.Context, name, release string, action func(context.Context) (time.Duration, error)) (p phase, err error) {
	defer func() {
		if err != nil {
			err = fmt.Errorf("%s: %w", name, err)
		}
	}()
	if err := s.startProfile(ctx); err != nil {
		return p, err
	}
	if err := s.audit.read(); err != nil {
		return p, err
	}
	s.audit.take()
	before, err := s.cpu()
	if err != nil {
		return p, err
	}
	start := time.Now()
	p.elapsed, err = action(ctx)
	if err != nil {
		return p, err
	}
	settled, err := s.settle(ctx)
	if err != nil {
		return p, err
	}
	if p.elapsed == untilSettled {
		p.elapsed = settled.Sub(start)
	}
	p.traffic = s.audit.take()
	p.cpu, err = s.cpu()
	if err != nil {
		return p, err
	}
	for program, used := range before {
		p.cpu[program] -= used
	}
	if err := s.saveProfiles(ctx, name); err != nil {
		return p, err
	}
	s.describe(name, p)
	return p, s.verify(ctx, release)
}

func (s *session) cpu() (map[string]time.Duration, error) {
	processes := maps.Clone(s.servers)
	processes[benchName] = process(os.Getpid())
	for name, c := range s.controllers() {
		processes[name] = c.process
	}
	times := map[string]time.Duration{}
	for name, p := range processes {
		var err error
		if times[name], err = p.cpu(); err != nil {
			return nil, fmt.Errorf("reading the CPU time of %s: %w", name, err)
		}
	}
	return times, nil
}

// settle waits until the cluster is idle, and returns when the engine last worked.
// Requests alone would not show that: Segue's reconciles after a restart make none.
func (s *session) settle(ctx context.Context) (time.Time, error) {
	worked := time.Now()
	var samples []time.Duration
	for {
		if err := s.audit.read(); err != nil {
			return worked, err
		}
		if last := s.audit.traffic.lastOfEngine; last.After(worked) {
			worked = last
		}
		if s.controller != nil {
			used, err := s.controller.cpu()
			if err != nil {
				return worked, err
			}
			if n := len(samples); n > 0 && used > samples[n-1] && used-samples[0] > busyCPU {
				worked = time.Now()
			}
			samples = append(samples[max(0, len(samples)+1-busySamples):], used)
		}
		if min(time.Since(worked), time.Since(s.audit.traffic.lastOfManager)) > silence {
			return worked, nil
		}
		if err := pause(ctx, sampleInterval); err != nil {
			return worked, fmt.Errorf("waiting for silence, after the requests %v: %w", s.audit.traffic.engine, err)
		}
	}
}

func (s *session) describe(name string, p phase) {
	fmt.Fprintf(s.progress, "  %-8s%8.3f s, %d requests\n", name, p.elapsed.Seconds(), p.engine.total())
	if !s.verbose {
		return
	}
	var times []string
	for _, program := range slices.Sorted(maps.Keys(p.cpu)) {
		times = append(times, fmt.Sprintf("%s %.2f s", program, p.cpu[program].Seconds()))
	}
	fmt.Fprintf(s.progress, "    CPU: %s\n", strings.Join(times, ", "))
	s.describeRequests(string(s.engine), p.engine)
	s.describeRequests("kube-controller-manager", p.manager)
}

func (s *session) describeRequests(sender string, t tally) {
	if len(t) == 0 {
		return
	}
	size := float64(s.facades)
	fmt.Fprintf(s.progress, "    %s: %d requests, %.2f a facade\n", sender, t.total(), float64(t.total())/size)
	for _, r := range slices.SortedFunc(maps.Keys(t), func(a, b request) int {
		return cmp.Or(cmp.Compare(t[b], t[a]), cmp.Compare(a.String(), b.String()))
	}) {
		fmt.Fprintf(s.progress, "    %8d %7.2f  %s\n", t[r], float64(t[r])/size, r)
	}
}
