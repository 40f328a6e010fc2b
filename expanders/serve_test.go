package expanders_test

import (
	"context"
	"errors"
	"fmt"
	"math"
	"net"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/health/grpc_health_v1"

	"github.com/segue-project/segue/api/expanderpb"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/remote"
)

type compileFunc func(expanders.Config) (expanders.Program, error)

func (f compileFunc) Compile(_ context.Context, config expanders.Config) (expanders.Program, error) {
	return f(config)
}

type evaluateFunc func(expanders.Input) (expanders.Result, error)

func (f evaluateFunc) Evaluate(_ context.Context, input expanders.Input) (expanders.Result, error) {
	return f(input)
}

func always(evaluate evaluateFunc) compileFunc {
	return func(expanders.Config) (expanders.Program, error) { return evaluate, nil }
}

func nothing(expanders.Input) (expanders.Result, error) { return expanders.Result{}, nil }

// served is a running server, with two ways to call it.
type served struct {
	expanders.Expander

	conn *grpc.ClientConn
	stop func() error
}

func serve(t *testing.T, expander expanders.Expander) served {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	check(t, err)
	ctx, cancel := context.WithCancel(t.Context())
	done := make(chan error, 1)
	go func() { done <- expanders.Serve(ctx, listener, expander) }()
	s := served{stop: sync.OnceValue(func() error { cancel(); return <-done })}
	s.Expander, err = remote.New(listener.Addr().String(), nil)
	check(t, err)
	s.conn, err = grpc.NewClient(listener.Addr().String(), grpc.WithTransportCredentials(insecure.NewCredentials()))
	check(t, err)
	t.Cleanup(func() { check(t, errors.Join(s.conn.Close(), s.stop())) })
	return s
}

func check(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func (s served) run(ctx context.Context, config expanders.Config, input expanders.Input) (expanders.Result, error) {
	program, err := s.Compile(ctx, config)
	if err != nil {
		return expanders.Result{}, fmt.Errorf("compile: %w", err)
	}
	return program.Evaluate(ctx, input)
}

func TestServePassesConfigAndInputUnchanged(t *testing.T) {
	const object = `{"apiVersion":"v1","kind":"ConfigMap"}`
	full := expanders.Input{
		Facade:  map[string]any{"big": int64(1<<53 + 1), "million": int64(1000000), "half": 0.5, "text": "007"},
		Context: map[string]any{"spec": map[string]any{"project": "p"}},
		Values:  map[string]any{"large": strings.Repeat("x", 5<<20)},
		Stages:  map[string]any{"first": []any{map[string]any{"kind": "Job"}}},
	}
	bare := expanders.Input{Facade: map[string]any{}, Values: map[string]any{}, Stages: map[string]any{}}
	for name, c := range map[string]struct {
		Config expanders.Config
		Input  expanders.Input
	}{
		"a template":                     {expanders.Config{Template: "a: b", Resource: "apps", Strict: true}, full},
		"an object":                      {expanders.Config{Object: []byte(object), Resource: "apps"}, bare},
		"a template that looks like one": {expanders.Config{Template: object, Resource: "apps"}, bare},
	} {
		t.Run(name, func(t *testing.T) {
			diffs := make(chan string, 1)
			s := serve(t, compileFunc(func(config expanders.Config) (expanders.Program, error) {
				return evaluateFunc(func(input expanders.Input) (expanders.Result, error) {
					diffs <- cmp.Diff(c.Config, config) + cmp.Diff(c.Input, input)
					return expanders.Result{}, nil
				}), nil
			}))
			_, err := s.run(t.Context(), c.Config, c.Input)
			check(t, err)
			if diff := <-diffs; diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestServePassesResults(t *testing.T) {
	for name, want := range map[string]expanders.Result{
		"nothing":   {},
		"manifests": {Manifests: []byte("a: b"), Secrets: []string{"s3cret"}},
		"values":    {Values: map[string]any{"n": int64(1<<53 + 1)}},
		"both":      {Manifests: []byte("a: b"), Values: map[string]any{"s": "no"}},
		"a wait":    {Wait: "for a lease", Poll: true, Secrets: []string{"s3cret"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, always(func(expanders.Input) (expanders.Result, error) { return want, nil }))
			got, err := s.run(t.Context(), expanders.Config{}, expanders.Input{})
			check(t, err)
			if diff := cmp.Diff(want, got); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestServePassesSecretsWithAnError(t *testing.T) {
	want := expanders.Result{Secrets: []string{"s3cret"}}
	s := serve(t, always(func(expanders.Input) (expanders.Result, error) { return want, errors.New("s3cret is too short") }))
	got, err := s.run(t.Context(), expanders.Config{}, expanders.Input{})
	if diff := cmp.Diff(want, got); diff != "" || err == nil {
		t.Errorf("the error is %v, and the result differs by: %s", err, diff)
	}
}

func TestServePassesErrors(t *testing.T) {
	inCompile := func(err error) compileFunc {
		return func(expanders.Config) (expanders.Program, error) { return nil, err }
	}
	inEvaluate := func(result expanders.Result, err error) compileFunc {
		return always(func(expanders.Input) (expanders.Result, error) { return result, err })
	}
	partial, down := expanders.Result{Manifests: []byte("a: b")}, &expanders.Error{Message: "down", Temporary: true}
	for name, c := range map[string]struct {
		expander  compileFunc
		want      string
		temporary bool
	}{
		"a bad template":      {inCompile(&expanders.Error{Line: 3, Message: "bad"}), "compile: line 3: bad", false},
		"an outage at first":  {inCompile(down), "UNEXPECTED_ERROR: down", true},
		"a bad input":         {inEvaluate(partial, errors.New("bad \xff byte")), "bad \uFFFD byte", false},
		"an outage later":     {inEvaluate(partial, fmt.Errorf("the database: %w", down)), "the database: down", true},
		"values beyond JSON":  {inEvaluate(expanders.Result{Values: map[string]any{"n": math.NaN()}}, nil), "cannot be written as JSON", false},
		"a panic in Compile":  {func(expanders.Config) (expanders.Program, error) { panic("boom") }, "panic: boom", true},
		"a panic in Evaluate": {always(func(expanders.Input) (expanders.Result, error) { panic("boom") }), "panic: boom", true},
	} {
		t.Run(name, func(t *testing.T) {
			s := serve(t, c.expander)
			for range 2 { // the server, and its lock on the configuration, outlive the error
				_, err := s.run(t.Context(), expanders.Config{}, expanders.Input{})
				if stageErr, ok := errors.AsType[*expanders.Error](err); !ok || !strings.Contains(err.Error(), c.want) || stageErr.Temporary != c.temporary {
					t.Fatalf("got %v, want %q with Temporary %t", err, c.want, c.temporary)
				}
			}
		})
	}
}

func TestServeCompilesAConfigurationOnce(t *testing.T) {
	var compiled atomic.Int32
	client := expanderpb.NewExpanderClient(serve(t, compileFunc(func(config expanders.Config) (expanders.Program, error) {
		compiled.Add(1)
		return evaluateFunc(func(expanders.Input) (expanders.Result, error) {
			return expanders.Result{Manifests: fmt.Appendf(nil, "%s|%s|%s", config.Template, config.Object, config.Resource)}, nil
		}), nil
	})).conn)
	// As KCC Compositions sends them, without saying which is an object.
	const object = `{"apiVersion":"v1","kind":"Settings"}`
	cases := []struct{ config, resource, want string }{
		{"a: b", "apps", "a: b||apps"}, {"a: b", "sites", "a: b||sites"}, {`{"a":1}`, "apps", `{"a":1}||apps`}, {object, "apps", "|" + object + "|apps"},
	}
	var calls sync.WaitGroup
	for i := range 40 {
		calls.Go(func() {
			c := cases[i%len(cases)]
			reply, err := client.Evaluate(t.Context(), &expanderpb.EvaluateRequest{Config: []byte(c.config), Resource: c.resource})
			if got := string(reply.GetManifests()); err != nil || got != c.want {
				t.Errorf("got %q and %v, want %q", got, err, c.want)
			}
		})
	}
	calls.Wait()
	if got := int(compiled.Load()); got != len(cases) {
		t.Errorf("compiled %d times, want %d", got, len(cases))
	}
}

func TestServeRefusesInputThatIsNotJSON(t *testing.T) {
	reply, err := expanderpb.NewExpanderClient(serve(t, always(nothing)).conn).Evaluate(t.Context(), &expanderpb.EvaluateRequest{Facade: []byte("a: b")})
	check(t, err)
	if reply.GetStatus() != expanderpb.Status_EVALUATE_FAILED || !strings.Contains(reply.GetError().GetMessage(), "facade is not a JSON object") {
		t.Errorf("got %v", reply)
	}
}

func TestServeFinishesItsCallsBeforeItStops(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	s := serve(t, always(func(expanders.Input) (expanders.Result, error) {
		close(entered)
		<-release
		return expanders.Result{}, nil
	}))
	watching, unwatch := context.WithCancel(t.Context())
	defer unwatch()
	health, err := grpc_health_v1.NewHealthClient(s.conn).Watch(watching, &grpc_health_v1.HealthCheckRequest{})
	check(t, err)
	expect := func(want grpc_health_v1.HealthCheckResponse_ServingStatus) {
		t.Helper()
		if reply, err := health.Recv(); reply.GetStatus() != want {
			t.Errorf("got %v and %v, want %v", reply, err, want)
		}
	}
	expect(grpc_health_v1.HealthCheckResponse_SERVING)

	ended := make(chan error, 2)
	go func() {
		_, err := s.run(t.Context(), expanders.Config{}, expanders.Input{})
		ended <- err
	}()
	<-entered
	go func() { ended <- s.stop() }()
	expect(grpc_health_v1.HealthCheckResponse_NOT_SERVING)
	unwatch()
	close(release)
	check(t, errors.Join(<-ended, <-ended))
}

func TestServeStopsDespiteACallThatNeverEnds(t *testing.T) {
	entered, release := make(chan struct{}), make(chan struct{})
	defer close(release)
	s := serve(t, always(func(expanders.Input) (expanders.Result, error) {
		close(entered)
		<-release
		return expanders.Result{}, nil
	}))
	go func() { _, _ = s.run(t.Context(), expanders.Config{}, expanders.Input{}) }()
	<-entered
	check(t, s.stop())
}
