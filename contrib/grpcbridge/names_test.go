package grpcbridge_test

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"connectrpc.com/connect"

	namesake "github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/namesake"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestHandlerServesPackagesOfOneName(t *testing.T) {
	node := frontNode(t)
	menu, safe := sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop), sample.RegisterSafe(node, sample.Kitchen{}, rpc.OnLoop)
	shop := namesake.RegisterShop(node, namesake.Packer{}, rpc.OnLoop)
	for _, exports := range [][]*rpc.Export{{menu, safe, shop}, {shop, menu, safe}} {
		f := newFront(t, node, exports)
		f.has(f.post("sample.Menu/Total", "application/connect+json", strings.NewReader(envelope(`{"cents":10}`)), "Rpcgen-Request", `{"tip": 7}`), `{"cents":17}`)
		f.has(f.post("sample.Shop/Pack", "application/connect+json", strings.NewReader(envelope(`{"inches":9}`)), "Rpcgen-Request", `{"order": {"label": "blue"}}`), `{"blue":{"inches":9}}`)
	}
}

type failingMenu struct {
	sample.Kitchen
	failures <-chan error
}

func (m failingMenu) Get(context.Context, string) (sample.Dish, error) {
	return sample.Dish{}, <-m.failures
}

func TestHandlerSendsMarkedErrorsAsDetails(t *testing.T) {
	node, failures := frontNode(t), make(chan error, 1)
	f := newFront(t, node, []*rpc.Export{sample.RegisterMenu(node, failingMenu{failures: failures}, rpc.Parallel)})
	f.eachProtocol(func(f *front) {
		check := func(sent error, text, details string) {
			f.Helper()
			failures <- rpc.Errorf(rpc.Aborted, "%w", sent)
			_, err := f.call(f.Context(), "sample.Menu/Get", "")
			f.fails(err, connect.CodeAborted, text)
			got := ""
			if status, ok := errors.AsType[*connect.Error](err); ok {
				for _, d := range status.Details() {
					got += d.Type() + " " + string(d.Bytes())
				}
			}
			f.same(got, details)
		}
		check(sample.ErrClosed, "the kitchen is closed", "google.rpc.ErrorInfo \x0a\x09ErrClosed\x12\x06sample")
		check(&sample.SoldOut{Instead: "tea"}, "sold out", "sample.SoldOut \x0a\x03tea")
		check(&sample.SoldOut{Instead: strings.Repeat("tea", 9000)}, "sold out (details over the size limit", "")
		check(context.Canceled, "canceled", "")
	})

	failures <- fmt.Errorf("%s%w", strings.Repeat("long", 9000), &sample.SoldOut{Instead: strings.Repeat("tea", 1000)})
	request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, f.url+"/sample.Menu/Get", strings.NewReader(envelope("")))
	f.ok(err)
	request.Header.Set("Content-Type", "application/grpc-web")
	response, err := f.client.Do(request)
	f.ok(err)
	defer response.Body.Close()
	if size := len(fmt.Sprint(response.Header)); size > 7<<10 || response.Header.Get("Grpc-Status-Details-Bin") == "" {
		t.Errorf("a status of %d bytes: %.200v", size, response.Header)
	}
}
