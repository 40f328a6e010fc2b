package v1alpha1

import apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"

// Patch changes or drops some of the objects that a stage renders. It has exactly one of merge,
// json and drop. Its strings may hold CEL expressions as ${...}.
type Patch struct {
	// Target selects the objects.
	Target PatchTarget `json:"target"`
	// Merge is a strategic merge patch for a built-in kind, and a JSON merge patch for any other.
	// +optional
	Merge *apiextensionsv1.JSON `json:"merge,omitempty"`
	// JSON is a JSON patch, as RFC 6902 defines it.
	// +optional
	// +listType=atomic
	JSON []PatchOperation `json:"json,omitempty"`
	// Drop leaves the objects out.
	// +optional
	Drop bool `json:"drop,omitempty"`
	// Optional allows a target that matches nothing.
	// +optional
	Optional bool `json:"optional,omitempty"`
}

// PatchTarget selects rendered objects.
type PatchTarget struct {
	// Kind is the kind of the objects.
	// +kubebuilder:validation:MinLength=1
	Kind string `json:"kind"`
	// Name narrows the target to objects of this name, in which * stands for any text.
	// +optional
	Name string `json:"name,omitempty"`
}

// PatchOperation is one step of a JSON patch.
type PatchOperation struct {
	// Op is what the step does.
	// +kubebuilder:validation:Enum=add;remove;replace;move;copy;test
	Op string `json:"op"`
	// Path is a JSON pointer, such as /spec/ports/0.
	Path string `json:"path"`
	// From is the pointer that move and copy read.
	// +optional
	From string `json:"from,omitempty"`
	// Value is what add and replace write, and what test expects.
	// +optional
	Value *apiextensionsv1.JSON `json:"value,omitempty"`
}
