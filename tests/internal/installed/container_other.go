//go:build !linux

package main

import (
	"errors"
	"os/exec"
)

var errNotLinux = errors.New("the image runs only on Linux")

func contain(command *exec.Cmd, _ string, _ account) { command.Err = errNotLinux }

func enter(string, []string) error { return errNotLinux }
