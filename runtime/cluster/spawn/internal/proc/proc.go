// Package proc starts a process so that it and its descendants can be stopped
// together, and end with this process however that ends.
package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
)

// pipesVariable tells a child the numbers of its two private pipes. Programs of
// other releases read it, so its form never changes.
const pipesVariable = "RPCD_PIPES"

// A Tree is a running process and its descendants. Its files are this side's
// ends of four pipes.
type Tree struct {
	Stdout, Stderr *os.File
	// To and From lead to what [Inherited] returns in the child.
	To, From *os.File

	cmd *exec.Cmd
	group
}

// Start starts cmd with no standard input. The caller must call [Tree.Close].
func Start(cmd *exec.Cmd) (*Tree, error) {
	t := &Tree{cmd: cmd}
	var stdout, stderr, in, out *os.File
	var failed [4]error
	t.Stdout, stdout, failed[0] = os.Pipe()
	t.Stderr, stderr, failed[1] = os.Pipe()
	in, t.To, failed[2] = os.Pipe()
	t.From, out, failed[3] = os.Pipe()
	defer closeAll(stdout, stderr, in, out)

	err := errors.Join(failed[:]...)
	if err == nil {
		cmd.Stdout, cmd.Stderr = stdout, stderr
		err = t.start(cmd, in, out)
	}
	if err != nil {
		closeAll(t.Stdout, t.Stderr, t.To, t.From)
		return nil, err
	}
	return t, nil
}

// PID returns the id of the first process.
func (t *Tree) PID() int { return t.cmd.Process.Pid }

// Wait waits for the first process. If a signal ended it, code is 128 plus the
// signal's number, as in a shell.
func (t *Tree) Wait() (code int, signal string) {
	if err := t.cmd.Wait(); t.cmd.ProcessState == nil {
		return -1, err.Error()
	}
	return outcome(t.cmd.ProcessState)
}

// Close kills what is left and releases the tree, which must not be used again.
func (t *Tree) Close() {
	t.Kill()
	t.release()
	closeAll(t.Stdout, t.Stderr, t.To, t.From)
}

func closeAll(files ...*os.File) {
	for _, f := range files {
		_ = f.Close()
	}
}

func announce(cmd *exec.Cmd, in, out uintptr) {
	cmd.Env = append(cmd.Environ(), fmt.Sprintf("%s=%d,%d", pipesVariable, in, out))
}

// HasPipes reports whether [Start] started this process, and [Inherited] has not been called.
func HasPipes() bool { return os.Getenv(pipesVariable) != "" }

// Inherited takes this process's ends of its private pipes. It works once.
func Inherited() (in, out *os.File, err error) {
	var numbers [2]uintptr
	if _, err := fmt.Sscanf(os.Getenv(pipesVariable), "%d,%d", &numbers[0], &numbers[1]); err != nil {
		return nil, nil, fmt.Errorf("read $%s: %w", pipesVariable, err)
	}
	if !claimPipe(numbers[0]) || !claimPipe(numbers[1]) {
		return nil, nil, fmt.Errorf("the pipes in $%s are closed: a program that starts this one must pass them on", pipesVariable)
	}
	return os.NewFile(numbers[0], "rpcd-in"), os.NewFile(numbers[1], "rpcd-out"), os.Unsetenv(pipesVariable)
}
