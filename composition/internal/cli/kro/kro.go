// Package kro turns kro's ResourceGraphDefinitions into Compositions.
//
// Its invariants:
//   - Each resource becomes one stage, which has the resource's id as its name.
//   - What Segue cannot express is an error at its place in the user's file. What is left out
//     without changing any child is a warning there.
//   - An expression is changed only where CEL's parser has found a name, so it keeps its layout.
//   - A Composition that is returned has been read again and compiled.
package kro

import (
	"context"
	"maps"
	"slices"
	"strings"

	krov1alpha1 "github.com/kubernetes-sigs/kro/api/v1alpha1"
	"go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
)

var definitionKind = krov1alpha1.GroupVersion.WithKind("ResourceGraphDefinition")

// Options are the user's choices.
type Options struct {
	// TakeOver has each Composition take over the CRD, instances and children that kro has made.
	TakeOver bool
}

// Result is what has become of some documents.
type Result struct {
	// Compositions holds the YAML of each definition that has no error, in the documents' order.
	Compositions []string
	// Skipped holds the documents that are not ResourceGraphDefinitions.
	Skipped  []files.Document
	Problems diag.List
}

// Import converts the ResourceGraphDefinitions among the documents.
func Import(ctx context.Context, documents []files.Document, options Options) Result {
	var result Result
	var definitions []*definition
	for _, document := range documents {
		if document.Object.GroupVersionKind().GroupKind() != definitionKind.GroupKind() {
			result.Skipped = append(result.Skipped, document)
			continue
		}
		definitions = append(definitions, readDefinition(document))
	}
	imported := claimKinds(definitions)
	for _, d := range definitions {
		text := d.convert(ctx, imported, options)
		result.Problems = append(result.Problems, d.problems...)
		if !d.problems.Failed() {
			result.Compositions = append(result.Compositions, text)
		}
	}
	return result
}

// claimKinds returns the kinds that the definitions define. It reports a definition that repeats
// the name or the kind of an earlier one.
func claimKinds(definitions []*definition) []schema.GroupKind {
	var earlier []*definition
	var kinds []schema.GroupKind
	for _, d := range definitions {
		if d.problems.Failed() {
			continue
		}
		i := slices.IndexFunc(earlier, func(other *definition) bool { return other.Name == d.Name || other.kind == d.kind })
		if i >= 0 {
			d.fail(at("metadata", "name"), "the definition at %s has the same name or kind: import only one of the two", earlier[i].document.Position())
		}
		earlier = append(earlier, d)
		kinds = append(kinds, d.kind)
	}
	return kinds
}

// convert returns the Composition's text. It stops after the first step that reports an error,
// since each step relies on those before it.
func (d *definition) convert(ctx context.Context, imported []schema.GroupKind, options Options) string {
	if d.problems.Failed() {
		return ""
	}
	declared := d.schema()
	d.instance = instanceSchema(declared)
	for _, r := range d.resources {
		r.imported = slices.Contains(imported, r.kind.GroupKind())
	}
	for _, r := range d.resources {
		d.translateResource(r)
	}
	d.sortResources()
	outputs := d.outputs()
	if d.problems.Failed() {
		return ""
	}
	rules := d.readiness()
	stages := d.stages()
	if d.problems.Failed() {
		return ""
	}

	spec := mapping()
	if options.TakeOver {
		set(spec, "takeOverFrom", scalar(string(v1alpha1.PredecessorKro)))
	}
	set(spec, "schema", declared)
	// kro puts each object where its template says, and allows cluster-scoped ones.
	set(spec, "namespaceMode", scalar(string(v1alpha1.NamespaceModeExplicit)))
	setUnlessEmpty(spec, "readiness", rules)
	setUnlessEmpty(spec, "outputs", outputs)
	set(spec, "expanders", stages)

	composition := mapping()
	set(composition, "apiVersion", scalar(v1alpha1.GroupVersion.String()))
	set(composition, "kind", scalar(kube.Compositions.Kind))
	set(composition, "metadata", d.metadata())
	set(composition, "spec", spec)
	text := encode(composition)
	d.check(ctx, text)
	return text
}

// metadata returns the definition's name, and the labels and annotations that its author gave it.
func (d *definition) metadata() *yaml.Node {
	authored := func(entries map[string]string) *yaml.Node {
		node := mapping()
		for _, key := range slices.Sorted(maps.Keys(entries)) {
			prefix, _, _ := strings.Cut(key, "/")
			if !slices.Contains([]string{"kro.run", "internal.kro.run", "kubectl.kubernetes.io"}, prefix) {
				set(node, key, scalar(entries[key]))
			}
		}
		return node
	}
	metadata := mapping()
	set(metadata, "name", scalar(d.Name))
	setUnlessEmpty(metadata, "labels", authored(d.Labels))
	setUnlessEmpty(metadata, "annotations", authored(d.Annotations))
	return metadata
}
