// Package process runs child processes that do not outlive their parent.
//
// Each child has its own process group, so a Ctrl-C at the terminal reaches
// only the parent, which decides the order in which things end. On Linux the
// kernel also kills the child when the parent dies, however it dies.
package process

import (
	"context"
	"os/exec"
	"runtime"
	"strings"
)

// Process is a child that has been started.
type Process struct {
	cmd  *exec.Cmd
	done chan struct{}
	err  error
}

// Start starts cmd, and takes over waiting for it.
func Start(cmd *exec.Cmd) (*Process, error) {
	cmd.SysProcAttr = attributes()
	p := &Process{cmd: cmd, done: make(chan struct{})}
	started := make(chan error)
	go func() {
		// Linux sends the parent-death signal when the thread that forked
		// ends, and Go ends a thread whenever a goroutine exits while locked
		// to it. Holding the thread keeps such goroutines off it.
		runtime.LockOSThread()
		defer runtime.UnlockOSThread()
		err := cmd.Start()
		started <- err
		if err == nil {
			p.err = cmd.Wait()
			close(p.done)
		}
	}()
	if err := <-started; err != nil {
		return nil, err
	}
	return p, nil
}

// Run runs cmd to its end, or kills it and its descendants when ctx ends.
func Run(ctx context.Context, cmd *exec.Cmd) error {
	p, err := Start(cmd)
	if err != nil {
		return err
	}
	select {
	case <-p.done:
		return p.err
	case <-ctx.Done():
		p.Kill()
		return context.Cause(ctx)
	}
}

// Exited reports whether the process has ended and, if so, how.
func (p *Process) Exited() (how string, exited bool) {
	select {
	case <-p.done:
		return p.cmd.ProcessState.String(), true
	default:
		return "", false
	}
}

// Kill ends the process and its descendants, and waits until it is gone.
func (p *Process) Kill() {
	if _, exited := p.Exited(); !exited {
		killGroup(p.cmd.Process)
		<-p.done
	}
}

// Tail returns the last lines of a process's output, indented for an error
// message.
func Tail(output string) string {
	const maxLines = 15
	output = strings.TrimSpace(output)
	if output == "" {
		return "    (no output)"
	}
	lines := strings.Split(output, "\n")
	return "    " + strings.Join(lines[max(0, len(lines)-maxLines):], "\n    ")
}
