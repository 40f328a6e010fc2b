// Package builtin lists the expanders that run inside Segue.
package builtin

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/segue-project/segue/api/v1alpha1"
	"github.com/segue-project/segue/composition/internal/compiler"
	"github.com/segue-project/segue/composition/internal/diag"
	"github.com/segue-project/segue/expanders/cel"
	"github.com/segue-project/segue/expanders/getter"
	"github.com/segue-project/segue/expanders/gotemplate"
	"github.com/segue-project/segue/expanders/helm"
	"github.com/segue-project/segue/expanders/jinja2"
)

var all = map[string]compiler.Expander{
	"cel":        {Expander: cel.New(), ConfigKind: v1alpha1.GroupVersion.WithKind("CELConfiguration")},
	"getter":     {Expander: getter.New(), ConfigKind: v1alpha1.GroupVersion.WithKind("GetterConfiguration")},
	"gotemplate": {Expander: gotemplate.New()},
	"helm":       {Expander: helm.New(), ConfigKind: v1alpha1.GroupVersion.WithKind("HelmConfiguration")},
	"jinja2":     {Expander: jinja2.New(), ConfigKind: v1alpha1.GroupVersion.WithKind("Jinja2Configuration")},
}

// versions all mean the same. The numbered ones are those of KCC Compositions.
var versions = []string{"latest", "v0.0.1", "v0.0.0"}

// Expander returns the built-in expander of a stage's type and version.
func Expander(name, version string) (compiler.Expander, error) {
	expander, ok := all[name]
	if !ok {
		return expander, diag.InField(compiler.TypeField, fmt.Errorf("there is no expander of type %q: use %s", name, strings.Join(slices.Sorted(maps.Keys(all)), ", ")))
	}
	if !slices.Contains(versions, version) {
		return expander, diag.InField(compiler.VersionField, fmt.Errorf("the expander %s has no version %q: use latest, or leave the version out", name, version))
	}
	return expander, nil
}
