package offline

import (
	"cmp"
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/manifest"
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

	stages map[string]*stageSurvey
	seen   map[string]bool
}

// Child is an object that a stage may render.
type Child struct {
	Kind   kube.Kind
	Policy manifest.Policy
	// Content is nil if the template names the kind, and no render has made one.
	Content map[string]any
	Place   diag.Position
}

// Read is a kind that is read.
type Read struct {
	Kind kube.Kind
	// Namespace is set if it is the same for every facade.
	Namespace string
}

// stageSurvey is how a stage has fared in all the passes.
type stageSurvey struct {
	rendered bool
	// failure is why it first did not.
	failure string
	kinds   map[schema.GroupKind]bool
	// unknown is about the first kind that it has rendered and no cluster has.
	unknown error
}

// Varies says whether a string of a PermissionAnalysis was made from input that can be anything.
func Varies(text string) bool { return strings.Contains(strings.ToLower(text), madeUp) }

// PermissionAnalysis compiles the Compositions, and takes through all their stages the files'
// facades and others made from the schemas. Unlike a render, it makes up the values
// that only a cluster has. Its warnings say what it could not see.
func (p *Project) AnalyzePermissions(ctx context.Context, options Options) ([]*PermissionAnalysis, diag.List) {
	surveys := map[*Composition]*PermissionAnalysis{}
	problems := p.compile(ctx, func(c *Composition) compiler.Library {
		surveys[c] = &PermissionAnalysis{Composition: c, stages: map[string]*stageSurvey{}, seen: map[string]bool{}}
		for _, stage := range c.Spec.Expanders {
			surveys[c].stages[stage.Name] = &stageSurvey{kinds: map[schema.GroupKind]bool{}}
		}
		return &surveyLibrary{Project: p, survey: surveys[c]}
	})
	if problems.Failed() {
		return nil, problems
	}
	documents, ignored := p.Facades()
	problems = append(problems, ignored...)
	var examples []*unstructured.Unstructured
	for _, document := range documents {
		facade, found := p.serving(document.Object.GroupVersionKind().GroupKind()).admit(document, cmp.Or(options.Namespace, metav1.NamespaceDefault))
		examples, problems = append(examples, facade), append(problems, found...)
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
			nested = append(nested, surveys[c].pass(ctx, facade, options)...)
		}
		examples = nested[:min(len(nested), mostVariants)]
	}
	var all []*PermissionAnalysis
	for _, c := range p.Compositions {
		variants, complete := c.variants(seeds[c])
		if !complete {
			problems = append(problems, warningAt(c.about("schema"), "the schema has more than %d choices, and the rest are not tried: add facades that make them", mostVariants))
		}
		s := surveys[c]
		for _, facade := range variants {
			s.pass(ctx, facade, options)
		}
		s.Facade = c.kind
		all, problems = append(all, s), append(problems, s.conclude()...)
	}
	slices.SortFunc(all, func(a, b *PermissionAnalysis) int { return strings.Compare(a.Composition.Name, b.Composition.Name) })
	return all, problems
}

// add notes a child, unless one just like it is known.
func (s *PermissionAnalysis) add(stage string, child Child) {
	s.stages[stage].kinds[child.Kind.GroupKind()] = true
	// Of the content, only what can ask for a further right counts.
	metadata, _ := child.Content["metadata"].(map[string]any)
	spec, _ := child.Content["spec"].(map[string]any)
	_, expires := spec["ttlSecondsAfterFinished"]
	key := kube.Digest([]any{
		child.Kind, child.Policy.Mode, child.Policy.Keep, metadata["name"], metadata["ownerReferences"], child.Content["roleRef"],
		expires, spec["group"], spec["names"],
	})
	if !s.seen[key] {
		source := s.Composition.stageSource(s.Composition.stageIndex(stage))
		child.Place = source.writing(child.Kind.Kind, nil)
		s.seen[key], s.Children = true, append(s.Children, child)
	}
}

// conclude adds what the stages' configurations say and no render has shown.
func (s *PermissionAnalysis) conclude() (problems diag.List) {
	c := s.Composition
	for i, declared := range c.Spec.Expanders {
		source, state := c.stageSource(i), s.stages[declared.Name]
		warn := func(place diag.Position, format string, args ...any) {
			problems = append(problems, diag.Diagnostic{Position: place, Severity: diag.Warning, Message: fmt.Sprintf("stage %q: ", declared.Name) + fmt.Sprintf(format, args...)})
		}
		written := writtenIn(declared, c.program.Stages[i].Program)
		for _, from := range written.sources {
			ref := from.ResourceRef
			kind, err := c.project.kinds.guess(ref.Group, ref.Kind, ref.Resource)
			if err != nil {
				warn(source.writing(ref.Kind, nil), "%v", err)
				continue
			}
			if strings.Contains(ref.Namespace, "${") {
				ref.Namespace = ""
			}
			s.Sources = append(s.Sources, Read{Kind: kind, Namespace: ref.Namespace})
		}
		for _, name := range written.kinds {
			kind, err := c.project.kinds.written(name)
			switch {
			case err != nil && !slices.ContainsFunc(slices.Collect(maps.Keys(state.kinds)), func(seen schema.GroupKind) bool { return seen.Kind == name.kind }):
				warn(source.writing(name.kind, nil), "%v", err)
			case err == nil && !state.kinds[kind.GroupKind()]:
				s.add(declared.Name, Child{Kind: kind})
				warn(source.writing(name.kind, nil), "no facade that was tried renders the %s, so only its kind is known: add one that does", name.kind)
			}
		}
		if state.unknown != nil && !slices.ContainsFunc(problems, func(p diag.Diagnostic) bool { return strings.HasSuffix(p.Message, state.unknown.Error()) }) {
			warn(source.stage.Place(), "%v", state.unknown)
		}
		switch {
		case !state.rendered && written.sources == nil:
			warn(source.stage.Place(), "what it renders could not be seen: %s", cmp.Or(state.failure, "no pass got this far"))
		case written.opaque != "":
			warn(source.stage.Place(), "%s, so it may render other kinds than it did here: add a facade for each case", written.opaque)
		}
	}
	return problems
}

// Kind finds a kind as the survey does.
func (s *PermissionAnalysis) Kind(kind schema.GroupKind) (kube.Kind, error) {
	return s.Composition.project.kinds.guess(kind.Group, kind.Kind, "")
}
