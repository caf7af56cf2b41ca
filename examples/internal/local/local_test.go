//go:build unix

package local_test

import (
	"context"
	"fmt"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/examples/internal/local"
	"github.com/rpcgen/rpcgen/examples/internal/local/localtest"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestMain(m *testing.M) {
	idle := func(context.Context, *rpc.Node, []string) error { return nil }
	demo := func(ctx context.Context, cluster *local.Cluster) error {
		if _, err := cluster.Start(ctx, "idle"); err != nil {
			return err
		}
		fmt.Println("started")
		<-ctx.Done()
		return nil
	}
	localtest.Main(m, func() { local.Main(demo, local.Roles{"idle": idle}) })
}

func TestNothingIsLeftBehind(t *testing.T) {
	for name, test := range map[string]struct {
		stop func(pid int) error
		want string
	}{
		"Ctrl-C":  {func(pid int) error { return syscall.Kill(-pid, syscall.SIGINT) }, "exit status 1"},
		"kill":    {func(pid int) error { return syscall.Kill(pid, syscall.SIGTERM) }, "exit status 1"},
		"kill -9": {func(pid int) error { return syscall.Kill(pid, syscall.SIGKILL) }, "signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := localtest.Command(t)
			cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
			output, err := cmd.StdoutPipe()
			if err != nil {
				t.Fatal(err)
			}
			if err := cmd.Start(); err != nil {
				t.Fatal(err)
			}
			if _, err := fmt.Fscanln(output, new(string)); err != nil {
				t.Error(err)
			}
			if err := test.stop(cmd.Process.Pid); err != nil {
				t.Error(err)
			}
			stopped := time.Now()
			if err := cmd.Wait(); fmt.Sprint(err) != test.want {
				t.Errorf("the program ended with %v, want %s", err, test.want)
			}
			// Wait reports the exit status in preference to having given up on the pipes.
			if time.Since(stopped) >= cmd.WaitDelay {
				t.Error("a child process outlived the program")
			}
		})
	}
}
