package cluster

import (
	"context"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// departures make a node's Shutdown wait until it has left its applications. Shutdown
// also waits for the other members' AwaitLeave calls, but a process that holds a lock
// may be on nobody's list, and then there are no such calls.
type departures struct {
	mu      sync.Mutex
	awaited []*loop.Future[struct{}]
}

func (d *departures) expect(gone *loop.Future[struct{}]) {
	d.mu.Lock()
	defer d.mu.Unlock()
	d.awaited = append(slices.DeleteFunc(slices.Clone(d.awaited), (*loop.Future[struct{}]).Ready), gone)
}

func (*departures) BeforeDrain(context.Context) {}

func (d *departures) AfterHandlers(ctx context.Context) error {
	d.mu.Lock()
	awaited := d.awaited
	d.mu.Unlock()
	for _, gone := range awaited {
		if err := awaitDeparture(ctx, gone); err != nil {
			return err
		}
	}
	return nil
}

func awaitDeparture(ctx context.Context, gone *loop.Future[struct{}]) error {
	if _, err := gone.Await(ctx); err != nil {
		return interrupted(err, "this process to release its locks", nil)
	}
	return nil
}
