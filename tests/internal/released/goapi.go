package released

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"golang.org/x/exp/apidiff"
	"golang.org/x/tools/go/packages"
)

// ReadGoAPI loads the packages of a source tree that another module can import.
// The build flags should be those of other builds, so that Go's cache is shared.
func ReadGoAPI(ctx context.Context, root string, buildFlags ...string) (*apidiff.Module, error) {
	config := &packages.Config{Context: ctx, Dir: root, BuildFlags: buildFlags, Mode: packages.NeedName | packages.NeedFiles | packages.NeedModule}
	all, err := packages.Load(config, "./...")
	if err != nil {
		return nil, fmt.Errorf("listing the packages of %s: %w", root, err)
	}
	module := &apidiff.Module{}
	var importable []string
	for _, pkg := range all {
		internal := slices.Contains(strings.Split(pkg.PkgPath, "/"), "internal")
		if !internal && pkg.Name != "main" && len(pkg.GoFiles) > 0 {
			module.Path = pkg.Module.Path
			importable = append(importable, pkg.PkgPath)
		}
	}
	if len(importable) == 0 {
		return nil, fmt.Errorf("%s has no package to import", root)
	}

	config.Mode = packages.NeedName | packages.NeedTypes
	loaded, err := packages.Load(config, importable...)
	if err != nil {
		return nil, fmt.Errorf("loading the packages of %s: %w", root, err)
	}
	for _, pkg := range loaded {
		if len(pkg.Errors) > 0 {
			return nil, fmt.Errorf("loading %s from %s: %w", pkg.PkgPath, root, pkg.Errors[0])
		}
		module.Packages = append(module.Packages, pkg.Types)
	}
	return module, nil
}

// BrokenGoAPI describes each change that could break a program that imports the release.
func BrokenGoAPI(released, current *apidiff.Module) []string {
	var broken []string
	for _, change := range apidiff.ModuleChanges(released, current).Changes {
		if !change.Compatible {
			broken = append(broken, change.Message)
		}
	}
	slices.Sort(broken)
	return broken
}
