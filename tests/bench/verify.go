package main

import (
	"context"
	"fmt"
	"maps"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// children holds what matters of each object in a namespace, by "Kind/name".
type children map[string]child

type child struct {
	// values are those that the templates set.
	values string
	// given is what the server chose for a later stage: a UID or an address.
	given string
}

// verify checks that the namespaces hold the fleet's children at the release and
// nothing else, whatever any status says. An empty release means no children.
func (s *session) verify(ctx context.Context, release string) error {
	for rest := s.fleet; len(rest) > 0; {
		namespace := rest[0].namespace
		found, err := s.listChildren(ctx, namespace)
		if err != nil {
			return fmt.Errorf("listing the children in %s: %w", namespace, err)
		}
		wanted := map[string]string{}
		for ; len(rest) > 0 && rest[0].namespace == namespace; rest = rest[1:] {
			if release != "" && s.chart {
				maps.Copy(wanted, wantedOfChart(rest[0].name, release))
			} else if release != "" {
				maps.Copy(wanted, found.wanted(rest[0].name, release, s.objects))
			}
		}
		if err := found.compare(wanted); err != nil {
			return fmt.Errorf("in the namespace %s, %w", namespace, err)
		}
	}
	if release != "" || s.engine != segue {
		return nil
	}
	plans, err := s.dynamic.Resource(planResource).List(ctx, metav1.ListOptions{Limit: 1})
	if err == nil && len(plans.Items) > 0 {
		return fmt.Errorf("the Plan %s is left", plans.Items[0].GetName())
	}
	return err
}

// wanted returns the values that one facade's children should have.
func (c children) wanted(name, release string, objects int) map[string]string {
	if objects > 0 {
		wanted := map[string]string{"ConfigMap/" + name + endpointSuffix: "release=" + release}
		for i := 1; i < objects; i++ {
			wanted["ConfigMap/"+name+"-"+strconv.Itoa(i)] = "release=" + release
		}
		return wanted
	}
	uid := c["ConfigMap/"+name+settingsSuffix].given
	return map[string]string{
		"ConfigMap/" + name + settingsSuffix: "image=" + image,
		"ServiceAccount/" + name:             "",
		"Secret/" + name:                     "token=" + tokenPrefix + name,
		"Deployment/" + name:                 "settings=" + uid + " image=" + image,
		"Service/" + name:                    "settings=" + uid + " app=" + name,
		"ConfigMap/" + name + endpointSuffix: "address=" + c["Service/"+name].given + " release=" + release,
	}
}

// wantedOfChart is wanted for a facade of the chart.
func wantedOfChart(name, release string) map[string]string {
	wanted := map[string]string{"ConfigMap/" + name + endpointSuffix: "release=" + release}
	for _, component := range []string{"api", "web", "worker", "cache", "search", "mail"} {
		full := name + "-" + component
		wanted["ConfigMap/"+full] = "level=info"
		wanted["ServiceAccount/"+full] = ""
		wanted["Secret/"+full] = "token=" + tokenPrefix + full
		wanted["Deployment/"+full] = "settings=" + full + " image=" + image
		wanted["Service/"+full] = "settings=" + full + " app=" + full
	}
	return wanted
}

func (c children) compare(wanted map[string]string) error {
	for _, key := range slices.Sorted(maps.Keys(c)) {
		if _, ok := wanted[key]; !ok {
			return fmt.Errorf("%s exists and should not", key)
		}
	}
	for _, key := range slices.Sorted(maps.Keys(wanted)) {
		if found, ok := c[key]; !ok {
			return fmt.Errorf("%s is missing", key)
		} else if found.values != wanted[key] {
			return fmt.Errorf("%s has %q and should have %q", key, found.values, wanted[key])
		}
	}
	return nil
}

func (s *session) listChildren(ctx context.Context, namespace string) (children, error) {
	core, all := s.kube.CoreV1(), metav1.ListOptions{}
	found := children{}
	add := func(list runtime.Object, err error) error {
		if err != nil {
			return err
		}
		return meta.EachListItem(list, found.add)
	}
	for _, err := range []error{
		add(core.ConfigMaps(namespace).List(ctx, all)),
		add(core.ServiceAccounts(namespace).List(ctx, all)),
		add(core.Secrets(namespace).List(ctx, all)),
		add(s.kube.AppsV1().Deployments(namespace).List(ctx, all)),
		add(core.Services(namespace).List(ctx, all)),
	} {
		if err != nil {
			return nil, err
		}
	}
	// Every namespace has these.
	delete(found, "ConfigMap/kube-root-ca.crt")
	delete(found, "ServiceAccount/default")
	return found, nil
}

func (c children) add(object runtime.Object) error {
	switch o := object.(type) {
	case *corev1.ConfigMap:
		c["ConfigMap/"+o.Name] = child{values: pairs(o.Data), given: string(o.UID)}
	case *corev1.ServiceAccount:
		c["ServiceAccount/"+o.Name] = child{}
	case *corev1.Secret:
		c["Secret/"+o.Name] = child{values: pairs(o.Data)}
	case *appsv1.Deployment:
		c["Deployment/"+o.Name] = child{values: "settings=" + o.Annotations[settingsAnnotation] + " image=" + o.Spec.Template.Spec.Containers[0].Image}
	case *corev1.Service:
		if _, err := netip.ParseAddr(o.Spec.ClusterIP); err != nil {
			return fmt.Errorf("the Service %s has no address: %w", o.Name, err)
		}
		c["Service/"+o.Name] = child{values: "settings=" + o.Annotations[settingsAnnotation] + " " + pairs(o.Spec.Selector), given: o.Spec.ClusterIP}
	}
	return nil
}

func pairs[V string | []byte](data map[string]V) string {
	var list []string
	for _, key := range slices.Sorted(maps.Keys(data)) {
		list = append(list, key+"="+string(data[key]))
	}
	return strings.Join(list, " ")
}
