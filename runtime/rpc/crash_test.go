package rpc_test

import (
	"context"
	"os"
	"os/exec"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func TestCrashOnPanicEndsTheProcess(t *testing.T) {
	const child = "RPCGEN_TEST_CRASH"
	if os.Getenv(child) != "" {
		node := rpctest.NewNetwork(t).Node("")
		broken := testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) { panic("corrupt") }}
		testsvc.RegisterProbe(node, broken, rpc.OnLoop, rpc.CrashOnPanic())
		_, _ = testsvc.NewProbeClient(node.Peer(node.Addr())).Echo(t.Context(), nil)
		return
	}
	cmd := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$")
	cmd.Env = append(os.Environ(), child+"=1")
	out, err := cmd.CombinedOutput()
	if err == nil || !strings.Contains(string(out), "panic: corrupt [in the handler of testsvc.Probe/Echo]") {
		t.Errorf("the process ended with %v:\n%s", err, out)
	}
}
