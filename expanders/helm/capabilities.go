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

// capabilities is a template's .Capabilities. It replaces Helm's struct so that the cluster's
// APIs are requested only if a template reads them, directly or through tpl. Once they are
// requested, the facade is rendered again whenever any CRD changes.
type capabilities struct {
	// KubeVersion is a pointer, to keep its String method when it is passed to a function.
	KubeVersion *common.KubeVersion
	HelmVersion any
	// Whole is exported, or deepCopy would lose it.
	Whole func() (*common.Capabilities, error)
}

// discover returns the cluster's capabilities, or Helm's defaults if there is no cluster.
// After the render, failure returns any error from listing the APIs, which functions such as
// toYaml swallow.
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
			whole.APIVersions = apis
			if err != nil {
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

// APIVersions serves .Capabilities.APIVersions, which is a field in Helm.
func (c *capabilities) APIVersions() (common.VersionSet, error) {
	whole, err := c.Whole()
	return whole.APIVersions, err
}

// String prints the same as Helm's struct, because some charts search that text for Helm's
// version.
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
