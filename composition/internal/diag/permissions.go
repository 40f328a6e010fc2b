package diag

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
)

// The API server names a missing permission only in the text of its refusal.
var (
	deniedVerb  = regexp.MustCompile(`User "[^"]*" cannot (\S+) resource "([^"]+)" in API group "([^"]*)"`)
	deniedGrant = regexp.MustCompile(`(\w+)\.rbac\.authorization\.k8s\.io "[^"]*" is forbidden: (?:user "[^"]*" .*?is attempting to grant|must have cluster-admin)`)
	deniedOwner = regexp.MustCompile(`(\S+) "[^"]*" is forbidden: cannot set an ownerRef on a resource you can't delete`)
	// grantDetail is the user's groups, and every rule of the role, one to a line.
	grantDetail = regexp.MustCompile(` \(groups=\[[^\]]*\]\)|:(?:\n\{[^\n}]*\})+`)
)

var permissionToGrant = map[string]string{
	"roles": "escalate roles", "clusterroles": "escalate clusterroles",
	"rolebindings": "bind roles or clusterroles", "clusterrolebindings": "bind clusterroles",
}

// WithPermissionRemedy ends a message that quotes refusals with the permissions that they ask for,
// and with how to grant those. It returns any other message as it is.
func WithPermissionRemedy(message string) string {
	var permissions []string
	for _, match := range deniedVerb.FindAllStringSubmatch(message, -1) {
		// Newer servers quote their finer verbs of impersonation, though the plain one will do.
		if strings.HasPrefix(match[1], "impersonate") {
			match = []string{"", "impersonate", "serviceaccounts", ""}
		}
		resource, subresource, _ := strings.Cut(match[2], "/")
		permissions = append(permissions, match[1]+" "+strings.TrimSuffix(strings.TrimSuffix(resource+"."+match[3], ".")+"/"+subresource, "/"))
	}
	for _, match := range deniedGrant.FindAllStringSubmatch(message, -1) {
		permissions = append(permissions, permissionToGrant[match[1]])
	}
	for _, match := range deniedOwner.FindAllStringSubmatch(message, -1) {
		permissions = append(permissions, "delete "+match[1])
	}
	if len(permissions) == 0 {
		return message
	}
	slices.Sort(permissions)
	return fmt.Sprintf(`%s; the permission to %s is missing: "segue rbac -f FILE" prints the roles that the Composition needs`,
		grantDetail.ReplaceAllString(message, ""), strings.Join(slices.Compact(permissions), " and to "))
}
