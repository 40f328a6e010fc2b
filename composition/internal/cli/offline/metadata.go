package offline

import (
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/internal/fieldpath"
)

// The built-in kinds whose names follow one rule in every version of Kubernetes.
// Other kinds, such as Role, allow more characters.
var (
	namedAsLabel     = strings.Fields(`Namespace Service StatefulSet`)
	namedAsSubdomain = strings.Fields(`ConfigMap CronJob DaemonSet Deployment EndpointSlice Endpoints HorizontalPodAutoscaler Ingress
		IngressClass Job LimitRange MutatingWebhookConfiguration NetworkPolicy PersistentVolume PersistentVolumeClaim Pod PriorityClass
		ReplicaSet ResourceQuota Secret ServiceAccount StorageClass ValidatingWebhookConfiguration`)
)

// checkMetadata lists the names, labels and annotation keys that a server is certain to refuse.
func checkMetadata(object *unstructured.Unstructured) (refusals []refusal) {
	refuse := func(at fieldpath.Path, what string, reasons []string) {
		if len(reasons) > 0 {
			refusals = append(refusals, refusal{diag.ObjectRefused, at.String(), at.String() + ": the " + what + " is not valid: " + reasons[0]})
		}
	}
	checkKeys := func(at fieldpath.Path, value any) {
		metadata, _ := value.(map[string]any)
		labels, _ := metadata["labels"].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(labels)) {
			text, _ := labels[key].(string) // checkType reports any other type
			refuse(at.Key("labels").Key(key), "key", validation.IsQualifiedName(key))
			refuse(at.Key("labels").Key(key), "value", validation.IsValidLabelValue(text))
		}
		annotations, _ := metadata["annotations"].(map[string]any)
		for _, key := range slices.Sorted(maps.Keys(annotations)) {
			refuse(at.Key("annotations").Key(key), "key", validation.IsQualifiedName(strings.ToLower(key)))
		}
	}
	var root fieldpath.Path
	at := root.Key("metadata")
	checkKeys(at, object.Object["metadata"])
	if _, ok := kube.BuiltInTypes()[object.GroupVersionKind()]; !ok {
		return refusals
	}
	pod, _, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "metadata")
	checkKeys(root.Key("spec").Key("template").Key("metadata"), pod)
	if object.GetNamespace() != "" {
		refuse(at.Key("namespace"), "name", validation.IsDNS1123Label(object.GetNamespace()))
	}
	switch {
	case slices.Contains(namedAsLabel, object.GetKind()):
		refuse(at.Key("name"), "name", validation.IsDNS1123Label(object.GetName()))
	case slices.Contains(namedAsSubdomain, object.GetKind()):
		refuse(at.Key("name"), "name", validation.IsDNS1123Subdomain(object.GetName()))
	}
	return refusals
}
