//go:build unix

package proc

import (
	"fmt"
	"os"
	"os/exec"
	"syscall"
)

// guardScript waits for its input to end, which it does when this process ends,
// and then kills its process group.
const guardScript = `trap '' HUP INT QUIT TERM USR1 USR2; echo; read _; kill -s KILL 0`

// A group is a process group that a shell leads. Until the shell is waited for,
// the group's id cannot pass to a stranger, so signalling it is always safe.
type group struct{ guard *exec.Cmd }

func (g *group) start(cmd *exec.Cmd, in, out *os.File) error {
	if err := g.startGuard(); err != nil {
		return fmt.Errorf("start the shell that cleans up after a process: %w", err)
	}
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true, Pgid: g.guard.Process.Pid}
	cmd.ExtraFiles = []*os.File{in, out}
	announce(cmd, 3, 4)
	err := cmd.Start()
	if err != nil {
		g.Kill()
		g.release()
	}
	return err
}

func (g *group) startGuard() error {
	g.guard = exec.Command("/bin/sh", "-c", guardScript, "rpcd-guard")
	g.guard.Env, g.guard.Dir = []string{}, "/"
	g.guard.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	// The command keeps this pipe open until it is waited for.
	if _, err := g.guard.StdinPipe(); err != nil {
		return err
	}
	ready, err := g.guard.StdoutPipe()
	if err != nil {
		return err
	}
	if err := g.guard.Start(); err != nil {
		return err
	}
	defer ready.Close()
	if _, err = ready.Read(make([]byte, 1)); err != nil {
		g.Kill()
		g.release()
	}
	return err
}

// Terminate asks every process to end. It wakes those that are suspended, so that they can.
func (g *group) Terminate() {
	g.signal(syscall.SIGTERM)
	g.signal(syscall.SIGCONT)
}

// Kill ends every process at once.
func (g *group) Kill() { g.signal(syscall.SIGKILL) }

func (g *group) signal(s syscall.Signal) { _ = syscall.Kill(-g.guard.Process.Pid, s) }

func (g *group) release() { _ = g.guard.Wait() }

func outcome(state *os.ProcessState) (code int, signal string) {
	if status := state.Sys().(syscall.WaitStatus); status.Signaled() {
		return 128 + int(status.Signal()), status.Signal().String()
	}
	return state.ExitCode(), ""
}

// claimPipe reports whether this is a pipe, and if so keeps it from this process's children.
func claimPipe(fd uintptr) bool {
	var stat syscall.Stat_t
	if syscall.Fstat(int(fd), &stat) != nil || stat.Mode&syscall.S_IFMT != syscall.S_IFIFO {
		return false
	}
	syscall.CloseOnExec(int(fd))
	return true
}
