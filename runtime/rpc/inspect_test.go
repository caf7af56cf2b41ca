package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// inspector notes all that it is shown, and objects to a message that says "bad".
func (r *record) inspector(name string) rpc.Inspector {
	see := func(kind string) func(any) error {
		return func(message any) error {
			text := fmt.Sprintf("%s", message)
			if r.add(name + " " + kind + " " + text); strings.Contains(text, "bad "+kind) {
				return rpc.Errorf(rpc.InvalidArgument, "%s objects", name)
			}
			return nil
		}
	}
	return func(context.Context, rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{Request: see("request"), Response: see("response"), End: func(err error) error {
			r.add(name + " end " + rpc.CodeOf(err).String())
			return nil
		}}
	}
}

func TestInspectorsSeeMessagesInOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		var seen record
		server := w.node(rpc.InspectIncoming(seen.inspector("node")))
		testsvc.RegisterProbe(server, testsvc.Funcs{Call: seen.handler}, rpc.OnLoop, rpc.Inspect(seen.inspector("service")))
		w.ok(server.Listen(":0"))
		peer := w.peer(server, rpc.InspectOutgoing(seen.inspector("caller")))
		want := []string{
			"caller request {hi}", "node request {hi}", "service request {hi}", "hi",
			"service response hi", "node response hi", "service end OK", "node end OK", "caller response hi", "caller end OK",
		}
		w.ok(w.echo(peer, "hi"))
		w.saw(&seen, want...)
		w.ok(w.outcome(w.start(w.ctx, peer, "hi")))
		w.saw(&seen, append(want, want...)...)
	})
}

func TestInspectorsObject(t *testing.T) {
	for side, inspect := range map[string]func(rpc.Inspector) rpc.NodeOption{"caller": rpc.InspectOutgoing, "server": rpc.InspectIncoming} {
		t.Run(side, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var seen, ran record
				option := inspect(seen.inspector("it")) // it does nothing on the other side
				peer := w.peer(w.server(rpc.Parallel, ran.handler, option), option)
				w.fails(w.echo(peer, "bad request"), rpc.InvalidArgument, notExecuted, "it objects")
				w.fails(w.echo(peer, "bad response"), rpc.InvalidArgument, mayHaveRun, "it objects")
				w.saw(&ran, "bad response")
				w.saw(&seen, "it request {bad request}", "it end InvalidArgument",
					"it request {bad response}", "it response bad response", "it end InvalidArgument")

				probe := testsvc.NewProbeClient(peer)
				_, err := probe.Upload(w.ctx, itemsOf(nil, "a", "bad request", "b"))
				if rpc.CodeOf(err) != rpc.InvalidArgument {
					w.Errorf("a bad item of a request stream gave %v", err)
				}
				var got []string
				for item, err := range probe.Chat(w.ctx, itemsOf(nil, "a", "bad response", "b")) {
					got = append(got, string(item)+" "+rpc.CodeOf(err).String())
				}
				if want := "[a OK  InvalidArgument]"; fmt.Sprint(got) != want {
					w.Errorf("a response stream with a bad item gave %q, want %s", got, want)
				}
			})
		})
	}
}

func TestInspectorReplacesTheError(t *testing.T) {
	hide := func(context.Context, rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{End: func(err error) error {
			if errors.Is(err, testsvc.ErrMissing) {
				return rpc.Errorf(rpc.PermissionDenied, "no comment")
			}
			return nil
		}}
	}
	fail := func(_ context.Context, data []byte) ([]byte, error) {
		if string(data) == "missing" {
			return nil, testsvc.ErrMissing
		}
		return nil, rpc.Errorf(rpc.Aborted, "try again")
	}
	inWorld(t, func(w *world) {
		for _, option := range []rpc.NodeOption{rpc.InspectIncoming(hide), rpc.InspectOutgoing(hide)} {
			peer := w.peer(w.server(rpc.OnLoop, fail, option), option)
			err := w.echo(peer, "missing")
			if w.fails(err, rpc.PermissionDenied, mayHaveRun, "no comment"); errors.Is(err, testsvc.ErrMissing) {
				w.Errorf("%v still has the mark of the error that it replaced", err)
			}
			w.fails(w.echo(peer, "other"), rpc.Aborted, mayHaveRun, "try again")
		}
	})
}

func TestInspectorPanicFailsOneCall(t *testing.T) {
	crash := func(context.Context, rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{Response: func(message any) error {
			if string(message.([]byte)) == "crash" {
				panic("a secret")
			}
			return nil
		}}
	}
	inWorld(t, func(w *world) {
		for _, option := range []rpc.NodeOption{rpc.InspectIncoming(crash), rpc.InspectOutgoing(crash)} {
			peer := w.peer(w.server(rpc.OnLoop, nil, option), option)
			w.fails(w.echo(peer, "crash"), rpc.Internal, mayHaveRun, "an inspector panicked")
			w.ok(w.echo(peer, "fine"))
		}
		if got := strings.Count(w.log.String(), "a secret"); got == 0 {
			w.Errorf("the log lacks the panic:\n%s", w.log.String())
		}
	})
}

func TestInspectorSeesOneWayCalls(t *testing.T) {
	inWorld(t, func(w *world) {
		var seen record
		peer := w.peer(w.server(rpc.OnLoop, seen.handler, rpc.InspectIncoming(seen.inspector("it"))))
		w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, []byte("hi")))
		w.ok(peer.Flush(w.ctx))
		w.saw(&seen, "it request {hi}", "hi", "it end OK")
		w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, []byte("bad request")))
		if err := peer.Flush(w.ctx); err == nil || !strings.Contains(err.Error(), "it objects") {
			w.Errorf("Flush returned %v", err)
		}
	})
}
