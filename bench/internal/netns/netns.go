//go:build linux

// Package netns gives a command networks of its own. It needs root and iproute2.
//
// The command works in mount and network namespaces that nothing else holds, so all
// that it makes goes away with it, however it ends, and no packet can leave them.
package netns

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"
	"syscall"
)

const (
	isolated = "RPCGEN_BENCH_ISOLATED"
	// Scratch gets a file system of its own, because ip keeps its namespaces there.
	Scratch = "/run"
)

// Isolate starts this program again as the first process of new namespaces, and calls
// run there. The kernel ends all the others with that process, and it with this one.
func Isolate(run func() error) error {
	if os.Getenv(isolated) == "" {
		return startAgain()
	}
	if os.Getpid() != 1 {
		return errors.New(isolated + " is set, but this process has no namespaces of its own")
	}
	if err := syscall.Mount("scratch", Scratch, "tmpfs", 0, ""); err != nil {
		return err
	}
	return run()
}

func startAgain() error {
	runtime.LockOSThread() // Pdeathsig follows the thread
	program, err := os.Executable()
	if err != nil {
		return err
	}
	cmd := exec.Command(program, os.Args[1:]...)
	cmd.Env, cmd.Stdout, cmd.Stderr = append(os.Environ(), isolated+"=1"), os.Stdout, os.Stderr
	cmd.SysProcAttr = &syscall.SysProcAttr{Cloneflags: syscall.CLONE_NEWNET | syscall.CLONE_NEWPID, Unshareflags: syscall.CLONE_NEWNS, Pdeathsig: syscall.SIGKILL}
	if err := cmd.Start(); err != nil {
		return fmt.Errorf("cannot make namespaces, which takes root: %w", err)
	}
	return cmd.Wait()
}

// Inside is the command that runs another in a named network namespace.
func Inside(name string) []string { return []string{"ip", "netns", "exec", name} }

// Feed runs a command with an input, and returns its output.
func Feed(input string, command ...string) (string, error) {
	cmd := exec.Command(command[0], command[1:]...)
	cmd.Stdin = strings.NewReader(input)
	out, err := cmd.CombinedOutput()
	if err != nil {
		return "", fmt.Errorf("%s: %w: %s", strings.Join(command, " "), err, out)
	}
	return string(out), nil
}

// IP runs lines of ip's commands.
func IP(lines string, options ...string) error {
	_, err := Feed(lines+"\n", append(append([]string{"ip"}, options...), "-batch", "-")...)
	return err
}
