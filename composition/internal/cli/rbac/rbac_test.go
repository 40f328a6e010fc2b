package rbac

import (
	"strings"
	"testing"

	. "github.com/onsi/gomega"
	rbacv1 "k8s.io/api/rbac/v1"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/composition/internal/cli/files"
	"github.com/segue-project/segue/composition/internal/cli/offline"
)

const (
	all   = "get,list,watch,create,patch,delete"
	group = ".rbac.authorization.k8s.io"
)

// analyze returns the printed permissions other than on the facade kind, each as
// "role: resource[names] verbs", and the warnings.
func analyze(t *testing.T, name string) (permissions []string, warnings string) {
	g := NewWithT(t)
	documents, err := files.Read(nil, "testdata/"+name+".yaml")
	g.Expect(err).NotTo(HaveOccurred())
	project, problems := offline.Load(documents)
	analyses, found := project.AnalyzePermissions(t.Context(), offline.Options{})
	problems = append(problems, found...)
	g.Expect(problems.Errors()).To(BeEmpty())
	g.Expect(analyses).To(HaveLen(1))
	needs := Of(analyses[0])
	g.Expect(Of(analyses[0]).YAML()).To(Equal(needs.YAML()))

	for _, document := range strings.Split(string(needs.YAML()), "---\n")[1:] {
		var role rbacv1.Role
		g.Expect(yaml.Unmarshal([]byte(document), &role)).To(Succeed())
		holder := role.Namespace
		purpose := strings.Split(role.Name, ":")[1]
		if purpose != "composition" {
			holder = purpose
		}
		g.Expect(role.Labels).To(HaveKey(Label))
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				if rule.APIGroups[0] == "facade.compositions.google.com" {
					continue
				}
				permission := strings.TrimSuffix(resource+"."+rule.APIGroups[0], ".")
				if rule.ResourceNames != nil {
					permission += "[" + strings.Join(rule.ResourceNames, ",") + "]"
				}
				permissions = append(permissions, strings.TrimPrefix(holder+": "+permission+" "+strings.Join(rule.Verbs, ","), ": "))
			}
		}
	}
	for _, problem := range append(problems, needs.Warnings...).Sorted() {
		warnings += problem.Error() + "\n"
	}
	return permissions, warnings
}

func TestOf(t *testing.T) {
	for name, want := range map[string]struct{ permissions, warnings []string }{
		"branches": {
			permissions: []string{
				"configmaps " + all, "secrets " + all, "services " + all, "deployments.apps " + all, "statefulsets.apps " + all,
				"jobs.batch " + all, "horizontalpodautoscalers.autoscaling " + all, "serviceaccounts " + all,
			},
			warnings: []string{"no facade that was tried renders the ServiceAccount"},
		},
		"live": {
			permissions: []string{
				"services " + all, "nodes get,list,watch", "vault: secrets get,list,watch", "rolebindings" + group + " " + all,
				"clusterroles" + group + "[after-cel,after-getter,after-jinja,after-template,with-context] bind",
			},
		},
		"policies": {
			permissions: []string{
				"configmaps get,list,watch,create,patch", "persistentvolumeclaims get,list,watch,create,patch",
				"kept: configmaps list", "kept: persistentvolumeclaims list",
				"customresourcedefinitions.apiextensions.k8s.io " + all, "mice.example.com list",
				"gateways.gateway.networking.k8s.io " + all, "deployments/finalizers.apps update",
			},
			warnings: []string{"its resource is taken to be gateways"},
		},
		"roles": {
			permissions: []string{
				"rolebindings" + group + " " + all, "roles" + group + " " + all + ",bind,escalate", "clusterroles" + group + "[auditor,edit,view] bind",
			},
			warnings: []string{"needs the permission to escalate", "the input chooses the ClusterRole"},
		},
		"account": {
			permissions: []string{
				"serviceaccounts[deployer] get,impersonate", "configmaps list,watch", "secrets list,watch", "rolebindings" + group + " list,watch",
				"account: configmaps get,create,patch,delete", "account: secrets get",
				"account: rolebindings" + group + " get,create,patch,delete", "account: clusterroles" + group + "[view] bind",
			},
		},
		"deployer": {
			permissions: []string{
				"tools: serviceaccounts[default] get,impersonate", "namespaces list,watch", "persistentvolumeclaims list", "jobs.batch list,watch,patch",
				"account: namespaces get,create,patch,delete", "account: jobs.batch get,create,patch,delete",
			},
			warnings: []string{"before Segue deletes a Namespace"},
		},
		"expiring": {
			permissions: []string{"serviceaccounts[deployer] get,impersonate", "jobs.batch list,watch,patch", "account: jobs.batch get,create,patch,delete"},
		},
		"guest": {
			permissions: []string{
				"composition-system: secrets get,list,watch", "kclconfigs.composition.google.com get,list,watch", "cueconfigurations.composition.google.com get,list,watch",
			},
			warnings: []string{`stage "kcl": what it renders could not be seen`, `stage "cue": what it renders could not be seen`, "taken to be cueconfigurations"},
		},
		"unseen": {
			permissions: []string{"composition-system: secrets get,list,watch", "charts: secrets get,list,watch", "peersettings.example.com get,list,watch", "configmaps " + all},
			warnings:    []string{`stage "chart": what it renders could not be seen`, `stage "peers": what it renders could not be seen`, "it computes a kind", "taken to be peersettings"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			g := NewWithT(t)
			permissions, warnings := analyze(t, name)
			g.Expect(permissions).To(ConsistOf(want.permissions), warnings)
			g.Expect(strings.Count(warnings, "\n")).To(Equal(len(want.warnings)), warnings)
			for _, warning := range want.warnings {
				g.Expect(warnings).To(ContainSubstring(warning))
			}
		})
	}
}
