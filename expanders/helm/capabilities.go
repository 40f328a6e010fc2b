package helm

import (
	"context"
	"encoding/json"
	"fmt"
	"sync"

	"helm.sh/helm/v4/pkg/chart/common"

	"github.com/segue-project/segue/expanders"
	"github.com/segue-project/segue/internal/cause"
)

// capabilities is a template's .Capabilities. It stands in for Helm's struct, to ask
// the cluster for its APIs only when a template reads them, be it through tpl:
// asking has the facade rendered again whenever any CRD changes.
type capabilities struct {
	// KubeVersion is a pointer, to keep its String method when it is passed to a function.
	KubeVersion *common.KubeVersion
	HelmVersion any
	// Whole is exported, or deepCopy would lose it.
	Whole func() (*common.Capabilities, error)
}

// discover returns the cluster's capabilities, or Helm's defaults if there is no
// cluster. failure says afterwards whether the APIs were read in vain, which
// functions such as toYaml do not let on.
func discover(ctx context.Context, cluster expanders.Cluster) (_ *capabilities, failure func() error, err error) {
	whole := common.DefaultCapabilities.Copy()
	var failed error
	load := func() (*common.Capabilities, error) { return whole, nil }
	if cluster != nil {
		version, err := cluster.Version(ctx)
		if err != nil {
			return nil, nil, unanswered("version", err)
		}
		parsed, err := common.ParseKubeVersion(version)
		if err != nil {
			return nil, nil, unanswered("version", err)
		}
		whole.KubeVersion = *parsed
		load = sync.OnceValues(func() (*common.Capabilities, error) {
			apis, err := cluster.APIs(ctx)
			if whole.APIVersions = apis; err != nil {
				failed = unanswered("APIs", err)
			}
			return whole, failed
		})
	}
	return &capabilities{KubeVersion: &whole.KubeVersion, HelmVersion: whole.HelmVersion, Whole: load}, func() error { return failed }, nil
}

func unanswered(question string, err error) error {
	return &cause.Error{Public: expanders.Error{Message: fmt.Sprintf("asking the cluster for its %s: %v", question, err), Temporary: true}, Err: err}
}

// APIVersions is what templates know as a field.
func (c *capabilities) APIVersions() (common.VersionSet, error) {
	whole, err := c.Whole()
	return whole.APIVersions, err
}

// String prints what Helm's struct would, which charts search to tell Helm's version.
func (c *capabilities) String() string {
	whole, _ := c.Whole()
	return fmt.Sprint(whole)
}

// MarshalJSON serves toJson and toYaml.
func (c *capabilities) MarshalJSON() ([]byte, error) {
	whole, _ := c.Whole()
	return json.Marshal(whole)
}

// MarshalYAML serves toYamlPretty.
func (c *capabilities) MarshalYAML() (any, error) { return c.Whole() }
