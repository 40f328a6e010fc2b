package main

import (
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
	"syscall"

	"golang.org/x/sys/unix"
)

// contain changes a command so that it runs as the image's user, with root as its read-only
// root directory. It needs no privilege, but the kernel must allow user namespaces. The network
// stays the machine's, so that the process reaches the sandbox on loopback.
//
// Go can mount nothing between fork and exec, so this program runs first, and calls enter.
func contain(command *exec.Cmd, root string, user account) {
	command.Args = append([]string{os.Args[0], enterCommand, root}, command.Args...)
	command.Path = "/proc/self/exe"
	command.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  unix.CLONE_NEWUSER | unix.CLONE_NEWNS,
		UidMappings: []syscall.SysProcIDMap{{ContainerID: user.uid, HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{ContainerID: user.gid, HostID: os.Getgid(), Size: 1}},
		AmbientCaps: []uintptr{unix.CAP_SYS_ADMIN, unix.CAP_SYS_CHROOT},
	}
}

// enter makes root the read-only root directory, gives up all capabilities, and becomes the program.
func enter(root string, program []string) error {
	runtime.LockOSThread() // capabilities belong to a thread
	var mounted unix.Statfs_t
	if err := unix.Statfs(root, &mounted); err != nil {
		return err
	}
	// A user namespace may not clear these flags of a mount.
	locked := uintptr(mounted.Flags) & (unix.MS_NOSUID | unix.MS_NODEV | unix.MS_NOEXEC)
	for _, step := range []struct {
		doing string
		do    func() error
	}{
		{"making the mounts private", func() error { return unix.Mount("", "/", "", unix.MS_REC|unix.MS_PRIVATE, "") }},
		{"mounting the root", func() error { return unix.Mount(root, root, "", unix.MS_BIND, "") }},
		{"mounting /proc", func() error {
			return unix.Mount("/proc", filepath.Join(root, "proc"), "", unix.MS_BIND|unix.MS_REC, "")
		}},
		{"making the root read-only", func() error { return unix.Mount("", root, "", unix.MS_BIND|unix.MS_REMOUNT|unix.MS_RDONLY|locked, "") }},
		{"changing the root", func() error { return unix.Chroot(root) }},
		{"entering the root", func() error { return unix.Chdir("/") }},
		{"dropping the capabilities", func() error { return unix.Prctl(unix.PR_CAP_AMBIENT, unix.PR_CAP_AMBIENT_CLEAR_ALL, 0, 0, 0) }},
		{"forbidding new privileges", func() error { return unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) }},
	} {
		if err := step.do(); err != nil {
			return fmt.Errorf("%s: %w", step.doing, err)
		}
	}
	return unix.Exec(program[0], program, os.Environ())
}
