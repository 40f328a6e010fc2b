package rbac

import (
	"bytes"
	"cmp"
	"fmt"
	"maps"
	"slices"

	yaml "go.yaml.in/yaml/v3"
	rbacv1 "k8s.io/api/rbac/v1"

	"github.com/segue-project/segue/api/v1alpha1"
)

const (
	// AggregateLabel puts a ClusterRole's rules among the controller's.
	AggregateLabel = "compositions.google.com/aggregate-to-controller"
	// Label is on every object that is printed.
	Label = "compositions.google.com/rbac"
	// controllerAccount is the ServiceAccount of the install.
	controllerAccount = "segue"
)

// document is a role or a binding. The API's own types would print their fields in
// the order of the alphabet, and each verb on a line of its own.
type document struct {
	APIVersion string      `yaml:"apiVersion"`
	Kind       string      `yaml:"kind"`
	Metadata   metadata    `yaml:"metadata"`
	Rules      []rule      `yaml:"rules,omitempty"`
	RoleRef    reference   `yaml:"roleRef,omitempty"`
	Subjects   []reference `yaml:"subjects,omitempty"`
}

type metadata struct {
	Name      string            `yaml:"name"`
	Namespace string            `yaml:"namespace,omitempty"`
	Labels    map[string]string `yaml:"labels,omitempty"`
}

type rule struct {
	APIGroups     []string `yaml:"apiGroups,flow"`
	Resources     []string `yaml:"resources,flow"`
	ResourceNames []string `yaml:"resourceNames,flow,omitempty"`
	Verbs         []string `yaml:"verbs,flow"`
}

type reference struct {
	APIGroup  string `yaml:"apiGroup,omitempty"`
	Kind      string `yaml:"kind"`
	Name      string `yaml:"name"`
	Namespace string `yaml:"namespace,omitempty"`
}

// YAML returns the roles, as documents that kubectl applies.
func (n *Needs) YAML() []byte {
	var text bytes.Buffer
	composition := n.analysis.Composition.Name
	// No Composition's name has a colon, so these are no other role's names.
	name := "segue:composition:" + composition
	write(&text, "What Segue needs for the Composition "+composition+".",
		role("ClusterRole", metadata{Name: name, Labels: map[string]string{AggregateLabel: "true"}}, n.controller.rules(nil)))

	for _, namespace := range n.namespaces() {
		rules := n.local[namespace].rules(n.controller)
		if len(rules) == 0 {
			continue
		}
		meta := metadata{Name: name, Namespace: namespace}
		write(&text, "What it needs only in this namespace.", role("Role", meta, rules))
		write(&text, "", document{
			Kind: "RoleBinding", Metadata: meta,
			RoleRef:  reference{APIGroup: rbacv1.GroupName, Kind: "Role", Name: name},
			Subjects: []reference{{Kind: rbacv1.ServiceAccountKind, Name: controllerAccount, Namespace: v1alpha1.SystemNamespace}},
		})
	}
	// Each kept kind has a role of its own, so that applying a later output takes no kind away.
	for _, kind := range slices.Sorted(maps.Keys(n.kept)) {
		lists := grants{}
		lists.add(n.kept[kind], "list")
		write(&text, "Leave this for as long as kept objects of the kind exist: with it, Segue spares their Namespace.",
			role("ClusterRole", metadata{Name: "segue:kept:" + kind, Labels: map[string]string{AggregateLabel: "true"}}, lists.rules(nil)))
	}
	if n.impersonates() {
		write(&text, "What the service account needs. It is bound to nobody.", role("ClusterRole", metadata{Name: n.accountRole()}, n.actor.rules(nil)))
	}
	return text.Bytes()
}

// Next says what is left to do once the roles are applied. It is empty if nothing is.
func (n *Needs) Next() string {
	account := n.analysis.Composition.Spec.ServiceAccount
	if account == nil {
		return ""
	}
	return fmt.Sprintf("The Composition %s acts as the service account %s. Bind that wherever it has children or reads:\n"+
		"  kubectl create rolebinding segue-%[1]s -n NAMESPACE --clusterrole %[3]s --serviceaccount %[4]s:%[2]s\n"+
		"Cluster-scoped objects need a clusterrolebinding.",
		n.analysis.Composition.Name, account.Name, n.accountRole(), cmp.Or(account.Namespace, "NAMESPACE"))
}

func (n *Needs) accountRole() string { return "segue:account:" + n.analysis.Composition.Name }

func role(kind string, meta metadata, rules []rbacv1.PolicyRule) document {
	d := document{Kind: kind, Metadata: meta}
	for _, r := range rules {
		d.Rules = append(d.Rules, rule{r.APIGroups, r.Resources, r.ResourceNames, r.Verbs})
	}
	return d
}

func write(text *bytes.Buffer, comment string, d document) {
	text.WriteString("---\n")
	if comment != "" {
		fmt.Fprintf(text, "# %s\n", comment)
	}
	labels := map[string]string{Label: "true"}
	maps.Copy(labels, d.Metadata.Labels)
	d.Metadata.Labels = labels
	d.APIVersion = rbacv1.SchemeGroupVersion.String()
	encoder := yaml.NewEncoder(text)
	encoder.SetIndent(2)
	encoder.CompactSeqIndent()
	// Strings always encode, and a buffer takes every write.
	_ = encoder.Encode(d)
	_ = encoder.Close()
}
