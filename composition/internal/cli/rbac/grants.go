package rbac

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	rbacv1 "k8s.io/api/rbac/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// verbs is every verb that is granted, in the order of printing.
var verbs = []string{"get", "list", "watch", "create", "update", "patch", "delete", "bind", "escalate", "impersonate"}

// target is a resource, or with a name one object of it.
type target struct {
	schema.GroupResource

	name string
}

// grants holds the verbs for each target.
type grants map[target][]string

func (g grants) add(resource schema.GroupResource, verbs ...string) {
	g.addNamed(resource, "", verbs...)
}

func (g grants) addNamed(resource schema.GroupResource, name string, verbs ...string) {
	g[target{resource, name}] = append(g[target{resource, name}], verbs...)
}

// rules returns the grants, sorted, without those that a wider one or the cluster-wide
// ones imply. Targets that have the same verbs share a rule.
func (g grants) rules(clusterWide grants) (rules []rbacv1.PolicyRule) {
	for _, t := range slices.SortedFunc(maps.Keys(g), func(a, b target) int {
		return cmp.Or(strings.Compare(a.Group, b.Group), strings.Compare(a.Resource, b.Resource), strings.Compare(a.name, b.name))
	}) {
		whole := target{GroupResource: t.GroupResource}
		needed := slices.DeleteFunc(slices.Clone(verbs), func(verb string) bool {
			return !slices.Contains(g[t], verb) || t != whole && slices.Contains(g[whole], verb) || slices.Contains(clusterWide[whole], verb)
		})
		if len(needed) == 0 {
			continue
		}
		i := slices.IndexFunc(rules, func(rule rbacv1.PolicyRule) bool {
			return rule.APIGroups[0] == t.Group && slices.Equal(rule.Verbs, needed) &&
				(t == whole) == (rule.ResourceNames == nil) && (t == whole || rule.Resources[0] == t.Resource)
		})
		switch {
		case i >= 0 && t == whole:
			rules[i].Resources = append(rules[i].Resources, t.Resource)
		case i >= 0:
			rules[i].ResourceNames = append(rules[i].ResourceNames, t.name)
		default:
			rule := rbacv1.PolicyRule{APIGroups: []string{t.Group}, Resources: []string{t.Resource}, Verbs: needed}
			if t != whole {
				rule.ResourceNames = []string{t.name}
			}
			rules = append(rules, rule)
		}
	}
	return rules
}
