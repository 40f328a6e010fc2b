package tests

import (
	"encoding/json"
	"fmt"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	. "github.com/onsi/ginkgo/v2"
	. "github.com/onsi/gomega"
	authorizationv1 "k8s.io/api/authorization/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	auditv1 "k8s.io/apiserver/pkg/apis/audit/v1"
	"sigs.k8s.io/controller-runtime/pkg/client"
	"sigs.k8s.io/yaml"

	"github.com/segue-project/segue/internal/crds"
)

const (
	rbacAPI = "rbac.authorization.k8s.io/v1"
	// installedUser is the ServiceAccount that config/rbac binds.
	installedUser = "system:serviceaccount:composition-system:segue"
)

// useLeastPrivilege gives an ordered container a sandbox of its own, whose controller has
// the permissions of config/rbac. In the suite's sandbox, it would be refused the kinds of
// every earlier spec.
func useLeastPrivilege() {
	GinkgoHelper()
	suiteCluster, suiteClient, suiteController := cluster, kube, controller
	DeferCleanup(func() { cluster, kube, controller = suiteCluster, suiteClient, suiteController })
	cluster = startSandbox()
	Expect(crds.Install(ctx, cluster.Config())).To(Succeed())
	kube = newClient()

	var kustomization struct{ Resources []string }
	Expect(yaml.Unmarshal([]byte(readFile("../config/rbac/kustomization.yaml")), &kustomization)).To(Succeed())
	for _, name := range kustomization.Resources {
		applyIn("", readFile(filepath.Join("../config/rbac", name)))
	}
	Eventually(may).WithArguments(installedUser, "", "list", "plans.composition.google.com", "").Should(BeTrue())

	kubeconfig, err := cluster.KubeconfigFor(installedUser)
	Expect(err).NotTo(HaveOccurred())
	controller = newController(kubeconfig, "--leader-elect")
	controller.start()
	DeferCleanup(controller.stop)
}

// may asks the API server about a resource such as deployments.apps or pods/log.
func may(user, namespace, verb, resource, name string) bool {
	GinkgoHelper()
	attributes := &authorizationv1.ResourceAttributes{Namespace: namespace, Verb: verb, Name: name}
	resource, attributes.Group, _ = strings.Cut(resource, ".")
	attributes.Resource, attributes.Subresource, _ = strings.Cut(resource, "/")
	review := &authorizationv1.SubjectAccessReview{Spec: authorizationv1.SubjectAccessReviewSpec{User: user, ResourceAttributes: attributes}}
	Expect(kube.Create(ctx, review)).To(Succeed())
	return review.Status.Allowed
}

// controllerMay returns a function that says whether an installed Segue has a permission.
func controllerMay(verb, resource string) func() bool {
	return func() bool { return may(installedUser, "", verb, resource, "") }
}

// printedRoles returns what segue rbac prints for the files.
func printedRoles(text string) string {
	GinkgoHelper()
	command := exec.CommandContext(ctx, binary, "rbac", "-f", "-")
	command.Stdin, command.Stderr = strings.NewReader(text), GinkgoWriter
	output, err := command.Output()
	Expect(err).NotTo(HaveOccurred())
	return string(output)
}

// grant applies printed roles until the spec ends, without some permissions, each written
// as "verb resource". It returns when the controller has exactly the rest.
func grant(roles string, less ...string) {
	GinkgoHelper()
	for _, document := range strings.Split(roles, "---\n")[1:] {
		var role rbacv1.ClusterRole
		if Expect(yaml.Unmarshal([]byte(document), &role)).To(Succeed()); role.Kind != "ClusterRole" || !strings.HasPrefix(role.Name, "segue:composition:") {
			other := applyIn("", document)
			DeferCleanup(func() { Expect(client.IgnoreNotFound(kube.Delete(ctx, other.empty()))).To(Succeed()) })
			continue
		}
		var all []rbacv1.PolicyRule
		for _, rule := range role.Rules {
			for _, resource := range rule.Resources {
				for _, verb := range rule.Verbs {
					all = append(all, rbacv1.PolicyRule{APIGroups: rule.APIGroups, Resources: []string{resource}, ResourceNames: rule.ResourceNames, Verbs: []string{verb}})
				}
			}
		}
		withheld := func(rule rbacv1.PolicyRule) bool { return slices.Contains(less, rule.Verbs[0]+" "+rule.Resources[0]) }
		if len(less) > 0 {
			role.Rules = slices.DeleteFunc(slices.Clone(all), withheld)
			text, err := json.Marshal(role)
			Expect(err).NotTo(HaveOccurred())
			document = string(text)
		}
		applyIn("", document)
		holds := func(rule rbacv1.PolicyRule) bool {
			return may(installedUser, "", rule.Verbs[0], rule.Resources[0]+"."+rule.APIGroups[0], append(rule.ResourceNames, "")[0])
		}
		DeferCleanup(func() {
			Expect(client.IgnoreNotFound(kube.Delete(ctx, &role))).To(Succeed())
			// No other role has the status of this one's facades.
			status := slices.IndexFunc(all, func(rule rbacv1.PolicyRule) bool { return strings.HasSuffix(rule.Resources[0], "/status") })
			Eventually(holds).WithArguments(all[status]).Should(BeFalse())
		})
		for _, rule := range all {
			Eventually(holds).WithArguments(rule).Should(Equal(!withheld(rule)), "%v", rule)
		}
	}
}

// denials lists the controller's requests since the mark that were answered with 403.
func (m mark) denials() (denied []string) {
	GinkgoHelper()
	for line := range strings.Lines(readFile(cluster.AuditLog())[m:]) {
		var event auditv1.Event
		if json.Unmarshal([]byte(line), &event) == nil && event.User.Username == installedUser && event.ResponseStatus.Code == 403 {
			denied = append(denied, fmt.Sprint(event.Verb, " ", event.RequestURI))
		}
	}
	return denied
}
