package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
)

const (
	// edits is how many repairs, or new facades in an idle fleet, give one median.
	edits = 9
	// editGap lets the engine finish with one before the next.
	editGap = 250 * time.Millisecond
)

// life takes the fleet from creation to deletion.
func (s *session) life(ctx context.Context, r *result) (err error) {
	r.create, err = s.phase(ctx, "create", firstRelease, s.createFleet)
	if err != nil {
		return err
	}
	r.update, err = s.phase(ctx, "update", secondRelease, s.update)
	if err != nil {
		return err
	}
	if s.objects == 0 {
		r.repair, err = s.phase(ctx, "repair", secondRelease, s.repair)
		if err != nil {
			return err
		}
		r.peakBytes, err = s.controller.peakBytes()
		if err != nil {
			return err
		}
		r.restart, err = s.restart(ctx, func() error { return s.audit.awaitFacadeWatch(ctx, engineUser) })
		if err != nil {
			return err
		}
	}
	r.delete, err = s.phase(ctx, "delete", "", s.delete)
	if err != nil {
		return err
	}
	peak, err := s.controller.peakBytes()
	r.peakBytes = max(r.peakBytes, peak)
	return err
}

// shardedLife creates and deletes a fleet that two controllers share.
func (s *session) shardedLife(ctx context.Context, r *result) (err error) {
	s.shard, err = s.start(shardName, "--shard="+shardName)
	if err != nil {
		return err
	}
	r.create, err = s.phase(ctx, "create", firstRelease, s.createFleet)
	if err != nil {
		return err
	}
	r.delete, err = s.phase(ctx, "delete", "", s.delete)
	for _, c := range s.controllers() {
		peak, peakErr := c.peakBytes()
		r.peakBytes, err = max(r.peakBytes, peak), errors.Join(err, peakErr)
	}
	return err
}

func (s *session) createFleet(ctx context.Context) (time.Duration, error) {
	return s.create(ctx, s.fleet...)
}

// repair edits different children, since Segue backs off from repeated conflicts over one.
func (s *session) repair(ctx context.Context) (time.Duration, error) {
	var times []time.Duration
	count := min(edits, len(s.fleet))
	for i := range count {
		f := s.fleet[i*len(s.fleet)/count]
		before := s.observer.state(f)
		restored := func(s state) bool { return s.edits > before.edits && s.release == before.release }
		elapsed, err := s.timed(ctx, []facade{f}, restored, func() error {
			patch := []byte(`{"data":{"release":"edited"}}`)
			_, err := s.kube.CoreV1().ConfigMaps(f.namespace).Patch(ctx, f.name+endpointSuffix, types.MergePatchType, patch, metav1.PatchOptions{FieldManager: fieldManager})
			return err
		})
		if err != nil {
			return 0, err
		}
		times = append(times, elapsed)
		if err := pause(ctx, editGap); err != nil {
			return 0, err
		}
	}
	return median(times), nil
}

// restart replaces the controller with a new process, and calls launched at once.
func (s *session) restart(ctx context.Context, launched func() error) (phase, error) {
	if err := s.controller.stop(ctx); err != nil {
		return phase{}, err
	}
	s.controller = nil
	if err := s.audit.read(); err != nil {
		return phase{}, err
	}
	delete(s.audit.watching, engineUser)
	return s.phase(ctx, "restart", secondRelease, func(context.Context) (time.Duration, error) {
		if err := s.launch(); err != nil {
			return 0, err
		}
		if err := s.startProfile(ctx); err != nil {
			return 0, err
		}
		return untilSettled, launched()
	})
}

// latencies times single new facades, while the engine has other work or none.
func (s *session) latencies(ctx context.Context, r *result) (err error) {
	r.create, err = s.phase(ctx, "create", firstRelease, s.createFleet)
	if err != nil {
		return err
	}
	if _, err = s.phase(ctx, "idle", firstRelease, func(ctx context.Context) (time.Duration, error) {
		times := make([]time.Duration, edits)
		for i := range times {
			var err error
			if times[i], err = s.create(ctx, s.newcomer()); err != nil {
				return 0, err
			}
			if err := pause(ctx, editGap); err != nil {
				return 0, err
			}
		}
		r.idle = median(times)
		return r.idle, nil
	}); err != nil {
		return err
	}

	r.update, err = s.phase(ctx, "update", secondRelease, func(ctx context.Context) (time.Duration, error) {
		underway := s.observer.expect(s.fleet, max(1, len(s.fleet)/20), s.updated())
		return s.timed(ctx, s.fleet, s.updated(), func() (err error) {
			if err := s.define(ctx, secondRelease); err != nil {
				return err
			}
			if _, err := s.observer.await(ctx, underway); err != nil {
				return err
			}
			r.duringUpdate, err = s.create(ctx, s.newcomer())
			return err
		})
	})
	if err != nil {
		return err
	}

	r.restart, err = s.restart(ctx, func() error {
		first, second := s.newcomer(), s.newcomer()
		return each(ctx, []facade{first, second}, 2, func(ctx context.Context, f facade) (err error) {
			if f == first {
				r.atLaunch, err = s.create(ctx, f)
			} else if err = s.audit.awaitFacadeWatch(ctx, engineUser); err == nil {
				r.afterLaunch, err = s.create(ctx, f)
			}
			return err
		})
	})
	return err
}

// newcomer adds a facade to the fleet, with a name that any list puts last.
func (s *session) newcomer() facade {
	f := facade{namespace: s.fleet[len(s.fleet)-1].namespace, name: fmt.Sprintf("new-%05d", len(s.fleet))}
	s.fleet = append(s.fleet, f)
	return f
}
