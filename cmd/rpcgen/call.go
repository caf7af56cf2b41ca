package main

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"iter"
	"math"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func callCommand() *cobra.Command {
	var r remote
	return r.command(&cobra.Command{
		Use:   "call ADDRESS[,ADDRESS...] SERVICE/METHOD [JSON | @FILE | -]...",
		Short: "Call a method of live nodes, with JSON",
		Long: `Call sends JSON to a method and prints the result as JSON. It needs no source:
the node describes its own types.

The input is a row of JSON values, from the arguments or else from standard
input. The first is an object of the method's parameters, if it has any. If it
takes a stream, the others are the items. A result stream prints one item a line.

With several addresses, all are called at once. Then, and with --json, each line
is an object with the "address", and a "response", an "item", an "error" or "done".`,
		Example: examples(
			`go tool rpcgen call --key cluster.key localhost:7000 kv.Store/Get '{"key": "a"}'`,
			`go tool rpcgen call --timeout 2s -H user=ada localhost:7000 Store/Put @item.json`,
			`go tool rpcgen call localhost:7000 Store/Load '{"table": "t"}' < rows.jsonl`,
			`go tool rpcgen call 10.0.0.2:7000,10.0.0.3:7000 Store/Stat`,
		),
		Args:              rangeArgs(2, math.MaxInt, "an address, a method, and perhaps its input"),
		ValidArgsFunction: r.complete(false, true),
	}, func(ctx context.Context, peers []*rpc.Peer, args []string) error {
		return r.call(ctx, peers, args[0], args[1:])
	})
}

// A plannedCall is for one node, since each may have its own version of the method.
type plannedCall struct {
	peer    *rpc.Peer
	method  *reflection.Method
	request []byte
	items   reflection.Stream
	// wrap prints results as outcomes.
	wrap bool
}

// An outcome is a line of output for scripts.
type outcome struct {
	Address  string          `json:"address"`
	Response json.RawMessage `json:"response,omitempty"`
	Item     json.RawMessage `json:"item,omitempty"`
	Done     bool            `json:"done,omitempty"`
	Error    *failure        `json:"error,omitempty"`
	Metadata rpc.Metadata    `json:"metadata,omitempty"`
}

func (r *remote) call(ctx context.Context, peers []*rpc.Peer, name string, sources []string) error {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	calls := make([]plannedCall, len(peers))
	missing := atEach(peers, func(i int, peer *rpc.Peer) (err error) {
		calls[i] = plannedCall{peer: peer, wrap: r.json || len(peers) > 1}
		calls[i].method, err = r.findMethod(ctx, peer, name)
		return err
	})
	if err := prepareCalls(ctx, calls, sources); err != nil {
		return err
	}
	if r.timeout > 0 {
		ctx, cancel = context.WithTimeout(ctx, r.timeout)
		defer cancel()
	}
	return summarize(atEach(peers, func(i int, peer *rpc.Peer) error {
		err := missing[i]
		if err == nil {
			return calls[i].run(ctx)
		}
		if !calls[i].wrap {
			return err
		}
		f := failureOf(err)
		if f.NotExecuted = true; exitCodeOf(err) == exitUsage {
			f.Code = rpc.Unimplemented.String()
		}
		return cmp.Or(printValue(outcome{Address: peer.Addr(), Error: f}, false), err)
	}), "calls")
}

func (r *remote) findMethod(ctx context.Context, peer *rpc.Peer, name string) (*reflection.Method, error) {
	ctx, cancel := r.lookup(ctx)
	defer cancel()
	return reflection.FindMethod(ctx, peer, name)
}

// prepareCalls encodes the request for every node before any is called.
func prepareCalls(ctx context.Context, calls []plannedCall, sources []string) error {
	named := len(sources) > 0
	var takesRequest, takesStream bool
	for _, c := range calls {
		if c.method != nil {
			takesRequest, takesStream = takesRequest || c.method.HasRequest(), takesStream || c.method.Bodies[schema.In] != nil
		}
	}
	switch {
	case !slices.ContainsFunc(calls, func(c plannedCall) bool { return c.method != nil }):
		return nil // the caller reports why no node has the method, which matters more than a fault in the input
	case takesStream && len(calls) > 1:
		return inputErrorf("a method that takes a stream goes to one address at a time")
	case len(sources) == 0 && (takesStream || takesRequest && !term.IsTerminal(int(os.Stdin.Fd()))):
		sources = []string{"-"}
	}
	values := jsonValues(ctx, sources)
	if takesStream && takesRequest && len(sources) == 1 && !isStandardInput(sources[0]) {
		values, sources = ifOnlyOne(values, jsonValues(ctx, []string{"-"})), []string{sources[0], "-"}
	}
	values = confirmed(values, watchEnd(ctx, sources), takesStream)
	// The iterator is never stopped: the stream's goroutine may still be in next, and the process ends soon.
	next, _ := iter.Pull2(values)
	request := jsonValue{json.RawMessage("{}"), "the request", position{1, 1}}
	if takesRequest || !takesStream {
		switch v, err, ok := next(); {
		case err != nil:
			return err
		case ok:
			request = v
		case named && takesRequest:
			return inputErrorf("the input %.40q is empty: write {} for a request of zero values", sources[0])
		}
	}
	if !takesStream {
		if extra, err, ok := next(); ok {
			return cmp.Or(err, inputErrorf("%s is one too many: the method takes one object, and no stream", extra.place))
		}
	}
	for i := range calls {
		if err := calls[i].encode(request, next); err != nil {
			return err
		}
	}
	return nil
}

func (c *plannedCall) encode(request jsonValue, next func() (jsonValue, error, bool)) (err error) {
	if c.method == nil {
		return nil
	}
	c.method.Service.Note = printNote
	convert := func(part schema.Part, v jsonValue) ([]byte, error) {
		data, err := c.method.FromJSON(part, v.text)
		if fault, ok := errors.AsType[*reflection.InputError](err); ok {
			return nil, v.fault(fmt.Sprintf("does not fit %s at %s", c.method.FullName(), c.peer), fault)
		}
		return data, err
	}
	c.items = func(yield func([]byte, error) bool) {
		for v, err, ok := next(); ok; v, err, ok = next() {
			var item []byte
			if err == nil {
				item, err = convert(schema.In, v)
			}
			if !yield(item, err) {
				return
			}
		}
	}
	c.request, err = convert(schema.Request, request)
	return err
}

func (c *plannedCall) run(ctx context.Context) error {
	callCtx, metadata := rpc.ResponseMetadata(ctx)
	last := outcome{Address: c.peer.Addr()}
	var err error
	last.Response, err = c.exchange(callCtx)
	last.Done, last.Metadata = err == nil && last.Response == nil, metadata()
	if err != nil {
		last.Error = failureOf(err)
		last.Error.Marks = c.method.Service.Marks(ctx, c.peer, err)
		for _, mark := range last.Error.Marks {
			err = fmt.Errorf("%w [%s]", err, strings.TrimSpace(mark.Name+" "+string(mark.Value)))
		}
	}
	switch {
	case c.wrap:
		return cmp.Or(printValue(last, false), err)
	case last.Response != nil:
		return printJSON(last.Response, true)
	}
	return err
}

// exchange prints the items of a result stream, or returns the response.
func (c *plannedCall) exchange(ctx context.Context) (response []byte, _ error) {
	part := c.method.Result()
	for message, err := range c.method.Call(ctx, c.peer, c.request, c.items) {
		if err != nil {
			return nil, err
		}
		text, err := c.method.ToJSON(part, message)
		switch {
		case err != nil:
			err = fmt.Errorf("the call ran, but its result cannot be shown: %w", err)
		case part == schema.Response:
			response = text
		case c.wrap:
			err = printValue(outcome{Address: c.peer.Addr(), Item: text}, false)
		default:
			err = printJSON(text, false)
		}
		if err != nil {
			return nil, err
		}
	}
	if c.method.OneWay {
		return nil, c.peer.Flush(ctx)
	}
	return response, nil
}
