//go:build unix

package process

import (
	"os"
	"syscall"
)

func killGroup(leader *os.Process) {
	// This fails only if the group has just ended by itself.
	_ = syscall.Kill(-leader.Pid, syscall.SIGKILL)
}
