package grpcbridge_test

import (
	"context"
	"iter"
	"net/http"
	"testing"
	"time"

	"connectrpc.com/connect"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// another returns f for a client with a connection of its own.
func (f *front) another() *front {
	g, transport := *f, f.client.Transport.(*http.Transport).Clone()
	f.Cleanup(transport.CloseIdleConnections)
	g.client = &http.Client{Transport: transport}
	return &g
}

// hold leaves a chat open, and returns why if the server refuses it.
func (f *front) hold() error {
	chat := f.method("Chat").CallBidiStream(f.Context())
	f.Cleanup(func() { _ = chat.CloseRequest() })
	_ = chat.Send(new(blob)) // Receive has the cause
	_, err := chat.Receive()
	return err
}

// waits reports whether a call gets no answer within d.
func (f *front) waits(d time.Duration) bool {
	ctx, cancel := context.WithTimeout(f.Context(), d)
	defer cancel()
	_, err := f.call(ctx, "Echo", "")
	if connect.CodeOf(err) == connect.CodeDeadlineExceeded {
		return true
	}
	f.ok(err)
	return false
}

func TestHandlerLimitsEachClientApart(t *testing.T) {
	for name, limits := range map[string]rpc.Limits{"streams": {ConnectionStreams: 2, Connections: 1}, "handlers": {ConnectionHandlers: 2}} {
		t.Run(name, func(t *testing.T) {
			greedy := frontOfProbe(t, testsvc.Funcs{}, rpc.Limit(limits))
			greedy.ok(greedy.hold())
			greedy.ok(greedy.hold())
			if name == "streams" {
				greedy.fails(greedy.hold(), connect.CodeResourceExhausted, "limit is 2")
			} else if !greedy.waits(100 * time.Millisecond) {
				t.Error("a third handler ran")
			}
			greedy.ok(greedy.another().hold())
		})
	}
}

func TestHandlerKeepsMemoryForOtherClients(t *testing.T) {
	greedy := frontOfProbe(t, testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) {
		return nil, nil
	}, OnUpload: func(ctx context.Context, _ iter.Seq2[[]byte, error]) ([]byte, error) {
		<-ctx.Done()
		return nil, ctx.Err()
	}}, rpc.Limit(rpc.Limits{Message: 1 << 20, Memory: 8 << 20}))
	item, refused := &blob{Value: make([]byte, 300<<10)}, make(chan error, 30)
	for range cap(refused) {
		go func() {
			upload := greedy.method("Upload").CallClientStream(t.Context())
			_ = upload.Send(item) // CloseAndReceive has the cause
			_, err := upload.CloseAndReceive()
			refused <- err
		}()
	}
	// One peer gets half of the memory, which is 13 items, and its budget lets 3 more into the node.
	for range cap(refused) - 16 {
		greedy.fails(<-refused, connect.CodeResourceExhausted, "memory limit")
	}
	_, err := greedy.another().call(t.Context(), "Echo", string(item.Value))
	greedy.ok(err)
}

func TestHandlerLimitsOneWayCallsOfEachClientApart(t *testing.T) {
	greedy := frontOfProbe(t, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
		if len(data) > 0 {
			<-ctx.Done()
		}
		return nil, nil
	}}, rpc.Limit(rpc.Limits{ConnectionHandlers: 1}))
	_, err := greedy.call(t.Context(), "Note", "stay")
	greedy.ok(err)
	if !greedy.waits(100 * time.Millisecond) {
		t.Error("a second handler ran")
	}
	_, err = greedy.another().call(t.Context(), "Echo", "")
	greedy.ok(err)
}
