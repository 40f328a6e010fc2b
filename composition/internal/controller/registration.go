package controller

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/builtin"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/composition/internal/pipeline"
	"github.com/segue-project/segue/expanders/remote"
)

const (
	// registrationPrefix and a stage's type make the name of its ExpanderVersion.
	registrationPrefix = "composition-"
	latest             = "latest"
)

// registration turns an ExpanderVersion into an expander.
type registration struct {
	*v1alpha1.ExpanderVersion
}

func newRegistration(live *kube.Object) (registration, error) {
	decoded, err := decode[*v1alpha1.ExpanderVersion](live.Object)
	return registration{decoded}, err
}

func (r registration) stageType() string { return strings.TrimPrefix(r.Name, registrationPrefix) }

// shadowed says that a built-in expander wins, as it must over what KCC
// Compositions leaves behind.
func (r registration) shadowed() bool {
	_, err := builtin.Expander(r.stageType(), latest)
	return err == nil && r.Spec.Endpoint == ""
}

// addresses maps each version to where it is served.
func (r registration) addresses() (map[string]string, error) {
	spec := r.Spec
	switch {
	case r.Namespace != v1alpha1.SystemNamespace || !strings.HasPrefix(r.Name, registrationPrefix):
		return nil, fmt.Errorf("no stage can find it: name it %s<type>, in the namespace %s", registrationPrefix, v1alpha1.SystemNamespace)
	case spec.Type != v1alpha1.ExpanderTypeGRPC:
		return nil, errors.New("expanders of type job are not supported: serve this one over gRPC, and set spec.type to grpc")
	case spec.Endpoint == "" && len(spec.ValidVersions) == 0:
		return nil, errors.New("it has no address: set spec.endpoint, or list a version in spec.validVersions")
	}
	addresses := map[string]string{latest: spec.Endpoint}
	// In rising order, so that the highest is the last to be called latest.
	for _, version := range slices.SortedStableFunc(slices.Values(spec.ValidVersions), compareVersions) {
		address := spec.Endpoint
		if address == "" {
			address = r.Name + "-" + strings.ReplaceAll(version, ".", "-") + ":8443"
		}
		addresses[version], addresses[latest] = address, address
	}
	return addresses, nil
}

// compareVersions puts what is not a semantic version below all that are.
func compareVersions(a, b string) int {
	x, errX := semver.NewVersion(a)
	y, errY := semver.NewVersion(b)
	switch {
	case errX == nil && errY == nil:
		return x.Compare(y)
	case errX == nil:
		return 1
	case errY == nil:
		return -1
	default:
		return strings.Compare(a, b)
	}
}

func (r registration) expander(ctx context.Context, l library, version string) (pipeline.Expander, error) {
	var none pipeline.Expander
	addresses, err := r.addresses()
	if err != nil {
		return none, err
	}
	address, ok := addresses[version]
	if !ok {
		return none, fmt.Errorf("it has no version %q: use %s", version, strings.Join(slices.Sorted(maps.Keys(addresses)), ", "))
	}
	security, err := r.security(ctx, l)
	if err != nil {
		return none, err
	}
	client, err := remote.New(address, security)
	if err != nil {
		return none, err
	}
	// The whole spec counts, so that an edit can announce a new image at an old address.
	expander := pipeline.Expander{Expander: checkedExpander{client}, Remote: true, Identity: kube.Digest([]any{address, r.Spec, security})}
	if config := r.Spec.Config; config != nil {
		expander.ConfigKind = schema.GroupVersionKind{Group: config.Group, Version: config.Version, Kind: config.Kind}
	}
	return expander, nil
}

// security reads the TLS settings, and follows their Secret.
func (r registration) security(ctx context.Context, l library) (*remote.TLS, error) {
	if r.Spec.TLS == nil {
		return nil, nil
	}
	security := &remote.TLS{ServerName: r.Spec.TLS.ServerName}
	if r.Spec.TLS.SecretName == "" {
		return security, nil
	}
	ref := kube.Ref{Kind: "Secret", Namespace: r.Namespace, Name: r.Spec.TLS.SecretName}
	live, err := l.Object(ctx, corev1.SchemeGroupVersion.WithKind(ref.Kind), ref.Namespace, ref.Name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	} else if live == nil {
		return nil, fmt.Errorf("%s does not exist: create it, or correct spec.tls.secretName", ref)
	}
	secret, err := decode[*corev1.Secret](live.Object)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	security.CA, security.Certificate, security.Key = secret.Data["ca.crt"], secret.Data[corev1.TLSCertKey], secret.Data[corev1.TLSPrivateKeyKey]
	if len(security.CA)+len(security.Certificate)+len(security.Key) == 0 {
		return nil, fmt.Errorf("%s has nothing for TLS: give it ca.crt, or tls.crt and tls.key, or all three", ref)
	}
	return security, nil
}
