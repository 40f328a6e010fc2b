package kube

import (
	"reflect"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
)

// oldestMinor is the oldest Kubernetes whose kinds are accepted. A version that
// was removed up to then is refused.
const oldestMinor = 32

// BuiltInTypes holds the Go type of each built-in kind, or nil where Segue has none.
var BuiltInTypes = sync.OnceValue(func() map[schema.GroupVersionKind]reflect.Type {
	types := map[schema.GroupVersionKind]reflect.Type{
		CRDs.GroupVersionKind: reflect.TypeFor[apiextensionsv1.CustomResourceDefinition](),
		{Group: "apiregistration.k8s.io", Version: "v1", Kind: "APIService"}: nil,
	}
	for gvk, goType := range scheme.Scheme.AllKnownTypes() {
		value := reflect.New(goType).Interface()
		if old, ok := value.(interface{ APILifecycleRemoved() (major, minor int) }); ok {
			_, minor := old.APILifecycleRemoved()
			if minor <= oldestMinor {
				continue
			}
		}
		if _, ok := value.(metav1.Object); ok {
			types[gvk] = goType
		}
	}
	return types
})

var builtInKinds = sync.OnceValue(func() map[schema.GroupKind]bool {
	kinds := map[schema.GroupKind]bool{}
	for gvk := range BuiltInTypes() {
		kinds[gvk.GroupKind()] = true
	}
	return kinds
})

// IsBuiltIn says whether Kubernetes itself defines a kind.
func IsBuiltIn(kind schema.GroupKind) bool { return builtInKinds()[kind] }
