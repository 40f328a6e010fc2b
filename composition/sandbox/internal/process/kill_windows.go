package process

import "os"

// killGroup ends only the leader: Windows cannot kill by process group.
func killGroup(leader *os.Process) {
	// This fails only if the process has just ended by itself.
	_ = leader.Kill()
}
