package main

import (
	"fmt"
	"os"
	"runtime"
	"slices"
	"strings"
	"time"

	"github.com/prometheus/procfs"
)

// serverNames are the programs of the control plane.
var serverNames = []string{"kube-apiserver", "etcd", "kube-controller-manager"}

// process is a process ID.
type process int

// cpu returns the time used so far, by user and system, in steps of 10 ms.
func (p process) cpu() (time.Duration, error) {
	proc, err := procfs.NewProc(int(p))
	if err != nil {
		return 0, err
	}
	stat, err := proc.Stat()
	return time.Duration(stat.CPUTime() * float64(time.Second)).Round(time.Millisecond), err
}

func (p process) peakBytes() (uint64, error) {
	proc, err := procfs.NewProc(int(p))
	if err != nil {
		return 0, err
	}
	status, err := proc.NewStatus()
	return status.VmHWM, err
}

// findServers finds the control plane among our children. One sandbox runs at a time.
func findServers() (map[string]process, error) {
	procs, err := procfs.AllProcs()
	if err != nil {
		return nil, err
	}
	servers := map[string]process{}
	for _, proc := range procs {
		stat, err := proc.Stat()
		if err != nil || stat.PPID != os.Getpid() {
			continue
		}
		// The kernel keeps the first 15 bytes of a name.
		if i := slices.IndexFunc(serverNames, func(name string) bool { return strings.HasPrefix(name, stat.Comm) }); i >= 0 {
			servers[serverNames[i]] = process(proc.PID)
		}
	}
	if len(servers) < len(serverNames) {
		return nil, fmt.Errorf("/proc shows only %v of the sandbox's programs %v", servers, serverNames)
	}
	return servers, nil
}

// machine describes the hardware, and how busy it is before the first run.
func machine() string {
	text := fmt.Sprintf("%d cores", runtime.NumCPU())
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return text
	}
	if cpus, err := fs.CPUInfo(); err == nil && len(cpus) > 0 && cpus[0].ModelName != "" {
		text += " of " + cpus[0].ModelName
	}
	if memory, err := fs.Meminfo(); err == nil && memory.MemTotalBytes != nil {
		text += fmt.Sprintf(", %.0f GiB", float64(*memory.MemTotalBytes)/(1<<30))
	}
	if load, err := fs.LoadAvg(); err == nil {
		text += fmt.Sprintf(", load %.1f", load.Load1)
	}
	return text
}
