package strain_test

import (
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/promises/strain"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestMain(m *testing.M) {
	strain.Main()
	m.Run()
}

func check(t *testing.T, load func(*strain.Lab, context.Context, int) (string, error), size int) {
	t.Helper()
	lab, err := strain.NewLab(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	defer lab.Clear()
	lab.Limits = rpc.Limits{QueuedBytes: 2 << 20, ConnectionHandlers: 256}
	ctx, cancel := context.WithTimeout(t.Context(), 2*time.Minute)
	defer cancel()
	report, err := load(lab, ctx, size)
	if err != nil {
		t.Fatal(err)
	}
	t.Log(report)
}

func TestABigStreamStarvesNoSmallCall(t *testing.T) {
	for name, over := range map[string]rpc.NodeOption{"QUIC": rpc.OverQUIC(), "TCP": rpc.OverTCP()} {
		t.Run(name, func(t *testing.T) {
			check(t, func(l *strain.Lab, ctx context.Context, size int) (string, error) {
				return l.BigStream(ctx, size, over)
			}, 32<<20)
		})
	}
}

// floodCalls would hold 40 MiB if nothing refused them.
const floodCalls = 10_000

func TestOverloadLeavesMemoryFlat(t *testing.T) { check(t, (*strain.Lab).Overload, floodCalls) }

func TestParkedHandlersLeaveMemoryFlat(t *testing.T) {
	check(t, (*strain.Lab).ParkedHandlers, floodCalls)
}

func TestABlockedLoopLeavesMemoryFlat(t *testing.T) { check(t, (*strain.Lab).BlockedLoop, floodCalls) }

func TestASlowReaderLeavesMemoryFlat(t *testing.T) { check(t, (*strain.Lab).SlowReader, 100) }

func TestARollingRestartOfProcessesFailsNoCall(t *testing.T) {
	check(t, (*strain.Lab).RollingRestart, 1)
}

func TestAMixedLoadLeavesMemoryFlat(t *testing.T) { check(t, (*strain.Lab).Mixed, 6) }
