package binaries

import (
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
)

// cache is a directory with one subdirectory for each source that was used.
type cache string

// fromCache returns the programs of the first source that is cached, or else
// of the first that can be installed.
func fromCache(ctx context.Context, progress io.Writer, sources ...source) (Paths, error) {
	dir, err := os.UserCacheDir()
	if err != nil {
		return nil, fmt.Errorf("finding a cache directory for the control plane: %w", err)
	}
	return cache(filepath.Join(dir, "segue", "sandbox")).get(ctx, progress, sources)
}

func (c cache) get(ctx context.Context, progress io.Writer, sources []source) (Paths, error) {
	if paths, ok := c.lookup(sources); ok {
		return paths, nil
	}
	lock, err := c.lock(ctx, progress)
	if err != nil {
		return nil, fmt.Errorf("locking the cache %s: %w", c, err)
	}
	defer func() { _ = lock.Unlock() }()
	if paths, ok := c.lookup(sources); ok {
		return paths, nil
	}

	var errs []error
	for i, s := range sources {
		if err := s.usable(); err != nil {
			errs = append(errs, err)
			continue
		}
		err := c.fill(ctx, progress, s)
		if err == nil {
			return pathsIn(c.path(s.directory)), nil
		}
		if ctx.Err() != nil {
			return nil, err
		}
		errs = append(errs, err)
		if i < len(sources)-1 {
			fmt.Fprintf(progress, "%v\nTrying another way.\n", err)
		}
	}
	return nil, fmt.Errorf("cannot get %s, %s and %s:\n%w", Etcd, APIServer, ControllerManager, errors.Join(errs...))
}

func (c cache) path(name string) string { return filepath.Join(string(c), name) }

func (c cache) lookup(sources []source) (Paths, bool) {
	for _, s := range sources {
		if paths := pathsIn(c.path(s.directory)); paths.check(programs...) == nil {
			return paths, true
		}
	}
	return nil, false
}

func (c cache) lock(ctx context.Context, progress io.Writer) (*flock.Flock, error) {
	if err := os.MkdirAll(string(c), 0o755); err != nil {
		return nil, err
	}
	lock := flock.New(c.path("lock"))
	if locked, err := lock.TryLock(); locked || err != nil {
		return lock, err
	}
	task := startTask(progress, "Waiting for another process to get the control plane")
	_, err := lock.TryLockContext(ctx, 200*time.Millisecond)
	task.finish(err)
	return lock, err
}

// fill installs a source. The caller holds the lock.
func (c cache) fill(ctx context.Context, progress io.Writer, s source) error {
	// The name is fixed so that the next fill clears what a killed one left.
	scratch := c.path("partial")
	if err := os.RemoveAll(scratch); err != nil {
		return err
	}
	defer func() { _ = os.RemoveAll(scratch) }()
	out := filepath.Join(scratch, "out")
	if err := os.MkdirAll(out, 0o755); err != nil {
		return err
	}
	if err := s.install(ctx, scratch, out, progress); err != nil {
		return err
	}
	// A cleaner may have removed only some of an earlier installation.
	if err := os.RemoveAll(c.path(s.directory)); err != nil {
		return err
	}
	return os.Rename(out, c.path(s.directory))
}
