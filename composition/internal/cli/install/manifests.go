// Package install puts Segue into a cluster and takes it out again.
//
// Its objects are those of the Helm chart, which is built in. An install changes nothing
// that another tool manages, and keeps the image, replicas, resources and permissions
// unless told otherwise. An uninstall deletes nothing while a facade or a Plan exists, and
// never deletes the namespace or the CRD of a facade kind.
package install

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"path"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/chart/common"
	"helm.sh/helm/v4/pkg/chart/common/util"
	"helm.sh/helm/v4/pkg/chart/loader/archive"
	"helm.sh/helm/v4/pkg/chart/v2/loader"
	"helm.sh/helm/v4/pkg/engine"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/yaml"

	"github.com/segue-project/segue/config"
)

// DefaultImage is the name that `make image` gives. No registry has it.
const DefaultImage = "segue:dev"

// The names that the chart gives.
const (
	deploymentName   = "segue"
	unrestrictedName = "segue-unrestricted"
	nameLabel        = "app.kubernetes.io/name"
	nameLabelValue   = "segue"
)

const crdKind = "CustomResourceDefinition"

// Options are the settings of an install. One that is unset stays as it is in the
// cluster, or has its default.
type Options struct {
	Image        string
	Unrestricted *bool
}

func (o Options) unrestricted() bool { return o.Unrestricted != nil && *o.Unrestricted }

// Manifests returns the objects of a first install, in the order to apply them.
func Manifests(options Options) ([]*unstructured.Unstructured, error) {
	return render(map[string]any{"image": cmp.Or(options.Image, DefaultImage), "unrestricted": options.unrestricted()})
}

// everyManifest returns every object that an install with any options may have created,
// except those of shards.
func everyManifest() ([]*unstructured.Unstructured, error) {
	return render(map[string]any{
		"unrestricted": true,
		"monitoring":   map[string]any{"serviceMonitor": true, "alerts": true, "dashboard": true},
	})
}

func render(values map[string]any) ([]*unstructured.Unstructured, error) {
	texts, err := renderChart(values)
	if err != nil {
		return nil, fmt.Errorf("rendering the built-in manifests: %w", err)
	}
	var objects []*unstructured.Unstructured
	for _, name := range slices.Sorted(maps.Keys(texts)) {
		if path.Ext(name) != ".yaml" {
			continue
		}
		some, err := decode(texts[name])
		if err != nil {
			return nil, fmt.Errorf("reading the built-in %s: %w", name, err)
		}
		objects = append(objects, some...)
	}
	slices.SortFunc(objects, func(a, b *unstructured.Unstructured) int {
		return cmp.Or(rank(a)-rank(b), strings.Compare(describe(a), describe(b)))
	})
	return objects, nil
}

func renderChart(values map[string]any) (map[string]string, error) {
	contents, err := config.Chart()
	if err != nil {
		return nil, err
	}
	var files []*archive.BufferedFile
	for name, data := range contents {
		files = append(files, &archive.BufferedFile{Name: name, Data: data})
	}
	chart, err := loader.LoadFiles(files)
	if err != nil {
		return nil, err
	}
	input, err := util.ToRenderValues(chart, values, common.ReleaseOptions{}, nil)
	if err != nil {
		return nil, err
	}
	return engine.Render(chart, input)
}

func decode(text string) ([]*unstructured.Unstructured, error) {
	var objects []*unstructured.Unstructured
	for decoder := yaml.NewYAMLToJSONDecoder(strings.NewReader(text)); ; {
		var object *unstructured.Unstructured
		if err := decoder.Decode(&object); errors.Is(err, io.EOF) {
			return objects, nil
		} else if err != nil {
			return nil, err
		}
		if object != nil {
			objects = append(objects, object)
		}
	}
}

// rank orders the manifests: objects that others depend on come first, and the Deployment
// last.
func rank(object *unstructured.Unstructured) int {
	if object.GetKind() == "Deployment" {
		return 1
	}
	return -1 - slices.Index([]string{"Role", "ClusterRole", "ServiceAccount", crdKind, "Namespace"}, object.GetKind())
}

func describe(object *unstructured.Unstructured) string {
	return object.GetKind() + " " + object.GetName()
}
