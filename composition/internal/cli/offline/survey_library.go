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

// surveyLibrary notes what a Composition refers to. A Secret that is not in the
// files, or a server that is out of reach, costs the survey only that stage.
type surveyLibrary struct {
	*Project

	survey *PermissionAnalysis
	// missed says that the last object asked for is not in the files.
	missed bool
}

// Object implements compiler.Library.
func (l *surveyLibrary) Object(ctx context.Context, gvk schema.GroupVersionKind, namespace, name string) (*kube.Object, error) {
	if kind, err := l.kinds.guess(gvk.Group, gvk.Kind, ""); err == nil {
		l.survey.Configuration = append(l.survey.Configuration, Read{Kind: kind, Namespace: namespace})
	}
	object, err := l.Project.Object(ctx, gvk, namespace, name)
	l.missed = object == nil
	return object, err
}

// Expander implements compiler.Library.
func (l *surveyLibrary) Expander(ctx context.Context, name, version string) (compiler.Expander, error) {
	ref := registration.Ref(name)
	live, _ := l.Project.Object(ctx, registration.Kind.GroupVersionKind, ref.Namespace, ref.Name)
	l.missed = false
	expander, err := registration.Choose(ctx, l, live, name, version)
	switch {
	case err != nil && !l.missed:
		return expander, err
	case err != nil: // for want of the Secret for TLS
		expander = compiler.Expander{Expander: unreachable{err}, Remote: true}
		if registered, _ := registration.New(live); registered.Spec.Config != nil { // Choose has decoded it
			config := registered.Spec.Config
			expander.ConfigKind = schema.GroupVersionKind{Group: config.Group, Version: config.Version, Kind: config.Kind}
		}
	}
	expander.Expander = tolerant{expander.Expander, expander.Remote}
	return expander, nil
}

// tolerant compiles a stage also if what it needs is out of reach.
type tolerant struct {
	expanders.Expander

	remote bool
}

func (e tolerant) Compile(ctx context.Context, config expanders.Config) (expanders.Program, error) {
	program, err := remembering{e.Expander}.Compile(ctx, config)
	if fault, ok := errors.AsType[*expanders.Error](err); ok && fault.Temporary {
		program, err = remembering{unreachable{err}}.Compile(ctx, config)
	}
	if compiled, ok := program.(*stageProgram); ok {
		compiled.remote = e.remote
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
