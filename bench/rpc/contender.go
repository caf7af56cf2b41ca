package main

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"
)

// A contender is one way to make echo calls. Its functions run in child
// processes, start their work in the background and never clean up.
type contender struct {
	about   string
	options []string
	// serve starts an echo server and returns its address.
	serve func(job) string
	// drive keeps one call in flight for each slot.
	drive func(job, []slot)
}

// The options that follow a contender's name.
const (
	deadline = "deadline" // a fresh context with a timeout for each call
	parallel = "parallel" // rpc.Parallel in place of rpc.OnLoop
	tcp      = "tcp"      // TLS over TCP in place of QUIC
	tuned    = "tuned"    // large windows and buffers, and a pool of stream workers
)

var rpcgenOptions = []string{deadline, parallel, tcp}

var contenders = map[string]contender{
	"rpcgen":        {"the sync stub, from goroutines", rpcgenOptions, serveRPCGen, fromGoroutines(dialRPCGen)},
	"rpcgen-fiber":  {"the sync stub, from fibers", rpcgenOptions, serveRPCGen, driveFibers},
	"rpcgen-async":  {"the async stub, from its callbacks", rpcgenOptions, serveRPCGen, driveAsync},
	"rpcgen-future": {"the future stub, from one fiber", rpcgenOptions, serveRPCGen, driveFutures},
	"grpc":          {"unary gRPC", []string{deadline, tuned}, serveGRPC, fromGoroutines(dialGRPC)},
	"grpc-stream":   {"all calls on one bidirectional gRPC stream", []string{tuned}, serveGRPCStream, driveGRPCStream},
	"nats":          {"request-reply, with the responder inside the broker", []string{deadline}, serveNATS, fromGoroutines(dialNATS)},
	"netrpc":        {"net/rpc with gob", nil, serveNetRPC, fromGoroutines(dialNetRPC)},
	"drpc":          {"a connection for each call in flight", []string{deadline}, serveDRPC, fromGoroutines(dialDRPC)},
	"connect":       {"the Connect protocol over HTTP/2", []string{deadline}, serveConnect, fromGoroutines(dialConnect)},
	"floor":         {"bare frames on one stream, from goroutines", []string{tcp}, serveFloor, driveFloor},
	"floor-async":   {"bare frames on one stream, sent by the reader", []string{tcp}, serveFloor, driveFloorAsync},
}

func describeContenders() string {
	var b strings.Builder
	for _, name := range slices.Sorted(maps.Keys(contenders)) {
		c := contenders[name]
		fmt.Fprintf(&b, "  %-14s %s", name, c.about)
		for _, option := range c.options {
			fmt.Fprintf(&b, " [+%s]", option)
		}
		b.WriteByte('\n')
	}
	return b.String()
}

// An entry is a contender with options.
type entry struct {
	Name    string
	Options []string
}

func parseEntry(text string) (entry, error) {
	words := strings.Split(text, "+")
	e := entry{words[0], words[1:]}
	c, ok := contenders[e.Name]
	if !ok {
		return e, fmt.Errorf("there is no contender %q; choose from\n%s", e.Name, describeContenders())
	}
	for _, option := range e.Options {
		if !slices.Contains(c.options, option) {
			return e, fmt.Errorf("%s has no option %q, only %v", e.Name, option, c.options)
		}
	}
	return e, nil
}

func (e entry) String() string { return strings.Join(append([]string{e.Name}, e.Options...), "+") }

func (e entry) has(option string) bool { return slices.Contains(e.Options, option) }

// A contextMaker returns the context for one call.
type contextMaker func() (context.Context, context.CancelFunc)

func (e entry) contexts() contextMaker {
	if e.has(deadline) {
		return func() (context.Context, context.CancelFunc) {
			return context.WithTimeout(context.Background(), 10*time.Second)
		}
	}
	return func() (context.Context, context.CancelFunc) { return context.Background(), func() {} }
}

// An echoFunc makes one blocking call. Many run at once.
type echoFunc func(ctx context.Context, request []byte) ([]byte, error)

func fromGoroutines(dial func(job) echoFunc) func(job, []slot) {
	return func(j job, slots []slot) {
		echo := dial(j)
		for i := range slots {
			go slots[i].repeat(j.Entry.contexts(), echo)
		}
	}
}
