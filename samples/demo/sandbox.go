package main

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// sandbox is a running `segue sandbox`.
type sandbox struct {
	kubeconfig string
	command    *exec.Cmd
	interrupt  context.CancelFunc
}

func startSandbox(ctx context.Context, segue, file string) (*sandbox, error) {
	ctx, interrupt := context.WithCancel(ctx)
	s := &sandbox{command: exec.CommandContext(ctx, segue, "sandbox", "-f", file), interrupt: interrupt}
	s.command.Cancel = func() error { return s.command.Process.Signal(os.Interrupt) }
	s.command.Stderr = &withoutInvitation{}
	stdout, err := s.command.StdoutPipe()
	if err == nil {
		err = s.command.Start()
	}
	if err != nil {
		interrupt()
		return nil, fmt.Errorf("starting %s: %w", segue, err)
	}
	line, err := bufio.NewReader(stdout).ReadString('\n')
	if err != nil {
		return nil, errors.Join(errors.New("the sandbox ended before it was ready"), s.stop())
	}
	s.kubeconfig = strings.Trim(strings.TrimPrefix(line, "export KUBECONFIG="), "'\n")
	return s, nil
}

// withoutInvitation passes the sandbox's messages on, but for the one that asks the
// reader to use it and stop it: here the demo does both.
type withoutInvitation struct{ line []byte }

func (w *withoutInvitation) Write(text []byte) (int, error) {
	const invitation = "Press Ctrl-C"
	for _, b := range text {
		w.line = append(w.line, b)
		if b == '\n' && bytes.HasPrefix(w.line, []byte(invitation)) {
			w.line = nil
		} else if b == '\n' {
			_, _ = os.Stderr.Write(w.line) // there is nowhere to report it
			w.line = nil
		}
	}
	return len(text), nil
}

// stop does what Ctrl-C would, and waits.
func (s *sandbox) stop() error {
	s.interrupt()
	if err := s.command.Wait(); !errors.Is(err, context.Canceled) {
		return err
	}
	return nil
}
