// Package v1alpha1 holds Segue's custom resources, and the names of the labels,
// annotations and conditions that it writes and reads. The group is that of KCC
// Compositions, so that its manifests apply unchanged.
//
// +kubebuilder:object:generate=true
// +groupName=composition.google.com
package v1alpha1

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// GroupVersion is the group and version of every kind in this package.
var GroupVersion = schema.GroupVersion{Group: "composition.google.com", Version: "v1alpha1"}

var kinds []runtime.Object

func register(objects ...runtime.Object) {
	kinds = append(kinds, objects...)
}

// AddToScheme adds the kinds of this package to a scheme.
func AddToScheme(scheme *runtime.Scheme) error {
	scheme.AddKnownTypes(GroupVersion, kinds...)
	metav1.AddToGroupVersion(scheme, GroupVersion)
	return nil
}
