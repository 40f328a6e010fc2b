// Package binaries finds, fetches or builds the programs of the control plane.
//
// A directory in the cache is complete or absent: it is filled under another
// name, by the holder of the cache's lock, and then renamed.
package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"runtime"
)

// The names of the programs.
const (
	Etcd              = "etcd"
	APIServer         = "kube-apiserver"
	ControllerManager = "kube-controller-manager"
)

const (
	assetsVariable = "KUBEBUILDER_ASSETS"
	sourceVariable = "SEGUE_SANDBOX_SOURCE"
)

var programs = []string{Etcd, APIServer, ControllerManager}

// Paths holds the absolute path of each program, by name.
type Paths map[string]string

// source is one way to get the programs.
type source struct {
	// directory names the source's place in the cache.
	directory string
	// usable says why this machine cannot use the source, if it cannot.
	usable func() error
	// install puts the programs in out. It may litter scratch.
	install func(ctx context.Context, scratch, out string, progress io.Writer) error
}

// Find returns the programs from KUBEBUILDER_ASSETS or the cache, which it
// fills if it must, telling progress about it.
func Find(ctx context.Context, progress io.Writer) (Paths, error) {
	switch forced := os.Getenv(sourceVariable); forced {
	case "":
	case "conda":
		return fromCache(ctx, progress, condaSource)
	case "build":
		return fromCache(ctx, progress, buildSource)
	default:
		return nil, fmt.Errorf("%s is %q: set it to conda or build, or unset it", sourceVariable, forced)
	}
	if assets := os.Getenv(assetsVariable); assets != "" {
		return fromAssets(ctx, progress, assets)
	}
	return fromCache(ctx, progress, condaSource, buildSource)
}

func fromAssets(ctx context.Context, progress io.Writer, dir string) (Paths, error) {
	dir, err := filepath.Abs(dir)
	if err != nil {
		return nil, fmt.Errorf("resolving %s: %w", assetsVariable, err)
	}
	paths := pathsIn(dir)
	if err := paths.check(Etcd, APIServer); err != nil {
		return nil, fmt.Errorf("%s must name a directory with %s and %s, or be unset: %w", assetsVariable, Etcd, APIServer, err)
	}
	// The archives that setup-envtest unpacks have no controller manager.
	if paths.check(ControllerManager) != nil {
		cached, err := fromCache(ctx, progress, condaSource, buildSource)
		if err != nil {
			return nil, fmt.Errorf("%s has no %s: %w", assetsVariable, ControllerManager, err)
		}
		paths[ControllerManager] = cached[ControllerManager]
	}
	return paths, nil
}

func pathsIn(dir string) Paths {
	paths := Paths{}
	for _, name := range programs {
		paths[name] = filepath.Join(dir, executable(name))
	}
	return paths
}

func (p Paths) check(names ...string) error {
	var errs []error
	for _, name := range names {
		_, err := os.Stat(p[name])
		errs = append(errs, err)
	}
	return errors.Join(errs...)
}

func executable(name string) string {
	if runtime.GOOS == "windows" {
		return name + ".exe"
	}
	return name
}
