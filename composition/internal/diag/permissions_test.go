package diag

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
)

func TestWithPermissionRemedy(t *testing.T) {
	const (
		create = `secrets "a" is forbidden: User "u" cannot create resource "secrets" in API group "" in the namespace "n"`
		status = `apps.example.com "a" is forbidden: User "u" cannot patch resource "apps/status" in API group "example.com" in the namespace "n"`
		grant  = `.rbac.authorization.k8s.io "a" is forbidden: user "u" (groups=["g" "h"]) is attempting to grant RBAC permissions not currently held:` +
			"\n{APIGroups:[\"\"], Resources:[\"pods\"], Verbs:[\"get\"]}\n{APIGroups:[\"apps\"], Resources:[\"*\"], Verbs:[\"*\"]}"
	)
	for message, permissions := range map[string]string{
		create:                                 "create secrets",
		status:                                 "patch apps.example.com/status",
		status + "; " + create + "; " + create: "create secrets and to patch apps.example.com/status",
		strings.Replace(create, "create", "impersonate-on:serviceaccount:patch", 1):                              "impersonate serviceaccounts",
		"roles" + grant + "; clusterrolebindings" + grant:                                                        "bind clusterroles and to escalate roles",
		`jobs.batch "a" is forbidden: cannot set an ownerRef on a resource you can't delete: no`:                 "delete jobs.batch",
		`clusterroles.rbac.authorization.k8s.io "a" is forbidden: must have cluster-admin privileges to use the`: "escalate clusterroles",
	} {
		got := WithPermissionRemedy(message)
		NewWithT(t).Expect(got).To(SatisfyAll(ContainSubstring("the permission to "+permissions+" is missing"), ContainSubstring("segue rbac -f"), Not(ContainSubstring("\n"))))
		NewWithT(t).Expect(strings.Count(got, "is forbidden")).To(Equal(strings.Count(message, "is forbidden")))
	}
	const quota = `pods "a" is forbidden: exceeded quota: tenant`
	NewWithT(t).Expect(WithPermissionRemedy(quota)).To(Equal(quota))
}
