package offline

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/internal/fieldpath"
)

// The built-in kinds whose names follow one rule in every version of Kubernetes.
// Others, such as a Role, take more.
var (
	namedAsLabel     = strings.Fields(`Namespace Service StatefulSet`)
	namedAsSubdomain = strings.Fields(`ConfigMap CronJob DaemonSet Deployment EndpointSlice Endpoints HorizontalPodAutoscaler Ingress
		IngressClass Job LimitRange MutatingWebhookConfiguration NetworkPolicy PersistentVolume PersistentVolumeClaim Pod PriorityClass
		ReplicaSet ResourceQuota Secret ServiceAccount StorageClass ValidatingWebhookConfiguration`)
)

// checkMetadata lists the names, labels and annotation keys that a server is certain to refuse.
func checkMetadata(object *unstructured.Unstructured) (refusals []refusal) {
	note := func(at fieldpath.Path, what string, faults []string) {
		if len(faults) > 0 {
			refusals = append(refusals, refusal{at.String(), at.String() + ": the " + what + " is not valid: " + faults[0]})
		}
	}
	checkKeys := func(at fieldpath.Path, value any) {
		metadata, _ := value.(map[string]any)
		labels, _ := metadata["labels"].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			text, _ := labels[key].(string) // checkType reports any other type
			note(at.Key("labels").Key(key), "key", validation.IsQualifiedName(key))
			note(at.Key("labels").Key(key), "value", validation.IsValidLabelValue(text))
		}
		annotations, _ := metadata["annotations"].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			note(at.Key("annotations").Key(key), "key", validation.IsQualifiedName(strings.ToLower(key)))
		}
	}
	var root fieldpath.Path
	at := root.Key("metadata")
	checkKeys(at, object.Object["metadata"])
	if _, builtIn := builtInTypes()[object.GroupVersionKind()]; !builtIn {
		return refusals
	}
	pod, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "metadata")
	checkKeys(root.Key("spec").Key("template").Key("metadata"), pod)
	if namespace := object.GetNamespace(); namespace != "" {
		note(at.Key("namespace"), "name", validation.IsDNS1123Label(namespace))
	}
	switch kind := object.GetKind(); {
	case slices.Contains(namedAsLabel, kind):
		note(at.Key("name"), "name", validation.IsDNS1123Label(object.GetName()))
	case slices.Contains(namedAsSubdomain, kind):
		note(at.Key("name"), "name", validation.IsDNS1123Subdomain(object.GetName()))
	}
	return refusals
}
