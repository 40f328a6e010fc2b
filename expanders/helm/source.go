package helm

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/expanders/helm/internal/bundle"
	"github.com/segue-project/segue/expanders/helm/internal/fetch"
)

// fetchChart returns the chart of the source, and its digest.
func (c *configuration) fetchChart(ctx context.Context, fetcher *fetch.Fetcher) (*chart.Chart, string, error) {
	spec := c.spec.Source
	if c.Pin != "" && spec.Digest != "" && c.Pin != spec.Digest {
		return nil, "", c.document.Errorf(field("source").Key("digest"), "the stage is pinned to %s", c.Pin)
	}
	var source fetch.Source
	var err error
	switch digest := cmp.Or(c.Pin, spec.Digest); {
	case spec.Repo == "" && spec.Chart == "":
		source, err = fetch.NewSource(spec.URL, spec.Version, digest)
	case spec.URL != "" || spec.Repo == "" || spec.Chart == "":
		err = errors.New("set either url, or repo and chart")
	default:
		source, err = fetch.NewRepositorySource(spec.Repo, spec.Chart, spec.Version, digest)
	}
	if err != nil {
		return nil, "", c.document.Errorf(field("source"), "%v", err)
	}
	if spec.SecretRef != nil && spec.SecretRef.Name == "" {
		return nil, "", c.document.Errorf(field("source").Key("secretRef"), "the name is required")
	}
	loaded, digest, err := c.load(ctx, fetcher, source)
	if err != nil {
		return nil, "", &expanders.Error{Message: fmt.Sprintf("fetching %s: %v", source, err), Temporary: true}
	}
	return loaded, digest, nil
}

func (c *configuration) load(ctx context.Context, fetcher *fetch.Fetcher, source fetch.Source) (*chart.Chart, string, error) {
	access, err := c.access(ctx, source)
	if err != nil {
		return nil, "", err
	}
	archive, err := fetcher.Fetch(ctx, source, access)
	if err != nil {
		return nil, "", err
	}
	files, err := bundle.Unpack(archive.Data)
	if err != nil {
		return nil, "", err
	}
	loaded, err := files.Load()
	if err != nil {
		return nil, "", err
	}
	// Where the version did not select the chart, it must match. Otherwise raising it would
	// silently change nothing.
	if spec := c.spec.Source; !source.InRegistry() && spec.Repo == "" || spec.Digest != "" {
		if source.Contradicts(loaded.Metadata.Version) {
			return nil, "", fmt.Errorf("the chart has the version %s, not %s: change the url, the version and the digest together", loaded.Metadata.Version, spec.Version)
		}
	}
	return loaded, archive.Digest, nil
}

func (c *configuration) access(ctx context.Context, source fetch.Source) (fetch.Access, error) {
	ref := c.spec.Source.SecretRef
	if ref == nil {
		return fetch.Access{}, nil
	}
	var own metav1.PartialObjectMetadata
	if len(c.Object) > 0 {
		if err := json.Unmarshal(c.Object, &own); err != nil {
			return fetch.Access{}, err
		}
	}
	namespace := cmp.Or(ref.Namespace, own.Namespace, v1alpha1.SystemNamespace)
	var access fetch.Access
	data, err := readSecret(ctx, c.Reader, namespace, ref.Name)
	if err == nil {
		access, err = fetch.NewAccess(source, data)
	}
	if err != nil {
		return fetch.Access{}, fmt.Errorf("the Secret %s/%s: %w", namespace, ref.Name, err)
	}
	return access, nil
}

func readSecret(ctx context.Context, reader expanders.Reader, namespace, name string) (map[string][]byte, error) {
	if reader == nil {
		return nil, errors.New("there is no cluster to read it from")
	}
	found, err := reader.Read(ctx, expanders.Query{Version: "v1", Kind: "Secret", Namespace: namespace, Name: name})
	if err != nil {
		return nil, err
	}
	if len(found) == 0 {
		return nil, errors.New("it does not exist: create it, or correct secretRef")
	}
	var secret corev1.Secret
	// The converter's error may quote a value.
	if runtime.DefaultUnstructuredConverter.FromUnstructured(found[0], &secret) != nil {
		return nil, errors.New("its data is not in base64")
	}
	// A Secret that comes from a file still has its stringData.
	data := map[string][]byte{}
	maps.Copy(data, secret.Data)
	for key, value := range secret.StringData {
		data[key] = []byte(value)
	}
	return data, nil
}
