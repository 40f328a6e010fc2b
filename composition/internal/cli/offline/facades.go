package offline

import (
	"cmp"
	"reflect"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/revision"
)

// Namesakes warns of facades that differ and would be one object in a cluster. They
// may be meant as alternatives.
func (p *Project) Namesakes(options Options) (problems diag.List) {
	facades, _ := p.Facades()
	seen := map[kube.Ref]files.Document{}
	for _, document := range facades {
		ref := kube.RefOf(document.Object)
		ref.Namespace = cmp.Or(ref.Namespace, options.Namespace, metav1.NamespaceDefault)
		if !p.serving(ref.GroupKind()).kind.Namespaced {
			ref.Namespace = ""
		}
		document.Object = document.Object.DeepCopy()
		document.Object.SetNamespace(ref.Namespace)
		if first, ok := seen[ref]; !ok {
			seen[ref] = document
		} else if ref.Name != "" && !reflect.DeepEqual(first.Object, document.Object) {
			problems = append(problems, warningAt(diag.DuplicateObject, document.Source, "%s is also at %s, and a cluster can have only one of them: remove one, or rename it", ref, first.Position()))
		}
	}
	return problems
}

// checkConstraint finds a facade, nested or not, for which the controller could select no revision.
func checkConstraint(rendering *Rendering, source files.Source) (problems diag.List) {
	text := strings.TrimSpace(rendering.Facade.Annotation(v1alpha1.AnnotationVersion))
	if text != "" {
		if _, err := revision.ParseConstraint(text); err != nil {
			problems = diag.List{errorAt(diag.RevisionUnavailable, source, "%s: %v", rendering.Facade.Ref(), err)}
		}
	}
	for _, stage := range rendering.Stages {
		for _, nested := range stage.Nested {
			problems = append(problems, checkConstraint(nested, source)...)
		}
	}
	return problems
}
