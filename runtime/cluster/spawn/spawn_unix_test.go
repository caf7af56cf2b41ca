//go:build unix

package spawn_test

import (
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"
)

func init() {
	roles["detach"] = func([]string) {
		child := exec.Command(self, "role", "idle")
		child.Stdout, child.SysProcAttr = os.Stdout, &syscall.SysProcAttr{Setsid: true}
		check(child.Start())
		fmt.Println(child.Process.Pid)
	}
}

func TestAProcessThatLeavesTheGroupCannotHoldUpTheExit(t *testing.T) {
	s := newSite(t)
	job := s.job("detach")
	job.Grace = time.Millisecond
	pid := must(strconv.Atoi(strings.TrimSpace(s.output(job))))
	check(syscall.Kill(pid, syscall.SIGKILL))
}
