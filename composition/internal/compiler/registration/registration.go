// Package registration finds the expander of a stage's type: the one that an
// ExpanderVersion registers, or else the built-in one. The controller and the
// commands share it, so that they choose alike. It calls no expander.
package registration

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/Masterminds/semver/v3"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/compiler/builtin"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/composition/internal/kube"
	"github.com/segue-project/segue/expanders/remote"
)

const (
	// prefix and a stage's type make the name of its ExpanderVersion.
	prefix = "composition-"
	// Latest is the version of a stage that names none.
	Latest = "latest"
)

// Kind is the kind of ExpanderVersions.
var Kind = kube.Kind{GroupVersionKind: v1alpha1.GroupVersion.WithKind("ExpanderVersion"), Resource: "expanderversions", Namespaced: true}

// Ref names the ExpanderVersion of a stage's type.
func Ref(stageType string) kube.Ref { return Kind.Ref(v1alpha1.SystemNamespace, prefix+stageType) }

// Objects reads the Secret that an ExpanderVersion names.
type Objects interface {
	// Object returns an object, or nil.
	Object(ctx context.Context, kind schema.GroupVersionKind, namespace, name string) (*kube.Object, error)
}

// Choose returns the expander of a stage's type and version. live is the object
// that Ref names, or nil.
func Choose(ctx context.Context, objects Objects, live *kube.Object, stageType, version string) (compiler.Expander, error) {
	ref := Ref(stageType)
	if live == nil {
		if _, err := builtin.Expander(stageType, Latest); err != nil {
			return compiler.Expander{}, fmt.Errorf("%w, or create the %s", err, ref)
		}
		return builtin.Expander(stageType, version)
	}
	registered, err := New(live)
	if err != nil {
		return compiler.Expander{}, fmt.Errorf("%s: %w", ref, err)
	}
	if registered.Shadowed() {
		return builtin.Expander(stageType, version)
	}
	expander, err := registered.Expander(ctx, objects, version)
	if err != nil {
		return expander, fmt.Errorf("%s: %w", ref, err)
	}
	return expander, nil
}

// Registration turns an ExpanderVersion into an expander.
type Registration struct {
	*v1alpha1.ExpanderVersion
}

// New decodes an ExpanderVersion.
func New(live *kube.Object) (Registration, error) {
	r := Registration{&v1alpha1.ExpanderVersion{}}
	return r, runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, r.ExpanderVersion)
}

// StageType returns the type of the stages that it serves.
func (r Registration) StageType() string { return strings.TrimPrefix(r.Name, prefix) }

// Shadowed says whether a built-in expander is used in place of this one. That makes Segue
// ignore the ExpanderVersions that KCC Compositions leaves behind.
func (r Registration) Shadowed() bool {
	_, err := builtin.Expander(r.StageType(), Latest)
	return err == nil && r.Spec.Endpoint == ""
}

// Addresses maps each version to where it is served.
func (r Registration) Addresses() (map[string]string, error) {
	spec := r.Spec
	switch {
	case r.Namespace != v1alpha1.SystemNamespace || !strings.HasPrefix(r.Name, prefix):
		return nil, fmt.Errorf("no stage can find it: name it %s<type>, in the namespace %s", prefix, v1alpha1.SystemNamespace)
	case spec.Type != v1alpha1.ExpanderTypeGRPC:
		return nil, errors.New("expanders of type job are not supported: serve this one over gRPC, and set spec.type to grpc")
	case spec.Endpoint == "" && len(spec.ValidVersions) == 0:
		return nil, errors.New("it has no address: set spec.endpoint, or list a version in spec.validVersions")
	}
	addresses := map[string]string{Latest: spec.Endpoint}
	// In rising order, so that the highest is the last to be called latest.
	for _, version := range slices.SortedStableFunc(slices.Values(spec.ValidVersions), compareVersions) {
		address := spec.Endpoint
		if address == "" {
			address = r.Name + "-" + strings.ReplaceAll(version, ".", "-") + ":8443"
		}
		addresses[version] = address
		addresses[Latest] = address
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

// Expander returns a client for one version.
func (r Registration) Expander(ctx context.Context, objects Objects, version string) (compiler.Expander, error) {
	var none compiler.Expander
	addresses, err := r.Addresses()
	if err != nil {
		return none, err
	}
	address, ok := addresses[version]
	if !ok {
		return none, diag.InField(compiler.VersionField, fmt.Errorf("it has no version %q: use %s", version, strings.Join(slices.Sorted(maps.Keys(addresses)), ", ")))
	}
	security, err := r.security(ctx, objects)
	if err != nil {
		return none, err
	}
	client, err := remote.New(address, security)
	if err != nil {
		return none, err
	}
	// The whole spec counts, so that an edit can announce a new image at an old address.
	expander := compiler.Expander{Expander: client, Remote: true, Identity: kube.Digest([]any{address, r.Spec, security})}
	config := r.Spec.Config
	if config != nil {
		expander.ConfigKind = schema.GroupVersionKind{Group: config.Group, Version: config.Version, Kind: config.Kind}
	}
	return expander, nil
}

// security reads the TLS settings, and follows their Secret.
func (r Registration) security(ctx context.Context, objects Objects) (*remote.TLS, error) {
	if r.Spec.TLS == nil {
		return nil, nil
	}
	security := &remote.TLS{ServerName: r.Spec.TLS.ServerName}
	if r.Spec.TLS.SecretName == "" {
		return security, nil
	}
	ref := kube.Ref{Kind: "Secret", Namespace: r.Namespace, Name: r.Spec.TLS.SecretName}
	live, err := objects.Object(ctx, corev1.SchemeGroupVersion.WithKind(ref.Kind), ref.Namespace, ref.Name)
	if err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	} else if live == nil {
		return nil, fmt.Errorf("%s does not exist: create it, or correct spec.tls.secretName", ref)
	}
	var secret corev1.Secret
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &secret); err != nil {
		return nil, fmt.Errorf("reading %s: %w", ref, err)
	}
	security.CA = secret.Data["ca.crt"]
	security.Certificate = secret.Data[corev1.TLSCertKey]
	security.Key = secret.Data[corev1.TLSPrivateKeyKey]
	if len(security.CA)+len(security.Certificate)+len(security.Key) == 0 {
		return nil, fmt.Errorf("%s has nothing for TLS: give it ca.crt, or tls.crt and tls.key, or all three", ref)
	}
	return security, nil
}
