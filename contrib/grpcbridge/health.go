package grpcbridge

import (
	"context"
	"maps"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

// The values of ServingStatus in health.proto.
const (
	healthServing = iota + 1
	healthNotServing
	healthUnknown
)

// healthPeriod is how soon a watcher hears of Withdraw and Restore.
const healthPeriod = 200 * time.Millisecond

// health takes the empty name for the whole server.
func (g *gateway) health(service string) uint64 {
	switch e := g.exposed[service]; {
	case e == nil && service != "":
		return healthUnknown
	case g.node.Serves(e):
		return healthServing
	}
	return healthNotServing
}

// reportHealth tells set how the services are, now and at each change until the node drains. It leaves
// the whole server's status to its owner until something is wrong, and for good if whole is not set.
func (g *gateway) reportHealth(set func(service string, state uint64), whole bool) {
	told := map[string]uint64{}
	for service := range g.exposed {
		told[service] = healthUnknown
	}
	if whole {
		told[""] = healthServing
	}
	report := func() {
		for service, last := range told {
			if told[service] = g.health(service); told[service] != last {
				set(service, told[service])
			}
		}
	}
	report()
	g.node.Go(func(ctx context.Context) {
		serving, cancel := g.node.UntilDraining(ctx)
		defer cancel()
		for draining := false; !draining; report() {
			draining = sched.Sleep(serving, healthPeriod) != nil
		}
	})
}

func healthResponse(state uint64) []byte { return frame.AppendNumber(nil, 1, state) }

// readNamed reads a message whose field 1 is a name, and whose field 2, if any, is a number.
func readNamed(message []byte) (name string, number uint64, err error) {
	err = frame.Fields(message, func(f frame.Field) {
		switch f.Number {
		case 1:
			name = string(f.Bytes)
		case 2:
			number = f.Value
		}
	})
	if err != nil {
		return "", 0, errMalformed
	}
	return name, number, nil
}

var errMalformed = status.Errorf(status.InvalidArgument, "cannot decode the request")

func (h *handler) checkHealth(_ context.Context, x *exchange) ([]byte, error) {
	service, _, err := readNamed(x.request)
	if err != nil {
		return nil, err
	}
	state := h.health(service)
	if state == healthUnknown {
		return nil, status.Errorf(status.NotFound, "the server has no service %.200q", service)
	}
	return healthResponse(state), nil
}

func (h *handler) listHealth(context.Context, *exchange) (response []byte, _ error) {
	for _, service := range append([]string{""}, slices.Sorted(maps.Keys(h.exposed))...) {
		entry := frame.AppendBytes(frame.AppendBytes(nil, 1, service), 2, healthResponse(h.health(service)))
		response = frame.AppendBytes(response, 1, entry)
	}
	return response, nil
}

// watchHealth ends when the node drains, so that it does not hold up the HTTP server's shutdown.
func (h *handler) watchHealth(ctx context.Context, x *exchange) ([]byte, error) {
	service, _, err := readNamed(x.request)
	if err != nil {
		return nil, err
	}
	serving, cancel := h.node.UntilDraining(ctx)
	defer cancel()
	for last := uint64(0); ctx.Err() == nil; {
		draining := h.node.Draining()
		if state := h.health(service); state != last {
			if err := x.send(healthResponse(state), false); err != nil {
				return nil, err
			}
			last = state
		}
		if draining {
			return nil, errShuttingDown
		}
		select {
		case <-serving.Done():
		case <-time.After(healthPeriod):
		}
	}
	return nil, ctx.Err()
}
