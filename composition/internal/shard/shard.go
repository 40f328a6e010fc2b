// Package shard names the shards among which the facades are divided.
//
// A shard's name is the value of a label on its facades, Plans and children. The default
// shard has the objects without that label.
package shard

import (
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/segue-project/segue/api/v1alpha1"
)

// Name is a shard's name.
type Name string

// Default serves the facades that have no label, and runs the Compositions.
const Default Name = ""

// longestName keeps the name of a lease, up to its first dot, a DNS label.
const longestName = validation.DNS1123LabelMaxLength - len(leasePrefix)

const (
	leasePrefix = "segue-"
	leaseSuffix = ".compositions.google.com"
)

// Of returns the shard that an object's label names.
func Of(object metav1.Object) Name { return Name(object.GetLabels()[v1alpha1.LabelShard]) }

// Check says why no process can serve a shard of this name.
func (n Name) Check() error {
	if n != Default && (len(n) > longestName || len(validation.IsDNS1123Label(string(n))) > 0) {
		return fmt.Errorf("%q is not a shard's name: use at most %d lower-case letters, digits and '-', with a letter or digit at each end", string(n), longestName)
	}
	return nil
}

// Selector returns the label selector of the shard's own objects.
func (n Name) Selector() string {
	if n == Default {
		return "!" + v1alpha1.LabelShard
	}
	return v1alpha1.LabelShard + "=" + string(n)
}

// Matches says whether the Selector matches an object.
func (n Name) Matches(object metav1.Object) bool {
	value, labelled := object.GetLabels()[v1alpha1.LabelShard]
	return Name(value) == n && labelled == (n != Default)
}

// Patch returns the merge patch of labels that gives an object to the shard.
func (n Name) Patch() map[string]any {
	if n == Default {
		return map[string]any{v1alpha1.LabelShard: nil}
	}
	return map[string]any{v1alpha1.LabelShard: string(n)}
}

// String names the shard as messages do.
func (n Name) String() string {
	if n == Default {
		return "the default shard"
	}
	return fmt.Sprintf("the shard %q", string(n))
}

// Lease returns the name of the lease that the shard's leader holds.
func (n Name) Lease() string {
	if n == Default {
		return "segue" + leaseSuffix
	}
	return leasePrefix + string(n) + leaseSuffix
}
