package lua

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// Interpreter runs chunks. In a chunk, args are the strings in "...".
//
//rpcgen:service
type Interpreter interface {
	// Run runs a chunk. What it did before an error stays done.
	Run(ctx context.Context, chunk string, args ...string) (Result, error)
	// Post is Run without an answer. The receiver logs the chunk's output and its error.
	//
	//rpcgen:oneway
	Post(ctx context.Context, chunk string, args ...string) error
	// Members returns the addresses that the receiver's chunks can send to.
	//
	//rpcgen:idempotent
	Members(ctx context.Context) ([]string, error)
}

// A Result is what a chunk printed and returned.
type Result struct {
	Output string
	// Values are written as in Lua: a string is in quotes, and a table in braces.
	Values []string
}

// A Config says who may send chunks, and what chunks can do.
type Config struct {
	// Allow lists the identities that may send chunks; "" is every holder of the
	// cluster key. A chunk sends chunks and calls methods under its node's identity,
	// so these identities get all the rights that the node has at its members.
	Allow []string
	// Members is where chunks can send chunks and call methods, such as cluster.App.All.
	Members *rpc.Group
	// Functions become Lua's globals. Each is an ordinary Go function, which may
	// take a context first and return an error last. It runs on the loop, and one
	// that waits lets other fibers run, though no other chunk.
	Functions map[string]any
	// Deadline is how long one chunk or callback may hold the loop in all. Waiting for calls
	// does not count. The default is 400 ms, a little less than the loop takes to report a stall.
	Deadline time.Duration
	// Log gets the output and errors of posted chunks and of callbacks, and the errors of
	// calls that a chunk may not look at. The default is the node's logger.
	Log *slog.Logger
}

// Register serves an [Interpreter] on node's loop.
func Register(node *rpc.Node, config Config) (*rpc.Export, error) {
	if len(config.Allow) == 0 {
		return nil, errors.New("lua: list the identities that may send chunks")
	}
	if config.Deadline < 0 {
		return nil, fmt.Errorf("lua: the deadline %v is negative", config.Deadline)
	}
	state, threads := newState()
	in := &interpreter{
		state:     state,
		scheduler: scheduler{threads: threads, epoch: new(epoch), deadline: cmp.Or(config.Deadline, 400*time.Millisecond)},
		messages:  newMessages(state),
		log:       cmp.Or(config.Log, node.Logger()),
		outbox:    outbox{roster: roster{node, cmp.Or(config.Members, node.Group())}, known: map[*rpc.Peer]*member{}},
	}
	in.state.Register("print", printValues)
	in.state.Register("self", in.outbox.self)
	in.state.Register("members", in.outbox.members)
	in.state.Register("send", in.send)
	in.state.SetGlobal("rpc", in.library(state))
	for name, function := range config.Functions {
		f, err := expose(name, function)
		if err != nil {
			return nil, err
		}
		in.state.Register(name, f)
	}
	guard(state.G.Global)
	node.OnShutdown(in.outbox.awaitStarts)
	return RegisterInterpreter(node, in, rpc.OnLoop, rpc.Allow(config.Allow...)), nil
}
