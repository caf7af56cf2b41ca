package grpcbridge_test

import (
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/grpc"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/shelf"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/shelf/shelfrpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type mirrorShelf struct{}

func (mirrorShelf) Look(_ context.Context, item *shelf.Item) (*shelf.Item, error) { return item, nil }
func (mirrorShelf) Put(_ context.Context, item *shelf.Item) (*shelf.Item, error)  { return item, nil }

func TestHandlerTakesGETOnlyWithoutSideEffects(t *testing.T) {
	node := frontNode(t)
	f := newFront(t, node, []*rpc.Export{shelfrpc.RegisterShelf(node, mirrorShelf{}, rpc.OnLoop)}, grpcbridge.MaxRequestSize(100))
	get := func(method, name string) string {
		query := url.Values{"encoding": {"json"}, "message": {`{"name": "` + name + `"}`}}
		response, err := http.Get(f.url + "/shelf.Shelf/" + method + "?" + query.Encode())
		f.ok(err)
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		f.ok(err)
		return response.Status + string(body)
	}
	f.has(get("Look", "tea"), `200 OK{"name":"tea"}`)
	f.has(get("Look", strings.Repeat("tea", 50)), "resource_exhausted")
	f.has(get("Put", "tea"), "405")

	look := connect.NewClient[shelf.Item, shelf.Item](f.client, f.url+"/shelf.Shelf/Look", connect.WithIdempotency(connect.IdempotencyNoSideEffects), connect.WithHTTPGet())
	request := connect.NewRequest(&shelf.Item{Name: "jam"})
	response, err := look.CallUnary(t.Context(), request)
	f.ok(err)
	f.same(request.HTTPMethod()+" "+response.Msg.Name, "GET jam")
}

func TestMountShowsInterceptorsGeneratedTypes(t *testing.T) {
	node, seen := frontNode(t), make(chan string, 2)
	server := grpc.NewServer(tapping(func(message any) error {
		seen <- fmt.Sprintf("%T ", message)
		return nil
	})...)
	f := mountOn(t, server, node, []*rpc.Export{shelfrpc.RegisterShelf(node, mirrorShelf{}, rpc.OnLoop)})
	var reply shelf.Item
	f.ok(f.grpcGo().Invoke(t.Context(), "/shelf.Shelf/Put", &shelf.Item{Name: "jam"}, &reply))
	f.same(<-seen+<-seen+reply.Name, "*shelf.Item *shelf.Item jam")
}
