package otelrpc

import (
	"context"
	"errors"
	"slices"

	"go.opentelemetry.io/otel"
	"go.opentelemetry.io/otel/attribute"
	"go.opentelemetry.io/otel/metric"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/observe"
)

const (
	nodeKey  = attribute.Key("rpcgen.node")
	loopKey  = attribute.Key("rpcgen.loop")
	stateKey = attribute.Key("rpcgen.state")
)

// gauges are read when metrics are collected, so they cost calls nothing.
type gauges struct {
	meter metric.Meter
	all   []metric.Observable

	lag, worstLag                              metric.Float64Observable
	stalls                                     metric.Int64Observable
	fibers, calls, connections, unsent, memory metric.Int64Observable
}

func newGauges(meter metric.Meter) (*gauges, error) {
	g := &gauges{meter: meter}
	var problems []error
	keep := func(instrument metric.Observable, err error) {
		g.all, problems = append(g.all, instrument), append(problems, err)
	}
	seconds := func(name, description string) metric.Float64Observable {
		instrument, err := meter.Float64ObservableGauge(name, metric.WithUnit("s"), metric.WithDescription(description))
		keep(instrument, err)
		return instrument
	}
	level := func(name, unit, description string) metric.Int64Observable {
		instrument, err := meter.Int64ObservableUpDownCounter(name, metric.WithUnit(unit), metric.WithDescription(description))
		keep(instrument, err)
		return instrument
	}
	g.lag = seconds("rpcgen.loop.lag", "How long a new task waits for its turn on the loop.")
	g.worstLag = seconds("rpcgen.loop.lag.max", "The longest lag of the last one or two minutes.")
	g.fibers = level("rpcgen.loop.fibers", "{fiber}", "Fibers that are ready to run, or parked.")
	g.calls = level("rpcgen.calls", "{call}", "Calls in flight, by where they are.")
	g.connections = level("rpcgen.connections", "{connection}", "Open connections.")
	g.unsent = level("rpcgen.unsent", "By", "Bytes that wait to be written to connections.")
	g.memory = level("rpcgen.memory", "By", "Bytes of messages that count against the node's memory limit.")
	stalls, err := meter.Int64ObservableCounter("rpcgen.loop.stalls", metric.WithUnit("{stall}"),
		metric.WithDescription("Times that one fiber held the loop for half a second or more."))
	keep(stalls, err)
	g.stalls = stalls
	return g, errors.Join(problems...)
}

func (g *gauges) follow(n *engine.Node) (stop func()) {
	registration, err := g.meter.RegisterCallback(func(_ context.Context, o metric.Observer) error {
		g.observe(n, o)
		return nil
	}, g.all...)
	if err != nil {
		otel.Handle(err)
		return func() {}
	}
	return func() {
		if err := registration.Unregister(); err != nil {
			otel.Handle(err)
		}
	}
}

func (g *gauges) observe(n *engine.Node, o metric.Observer) {
	s, node := n.Snapshot(), nodeKey.String(n.Addr())
	with := func(more ...attribute.KeyValue) metric.ObserveOption {
		return metric.WithAttributes(append(more, node)...)
	}
	for i, l := range s.Loops {
		// A further loop goes by its first service, which unlike its number is the same in every run.
		name := loopKey.String("node")
		if i > 0 {
			name = loopKey.String(s.Services[slices.IndexFunc(s.Services, func(e observe.ServiceState) bool { return e.Loop == l })].Name)
		}
		v := l.Vitals()
		o.ObserveFloat64(g.lag, v.Lag.Seconds(), with(name))
		o.ObserveFloat64(g.worstLag, v.WorstLag.Seconds(), with(name))
		o.ObserveInt64(g.stalls, int64(v.StallCount), with(name))
		o.ObserveInt64(g.fibers, int64(v.Ready), with(name, stateKey.String("ready")))
		o.ObserveInt64(g.fibers, int64(v.Parked), with(name, stateKey.String("parked")))
	}
	o.ObserveInt64(g.calls, int64(s.Total.Waiting), with(direction(true), stateKey.String("waiting")))
	o.ObserveInt64(g.calls, int64(s.Total.Running), with(direction(true), stateKey.String("running")))
	o.ObserveInt64(g.calls, int64(s.Total.Queued), with(direction(false), stateKey.String("queued")))
	o.ObserveInt64(g.calls, int64(s.Total.Sent), with(direction(false), stateKey.String("sent")))
	o.ObserveInt64(g.connections, int64(n.Usage().Connections), with())
	o.ObserveInt64(g.unsent, int64(s.Total.UnsentBytes), with())
	o.ObserveInt64(g.memory, int64(s.Memory), with())
}
