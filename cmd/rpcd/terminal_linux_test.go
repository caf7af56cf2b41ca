package main

import (
	"bufio"
	"fmt"
	"os"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"
)

func TestCtrlCCancelsAChunkAndKeepsTheConsole(t *testing.T) {
	t.Parallel()
	keyboard, err := os.OpenFile("/dev/ptmx", os.O_RDWR, 0)
	if err != nil {
		t.Skip("there are no pseudo-terminals:", err)
	}
	defer keyboard.Close()
	check(unix.IoctlSetPointerInt(int(keyboard.Fd()), unix.TIOCSPTLCK, 0))
	path := fmt.Sprint("/dev/pts/", must(unix.IoctlGetInt(int(keyboard.Fd()), unix.TIOCGPTN)))
	terminal := must(os.OpenFile(path, os.O_RDWR|syscall.O_NOCTTY, 0))

	b := newBench(t)
	cmd := b.run("--console", b.jobd, "member")
	cmd.Stdin, cmd.Stdout, cmd.Stderr = terminal, terminal, terminal
	cmd.SysProcAttr = &syscall.SysProcAttr{Setsid: true, Setctty: true}
	check(cmd.Start())
	terminal.Close()
	t.Cleanup(func() { _ = cmd.Wait() })

	d := &dialogue{cmd, t, keyboard, bufio.NewScanner(keyboard)}
	d.say("say('waiting') meet('nobody')\r", `jobd.0 \| waiting`)
	d.say(ctrlC, `interrupted`)
	d.say(":members\r", `0  jobd.0 at`)
	fmt.Fprint(keyboard, ":quit\r")
	if err := cmd.Wait(); err != nil {
		t.Error(err)
	}
}
