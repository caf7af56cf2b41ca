package proc

import (
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"syscall"
	"unsafe"

	"golang.org/x/sys/windows"
)

// A group is a job object. The system kills its processes when this process's
// handle to it closes.
type group struct {
	job windows.Handle
	pid uint32
}

func (g *group) start(cmd *exec.Cmd, in, out *os.File) (err error) {
	if kind := strings.ToLower(filepath.Ext(strings.TrimRight(cmd.Path, ". "))); kind == ".bat" || kind == ".cmd" {
		return fmt.Errorf("%s is a batch file, whose arguments would be read as commands", cmd.Path)
	}
	// Suspended, it can start nothing before it is in the job.
	cmd.SysProcAttr = &syscall.SysProcAttr{CreationFlags: windows.CREATE_SUSPENDED | windows.CREATE_NEW_PROCESS_GROUP}
	for _, pipe := range []*os.File{in, out} {
		if err := windows.SetHandleInformation(windows.Handle(pipe.Fd()), windows.HANDLE_FLAG_INHERIT, windows.HANDLE_FLAG_INHERIT); err != nil {
			return err
		}
		cmd.SysProcAttr.AdditionalInheritedHandles = append(cmd.SysProcAttr.AdditionalInheritedHandles, syscall.Handle(pipe.Fd()))
	}
	announce(cmd, in.Fd(), out.Fd())

	if g.job, err = windows.CreateJobObject(nil, nil); err != nil {
		return err
	}
	defer func() {
		if err != nil {
			g.release()
		}
	}()
	var limits windows.JOBOBJECT_EXTENDED_LIMIT_INFORMATION
	limits.BasicLimitInformation.LimitFlags = windows.JOB_OBJECT_LIMIT_KILL_ON_JOB_CLOSE
	if _, err := windows.SetInformationJobObject(g.job, windows.JobObjectExtendedLimitInformation, uintptr(unsafe.Pointer(&limits)), uint32(unsafe.Sizeof(limits))); err != nil {
		return err
	}
	if err := cmd.Start(); err != nil {
		return err
	}
	g.pid = uint32(cmd.Process.Pid)
	if err = g.adopt(); err != nil {
		_ = cmd.Process.Kill()
		_ = cmd.Wait()
	}
	return err
}

// adopt puts the suspended process in the job, and lets it run.
func (g *group) adopt() error {
	process, err := windows.OpenProcess(windows.PROCESS_SET_QUOTA|windows.PROCESS_TERMINATE, false, g.pid)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(process)
	if err := windows.AssignProcessToJobObject(g.job, process); err != nil {
		return err
	}

	threads, err := windows.CreateToolhelp32Snapshot(windows.TH32CS_SNAPTHREAD, 0)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(threads)
	entry := windows.ThreadEntry32{Size: uint32(unsafe.Sizeof(windows.ThreadEntry32{}))}
	for err = windows.Thread32First(threads, &entry); err == nil; err = windows.Thread32Next(threads, &entry) {
		if entry.OwnerProcessID != g.pid {
			continue
		}
		thread, err := windows.OpenThread(windows.THREAD_SUSPEND_RESUME, false, entry.ThreadID)
		if err != nil {
			return err
		}
		_, err = windows.ResumeThread(thread)
		return errors.Join(err, windows.CloseHandle(thread))
	}
	return fmt.Errorf("find the thread of process %d: %w", g.pid, err)
}

// Terminate sends Ctrl-Break, which Go programs see as os.Interrupt.
func (g *group) Terminate() { _ = windows.GenerateConsoleCtrlEvent(windows.CTRL_BREAK_EVENT, g.pid) }

// Kill ends every process at once, with the code that a shell gives for SIGKILL.
func (g *group) Kill() { _ = windows.TerminateJobObject(g.job, 128+uint32(syscall.SIGKILL)) }

func (g *group) release() { _ = windows.CloseHandle(g.job) }

func outcome(state *os.ProcessState) (code int, signal string) { return state.ExitCode(), "" }

// claimPipe reports whether this is a pipe, and if so keeps it from this process's children.
func claimPipe(handle uintptr) bool {
	kind, err := windows.GetFileType(windows.Handle(handle))
	return err == nil && kind == windows.FILE_TYPE_PIPE && windows.SetHandleInformation(windows.Handle(handle), windows.HANDLE_FLAG_INHERIT, 0) == nil
}
