package sandbox

import (
	"errors"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	directoryPattern = "segue-sandbox-*"
	lockFile         = "sandbox.lock"
	// ownedFile is created once the lock is held. A directory that has it,
	// and whose lock is free, was left by a process that was killed.
	ownedFile = "sandbox.owned"
)

// directory holds one sandbox's keys, data and logs, for its user alone.
type directory struct {
	root string
	lock *flock.Flock
}

// newDirectory creates a directory in parent. It never reuses one.
func newDirectory(parent string) (*directory, error) {
	removeAbandoned(parent)
	root, err := os.MkdirTemp(parent, directoryPattern)
	if err != nil {
		return nil, err
	}
	d := &directory{root: root, lock: flock.New(filepath.Join(root, lockFile))}
	if err = d.lock.Lock(); err == nil {
		err = d.write(ownedFile, nil)
	}
	if err != nil {
		return nil, errors.Join(err, d.remove())
	}
	return d, nil
}

// removeAbandoned frees the disk space of sandboxes that never got to Stop.
// What it cannot remove, such as another user's, is no concern of this one.
func removeAbandoned(parent string) {
	markers, _ := filepath.Glob(filepath.Join(parent, directoryPattern, ownedFile))
	for _, marker := range markers {
		root := filepath.Dir(marker)
		d := &directory{root: root, lock: flock.New(filepath.Join(root, lockFile), flock.SetFlag(os.O_RDWR))}
		if free, _ := d.lock.TryLock(); free {
			_ = d.remove()
		}
	}
}

func (d *directory) path(name string) string { return filepath.Join(d.root, name) }

func (d *directory) write(name string, content []byte) error {
	return os.WriteFile(d.path(name), content, 0o600)
}

func (d *directory) remove() error {
	// Windows cannot remove a file that is open.
	return errors.Join(d.lock.Unlock(), os.RemoveAll(d.root))
}
