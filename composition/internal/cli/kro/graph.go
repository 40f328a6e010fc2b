package kro

import (
	"slices"
	"strings"
)

// sortResources puts each resource after those that it reads, and otherwise keeps the author's
// order. It also gives each the conditions of its dependencies, since kro skips whatever
// depends on an excluded resource.
func (d *definition) sortResources() {
	var sorted []*resource
	var place func(r *resource, readers []*resource)
	place = func(r *resource, readers []*resource) {
		if slices.Contains(sorted, r) {
			return
		}
		first := slices.Index(readers, r)
		if first >= 0 {
			d.fail(r.path, "the resources read each other in a cycle, %s reads %s: remove one of the references", strings.Join(idsOf(readers[first:]), " reads "), r.ID)
			return
		}
		var conditions []string
		for _, dependency := range r.dependencies {
			place(dependency, append(slices.Clip(readers), r))
			conditions = appendNew(conditions, dependency.when)
		}
		r.when = appendNew(conditions, r.when)
		sorted = append(sorted, r)
	}
	for _, r := range d.resources {
		place(r, nil)
	}
	d.resources = sorted
}

func idsOf(resources []*resource) []string {
	ids := make([]string, len(resources))
	for i, r := range resources {
		ids[i] = r.ID
	}
	return ids
}

// appendNew appends the conditions that the list does not have yet.
func appendNew(list, conditions []string) []string {
	for _, condition := range conditions {
		if !slices.Contains(list, condition) {
			list = append(list, condition)
		}
	}
	return list
}
