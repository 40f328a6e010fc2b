package sandbox

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/segue-project/segue/composition/sandbox/internal/egress"
)

// shortTempDir holds the sockets if the user's temporary directory has too long a path.
const shortTempDir = "/tmp"

// startEgressProxy starts the proxy for the API server's outgoing connections,
// and writes the configuration that sends them there.
func (s *Sandbox) startEgressProxy(ctx context.Context) (err error) {
	dir := s.dir
	if !egress.FitsIn(dir.root) {
		tooLong := fmt.Errorf("the path %s is too long for a Unix socket: set TMPDIR (TMP on Windows) to a shorter one", dir.root)
		if runtime.GOOS == "windows" {
			return tooLong
		}
		s.socketDir, err = newDirectory(shortTempDir)
		if err != nil {
			return errors.Join(tooLong, err)
		}
		dir = s.socketDir
	}
	s.egress, err = egress.Start(ctx, dir.root)
	if err != nil {
		return err
	}
	return s.dir.write(egressFile, s.egress.Configuration())
}

// stopEgressProxy also cleans up after a start that failed halfway.
func (s *Sandbox) stopEgressProxy() error {
	if s.egress != nil {
		s.egress.Stop()
	}
	if s.socketDir == nil {
		return nil
	}
	return s.socketDir.remove()
}
