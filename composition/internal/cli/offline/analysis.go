package offline

import (
	"cmp"
	"context"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
	"github.com/segue-project/segue/composition/internal/revision"
	"github.com/segue-project/segue/internal/limits"
)

// PermissionAnalysis is what the facades of a Composition may touch, as far as the files tell.
type PermissionAnalysis struct {
	Composition *Composition
	// Facade is the kind that it serves. Without the CRD, only the resource is known.
	Facade kube.Kind
	// Children holds each object that some facade renders, once.
	Children []Child
	// Sources is what the getters read, and Configuration what compiling the stages does.
	Sources, Configuration []Read

	stages map[string]*stageAnalysis
	// seen holds a digest of each of Children.
	seen map[string]bool
}

// Child is an object that a stage may render.
type Child struct {
	Kind   kube.Kind
	Policy manifest.Policy
	// Content is nil if the template names the kind, and no render has made one.
	Content  map[string]any
	Position diag.Position
}

// Read is a kind that is read.
type Read struct {
	Kind kube.Kind
	// Namespace is set if it is the same for every facade.
	Namespace string
}

// stageAnalysis is what all the runs have shown of one stage.
type stageAnalysis struct {
	rendered bool
	// failure is the first reason for which it did not render.
	failure string
	kinds   map[schema.GroupKind]bool
	// unknownKind is the error for the first kind that it has rendered and that cannot exist.
	unknownKind error
}

// Varies says whether a string of a PermissionAnalysis was made from input that can be anything.
func Varies(text string) bool { return strings.Contains(strings.ToLower(text), madeUp) }

func newPermissionAnalysis(c *Composition) *PermissionAnalysis {
	a := &PermissionAnalysis{Composition: c, stages: map[string]*stageAnalysis{}, seen: map[string]bool{}}
	for _, stage := range revision.AllStages(c.Spec.Content) {
		a.stages[stage.Name] = &stageAnalysis{kinds: map[schema.GroupKind]bool{}}
	}
	return a
}

// AnalyzePermissions compiles the Compositions, and takes the files' facades and others made
// from the schemas through all stages. Unlike a render, it makes up the values that only a
// cluster has. Its warnings say what it could not see.
func (p *Project) AnalyzePermissions(ctx context.Context, options Options) ([]*PermissionAnalysis, diag.List) {
	analyses := map[*Composition]*PermissionAnalysis{}
	problems := p.compile(ctx, func(c *Composition) compiler.Library {
		analyses[c] = newPermissionAnalysis(c)
		return &analysisLibrary{Project: p, analysis: analyses[c]}
	})
	if problems.Failed() {
		return nil, problems
	}
	documents, ignored := p.Facades()
	problems = append(problems, ignored...)
	var examples []*unstructured.Unstructured
	for _, document := range documents {
		facade, found := p.serving(document.Object.GroupVersionKind().GroupKind()).admit(document, cmp.Or(options.Namespace, metav1.NamespaceDefault))
		examples = append(examples, facade)
		problems = append(problems, found...)
	}
	if problems.Failed() {
		return nil, problems
	}

	// The facades that an example renders are examples of their own Compositions.
	seeds := map[*Composition][]*unstructured.Unstructured{}
	for depth := 0; depth < limits.Nesting && len(examples) > 0; depth++ {
		var nested []*unstructured.Unstructured
		for _, facade := range examples {
			c := p.serving(facade.GroupVersionKind().GroupKind())
			seeds[c] = append(seeds[c], facade)
			nested = append(nested, analyses[c].run(ctx, facade, options)...)
		}
		examples = nested[:min(len(nested), maxVariants)]
	}
	var all []*PermissionAnalysis
	for _, c := range p.Compositions {
		problems = append(problems, analyses[c].finish(ctx, seeds[c], options)...)
		all = append(all, analyses[c])
	}
	slices.SortFunc(all, func(a, b *PermissionAnalysis) int { return strings.Compare(a.Composition.Name, b.Composition.Name) })
	return all, problems
}

// finish runs the variants of the examples, and then adds what only the stages' text shows.
func (a *PermissionAnalysis) finish(ctx context.Context, examples []*unstructured.Unstructured, options Options) (problems diag.List) {
	c := a.Composition
	a.Facade = c.kind
	variants, complete := c.variants(examples)
	if !complete {
		problems = append(problems, warningAt(diag.NotChecked, c.specSource().Field("schema"),
			"the schema has more than %d choices, and the rest are not tried: add facades that make them", maxVariants))
	}
	for _, facade := range variants {
		a.run(ctx, facade, options)
	}
	for _, stage := range c.program.AllStages() {
		problems = a.addScanned(stage, problems)
	}
	return problems
}

// addChild records a child, unless one that needs the same permissions is known.
func (a *PermissionAnalysis) addChild(stage string, child Child) {
	a.stages[stage].kinds[child.Kind.GroupKind()] = true
	// Of the content, only the fields that can call for a further permission count.
	metadata, _ := child.Content["metadata"].(map[string]any)
	spec, _ := child.Content["spec"].(map[string]any)
	_, expires := spec["ttlSecondsAfterFinished"]
	key := kube.Digest([]any{
		child.Kind, child.Policy.Mode, child.Policy.Keep, metadata["name"], metadata["ownerReferences"], child.Content["roleRef"],
		expires, spec["group"], spec["names"],
	})
	if a.seen[key] {
		return
	}
	a.seen[key] = true
	child.Position = a.Composition.sourceOfStage(stage).findField(child.Kind.Kind, nil)
	a.Children = append(a.Children, child)
}

// addScanned adds what a stage's configuration names and no run has shown. It returns the
// problems with a warning appended for each thing that it cannot tell.
func (a *PermissionAnalysis) addScanned(stage *compiler.Stage, problems diag.List) diag.List {
	kinds := a.Composition.project.kinds
	source := a.Composition.stageSource(stage.Index)
	state := a.stages[stage.Name]
	warn := func(code diag.Code, position diag.Position, format string, args ...any) {
		problem := source.warning(code, format, args...)
		problem.Position = position
		problems = append(problems, problem)
	}

	scanned := scanStage(stage)
	for _, from := range scanned.sources {
		ref := from.ResourceRef
		kind, err := kinds.guess(ref.Group, ref.Kind, ref.Resource)
		if err != nil {
			warn(diag.UnknownKind, source.findField(ref.Kind, nil), "%v", err)
			continue
		}
		if strings.Contains(ref.Namespace, "${") {
			ref.Namespace = ""
		}
		a.Sources = append(a.Sources, Read{Kind: kind, Namespace: ref.Namespace})
	}
	for _, name := range scanned.kinds {
		kind, err := kinds.findScanned(name)
		switch {
		case err != nil && !state.hasRendered(name.kind):
			warn(diag.UnknownKind, source.findField(name.kind, nil), "%v", err)
		case err == nil && !state.kinds[kind.GroupKind()]:
			a.addChild(stage.Name, Child{Kind: kind})
			warn(diag.NotChecked, source.findField(name.kind, nil), "no facade that was tried renders the %s, so only its kind is known: add one that does", name.kind)
		}
	}
	// The scan may have found the same kind as a run, at a better position.
	if state.unknownKind != nil && !slices.ContainsFunc(problems, func(other diag.Diagnostic) bool { return other.Message == state.unknownKind.Error() }) {
		warn(diag.UnknownKind, source.stage.Place(), "%v", state.unknownKind)
	}
	switch {
	case !state.rendered && scanned.sources == nil:
		warn(diag.NotChecked, source.stage.Place(), "what it renders could not be seen: %s", cmp.Or(state.failure, "no run got this far"))
	case scanned.opaque != "":
		warn(diag.NotChecked, source.stage.Place(), "%s, so it may render other kinds than it did here: add a facade for each case", scanned.opaque)
	}
	return problems
}

// hasRendered says whether the stage has rendered a kind of this name, in any group.
func (s *stageAnalysis) hasRendered(name string) bool {
	for kind := range s.kinds {
		if kind.Kind == name {
			return true
		}
	}
	return false
}

// Kind finds a kind at any version. For one that no file defines, it guesses the resource.
func (a *PermissionAnalysis) Kind(kind schema.GroupKind) (kube.Kind, error) {
	return a.Composition.project.kinds.guess(kind.Group, kind.Kind, "")
}
