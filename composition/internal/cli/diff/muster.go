package diff

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"

	runtimeschema "k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/internal/limits"
)

// muster adds the live facades of edited Compositions and Contexts, and then the
// facades above all of them, which read their outputs.
func (f *Forecast) muster(ctx context.Context) error {
	contexts := map[string]bool{}
	for ref, e := range f.edits {
		if ref == kube.Contexts.Ref(ref.Namespace, pipeline.ContextName) {
			contexts[ref.Namespace] = e.differs()
		}
	}
	for _, name := range slices.Sorted(maps.Keys(f.compositions)) {
		c := f.compositions[name]
		namespaces := slices.Sorted(maps.Keys(contexts))
		if c.edited {
			namespaces = []string{""}
		}
		for _, namespace := range namespaces {
			facades, err := f.facadesOf(ctx, name, namespace)
			if err != nil {
				return err
			}
			for _, live := range facades {
				if f.jobs[live.Ref()] == nil {
					f.jobs[live.Ref()] = &job{composition: c, live: live, facade: live, concerned: true}
				}
			}
		}
	}
	namespaces := map[string]bool{}
	for _, j := range slices.Collect(maps.Values(f.jobs)) {
		j.touched = j.touched || contexts[j.facade.GetNamespace()]
		namespaces[j.facade.GetNamespace()] = true
		if err := f.climb(ctx, j, limits.Nesting); err != nil {
			return err
		}
	}
	f.wide = len(namespaces) > fewNamespaces || namespaces[""] && len(f.jobs) > fewNamespaces
	return nil
}

// climb adds the facade that renders a job's facade, if there is one.
func (f *Forecast) climb(ctx context.Context, j *job, room int) error {
	if j.live == nil || room == 0 {
		return nil
	}
	ref, found := ownerOf(j.live)
	if !found {
		return nil
	}
	parent := f.jobs[ref]
	if parent == nil {
		kind, err := f.kind(ctx, ref.GroupKind().WithVersion(""))
		c := f.compositions[crdName(kind)]
		if kube.IsUnknownKind(err) || err == nil && c == nil {
			return nil
		}
		var live *kube.Object
		if err == nil {
			live, err = f.get(ctx, f.client, kind, ref.Namespace, ref.Name)
		}
		if err != nil {
			return fmt.Errorf("reading %s, which renders %s: %w", ref, j.live.Ref(), err)
		} else if live == nil {
			return nil
		}
		parent = &job{composition: c, live: live, facade: live}
		f.jobs[ref] = parent
	}
	parent.touched = true
	err := f.climb(ctx, parent, room-1)
	j.depth = parent.depth + 1
	return err
}

// ownerOf reads which facade has applied an object.
func ownerOf(object *kube.Object) (kube.Ref, bool) {
	kind, path, found := strings.Cut(object.Annotation(v1alpha1.AnnotationOwner), " ")
	namespace, name, namespaced := strings.Cut(path, "/")
	if !namespaced {
		namespace, name = "", path
	}
	groupKind := runtimeschema.ParseGroupKind(kind)
	return kube.Ref{Group: groupKind.Group, Kind: groupKind.Kind, Namespace: namespace, Name: name}, found && name != ""
}
