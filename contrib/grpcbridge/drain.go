package grpcbridge

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A serverDrain stops a server as a part of its node's Shutdown. Until the server has stopped, the node
// takes its calls: they were sent before the client knew, and nothing would make it send them elsewhere.
type serverDrain struct {
	// stop sends the clients away and waits for their calls, and cuts them off when ctx ends.
	stop    func(ctx context.Context)
	stopped sched.Cell[struct{}]
}

// BeforeDrain implements engine.ShutdownHook.
func (d *serverDrain) BeforeDrain(ctx context.Context) {
	go func() {
		d.stop(ctx)
		d.stopped.TrySet(struct{}{}, nil)
	}()
}

// AfterHandlers implements engine.ShutdownHook.
func (d *serverDrain) AfterHandlers(ctx context.Context) error {
	if err := d.stopped.Wait(ctx, "the bridge's server to stop"); err != nil {
		return status.Errorf(status.CodeOf(err), "shutdown cut short the calls of the gRPC bridge's server: %w", err)
	}
	return nil
}
