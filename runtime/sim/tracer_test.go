package sim_test

import (
	"context"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestTheTraceTellsLostMessagesFromThoseInFlight(t *testing.T) {
	for name, c := range map[string]struct {
		meanwhile func(*pair)
		ending    string
	}{
		"slow":                {func(*pair) {}, " (still in flight)\n"},
		"arrived":             {func(p *pair) { p.Sleep(time.Second) }, "\n"},
		"partition":           {func(p *pair) { p.Partition(p.server); p.Sleep(2 * time.Second) }, " (still in flight)\n"},
		"long partition":      {func(p *pair) { p.Partition(p.server); p.Sleep(time.Minute) }, " (lost)\n"},
		"break":               {func(p *pair) { p.Break(p.client, p.server) }, " (lost)\n"},
		"partition and crash": {func(p *pair) { p.Partition(p.server); p.Sleep(2 * time.Second); p.client.Crash() }, " (lost)\n"},
		"crash":               {func(p *pair) { p.server.Crash() }, " (lost)\n"},
	} {
		t.Run(name, func(t *testing.T) {
			f := mustFail(t, func(w *sim.World) {
				p := &pair{World: w, server: serve(w, "server", rpc.OnLoop, func(context.Context, []byte) ([]byte, error) { return nil, nil })}
				p.client = w.Client("client", calling("server"))
				w.Wait()
				w.SetLink(sim.Link{Latency: time.Second})
				p.start([]byte("watched"))
				w.Sleep(time.Millisecond)
				c.meanwhile(p)
				w.Fatalf("stop")
			})
			wantText(t, f.Trace, `-> server  Probe.Echo #2 {data:"watched"}`+c.ending)
		})
	}
}
