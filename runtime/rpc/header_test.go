package rpc_test

import (
	"context"
	"errors"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func headerThenTrailer(ctx context.Context) error {
	return errors.Join(rpc.AddResponseMetadata(ctx, "k", "header"), rpc.SendResponseMetadata(ctx), rpc.AddResponseMetadata(ctx, "k", "trailer"))
}

func TestResponseMetadataCanGoAhead(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.serverAt(":0", rpc.Parallel, testsvc.Funcs{
			Call: func(ctx context.Context, _ []byte) ([]byte, error) { return nil, headerThenTrailer(ctx) },
			OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
				err := headerThenTrailer(ctx)
				<-w.gate
				yield(nil, errors.Join(err, rpc.SendResponseMetadata(ctx)))
			},
		})
		client := testsvc.NewProbeClient(w.node().Group(server.Addr()))
		ctx, metadata := rpc.ResponseMetadata(w.ctx)
		has := func(want ...string) {
			w.Helper()
			if got := metadata()["k"]; !slices.Equal(got, want) {
				w.Errorf("got %q, want %q", got, want)
			}
		}
		ended := make(chan error)
		go func() {
			_, err := collect(client.Download(ctx, nil))
			ended <- err
		}()
		synctest.Wait()
		has("header")
		w.gate <- struct{}{}
		w.fails(<-ended, rpc.FailedPrecondition, false, "only once")
		has("header", "trailer")

		_, err := client.Echo(ctx, nil)
		w.ok(err)
		has("header", "trailer", "header", "trailer")
		w.fails(rpc.SendResponseMetadata(w.ctx), rpc.FailedPrecondition, false, "not a handler's")
	})
}

func TestAnOlderCallerGetsTheHeaderInTheReply(t *testing.T) {
	frames := opening(t)
	var hello []byte
	if err := frame.Fields(frames[0].Payload, func(f frame.Field) {
		if f.Number != 1 { // the features
			hello = frame.AppendNumber(hello, byte(f.Number), f.Value)
		}
	}); err != nil {
		t.Fatal(err)
	}
	frames[0].Payload = hello
	runWorld(t, true, func(w *world) {
		server := w.node(rpc.InterceptIncoming(func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
			if !call.Streaming {
				return ctx, nil, nil
			}
			return ctx, nil, headerThenTrailer(ctx)
		}))
		testsvc.RegisterProbe(server, testsvc.Funcs{}, rpc.Parallel)
		w.ok(server.Listen(":0"))
		lane := w.rawDial(server).Lanes()[0]
		_, err := lane.Write(encode(frames...))
		w.ok(err)
		var f frame.Frame
		for r := frame.NewReader(lane); f.Metadata == nil; {
			w.ok(r.Read(&f))
		}
		if got := string(f.Metadata); f.Kind != frame.Reply || got != "\n\x01k\x12\x06header\x18\x01\n\x01k\x12\atrailer" {
			w.Errorf("got %q in a frame of kind %d", got, f.Kind)
		}
	})
}
