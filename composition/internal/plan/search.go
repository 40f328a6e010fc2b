package plan

import (
	"cmp"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
)

// UnfinishedSearch returns what remains of the search for the children of a lost Plan. While that
// has a group, the facade may have children there that the inventory lacks.
func (inv *Inventory) UnfinishedSearch() v1alpha1.UnfinishedSearch { return inv.search }

// SetUnfinishedSearch records what remains of that search.
func (inv *Inventory) SetUnfinishedSearch(search v1alpha1.UnfinishedSearch) {
	inv.changed = inv.changed || !slices.Equal(search.Groups, inv.search.Groups)
	inv.search = search
}

// UnsearchedGroups names the API groups that have yet to be searched, for a message. It returns
// "" if there are none.
func (inv *Inventory) UnsearchedGroups() string {
	var names []string
	for _, group := range inv.search.Groups {
		names = append(names, cmp.Or(group, "core"))
	}
	switch len(names) {
	case 0:
		return ""
	case 1:
		return "the API group " + names[0]
	default:
		return "the API groups " + strings.Join(names, ", ")
	}
}
