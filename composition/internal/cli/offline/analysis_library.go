package offline

import (
	"context"
	"errors"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/registration"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders"
)

// analysisLibrary records what a Composition refers to. If a Secret is not in the files, or
// a server is out of reach, only that stage goes unanalyzed.
type analysisLibrary struct {
	*Project

	analysis *PermissionAnalysis
	// missed says that the last object asked for is not in the files.
	missed bool
}

// Object implements compiler.Library.
func (l *analysisLibrary) Object(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	if kind, err := l.kinds.guess(gvk.Group, gvk.Kind, ""); err == nil {
		l.analysis.Configuration = append(l.analysis.Configuration, Read{Kind: kind, Namespace: namespace})
	}
	object, err := l.Project.Object(ctx, gvk, namespace, name)
	l.missed = object == nil
	return object, err
}

// Expander implements compiler.Library.
func (l *analysisLibrary) Expander(ctx context.Context, name, version string) (compiler.Expander, error) {
	ref := registration.Ref(name)
	live, _ := l.Project.Object(ctx, registration.Kind.GroupVersionKind, ref.Namespace, ref.Name)
	l.missed = false
	expander, err := registration.Choose(ctx, l, live, name, version)
	switch {
	case err != nil && !l.missed:
		return expander, err
	case err != nil: // the Secret for TLS is not in the files
		expander = compiler.Expander{Expander: unreachable{err}, Remote: true}
		registered, _ := registration.New(live) // Choose has decoded it
		if registered.Spec.Config != nil {
			config := registered.Spec.Config
			expander.ConfigKind = schema.GroupVersionKind{Group: config.Group, Version: config.Version, Kind: config.Kind}
		}
	}
	expander.Expander = tolerantExpander{expander.Expander}
	return expander, nil
}

// tolerantExpander compiles a stage even if its registry or server is out of reach. Every
// evaluation of that program then fails.
type tolerantExpander struct{ expanders.Expander }

// Compile implements expanders.Expander.
func (e tolerantExpander) Compile(ctx context.Context, config expanders.Config) (expanders.Program, error) {
	program, err := inspectingExpander(e).Compile(ctx, config)
	if fromExpander, ok := errors.AsType[*expanders.Error](err); ok && fromExpander.Temporary {
		return inspectingExpander{unreachable{err}}.Compile(ctx, config)
	}
	return program, err
}

// unreachable is an expander, and its program, whose every evaluation fails.
type unreachable struct{ cause error }

func (u unreachable) Compile(context.Context, expanders.Config) (expanders.Program, error) {
	return u, nil
}

func (u unreachable) Evaluate(context.Context, expanders.Input) (expanders.Result, error) {
	return expanders.Result{}, u.cause
}
