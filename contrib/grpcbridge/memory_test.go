package grpcbridge_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"io"
	"net/http"
	"runtime"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	heldSize = 256 << 10
	// One client gets half of the memory, which is four messages at most.
	heldLimit = 8 * heldSize
	heldCalls = 12
	overLimit = "memory limit"
)

func frontOfLargeResponses(t *testing.T) *front {
	t.Helper()
	large := make([]byte, heldSize)
	f := frontOfProbe(t, testsvc.Funcs{
		Call:       func(context.Context, []byte) ([]byte, error) { return large, nil },
		OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) { yield(large, nil) },
	}, rpc.Limit(rpc.Limits{Memory: heldLimit}))
	f.client.Transport.(*http.Transport).HTTP2 = &http.HTTP2Config{MaxReceiveBufferPerStream: 16 << 10}
	return f
}

// send returns once the response's headers have come. Headers are keys and values in turn.
func (f *front) send(ctx context.Context, path, kind string, body io.Reader, headers ...string) (*http.Response, error) {
	request, err := http.NewRequestWithContext(ctx, http.MethodPost, f.url+"/"+path, body)
	if err != nil {
		return nil, err
	}
	request.Header.Set("Content-Type", kind)
	for i := 0; i < len(headers); i += 2 {
		request.Header.Add(headers[i], headers[i+1])
	}
	return f.client.Do(request)
}

// refusedForMemory reads a response of any protocol.
func refusedForMemory(response *http.Response) bool {
	defer response.Body.Close()
	body, _ := io.ReadAll(response.Body) // one that breaks off is no refusal
	return strings.Contains(string(body)+response.Header.Get("Grpc-Message")+response.Trailer.Get("Grpc-Message"), overLimit)
}

func (f *front) awaitNothingHeld() {
	for (*engine.Node)(f.node).Usage().Memory != 0 {
		runtime.Gosched()
	}
}

func withField(number protowire.Number, size int) string {
	return string(protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), make([]byte, size)))
}

func TestUnreadResponsesCountAgainstMemory(t *testing.T) {
	for name, c := range map[string]struct {
		path, kind, body string
		most             int
	}{
		"gRPC":       {"testsvc.Probe/Echo", "application/grpc", envelope(""), 4},
		"gRPC-Web":   {"testsvc.Probe/Echo", "application/grpc-web", envelope(""), 4},
		"Connect":    {"testsvc.Probe/Echo", "application/proto", "", 4},
		"JSON":       {"testsvc.Probe/Echo", "application/json", "{}", 3},
		"a stream":   {"testsvc.Probe/Download", "application/grpc", envelope(""), 4},
		"reflection": {"grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "application/grpc", envelope(withField(1, heldSize/2)), 4},
	} {
		t.Run(name, func(t *testing.T) {
			f := frontOfLargeResponses(t)
			var unread []*http.Response
			for range heldCalls {
				response, err := f.send(t.Context(), c.path, c.kind, strings.NewReader(c.body), "Accept-Encoding", "identity") //nolint:bodyclose // refusedForMemory does
				f.ok(err)
				unread = append(unread, response)
			}
			_, err := f.another().call(t.Context(), "Echo", "")
			f.ok(err)
			held := 0
			for _, response := range unread {
				if !refusedForMemory(response) {
					held++
				}
			}
			if held < 2 || held > c.most {
				t.Errorf("%d unread responses were held, want 2 to %d", held, c.most)
			}
			f.awaitNothingHeld()
		})
	}
}

func TestUnfinishedRequestsCountAgainstMemory(t *testing.T) {
	message := withField(1, heldSize)
	for name, c := range map[string]struct{ path, kind, body string }{
		"part of a message": {"testsvc.Probe/Echo", "application/grpc", envelope(message)[:heldSize]},
		"no end":            {"testsvc.Probe/Echo", "application/grpc", envelope(message)},
		"part of an item":   {"testsvc.Probe/Upload", "application/grpc", envelope(message)[:heldSize]},
		"Connect":           {"testsvc.Probe/Echo", "application/proto", message},
	} {
		t.Run(name, func(t *testing.T) {
			f := frontOfLargeResponses(t)
			_, err := f.call(t.Context(), "Note", "") // the others share its connection
			f.ok(err)
			ctx, cancel := context.WithCancel(t.Context())
			defer cancel()
			refused := make(chan bool, heldCalls)
			for range heldCalls {
				rest, _ := io.Pipe()
				context.AfterFunc(ctx, func() { _ = rest.Close() })
				body := struct {
					io.Reader
					io.Closer
				}{io.MultiReader(strings.NewReader(c.body), rest), rest}
				go func() {
					response, err := f.send(ctx, c.path, c.kind, body) //nolint:bodyclose // refusedForMemory does
					refused <- err == nil && refusedForMemory(response)
				}()
			}
			for range heldCalls - 4 {
				if !<-refused {
					t.Error("a call ended for another reason than memory")
				}
			}
			cancel()
			f.awaitNothingHeld()
		})
	}
}

// connect-go inflates a call's one message, and keeps it until the request ends.
func TestRequestIsNotInflatedBeforeItEnds(t *testing.T) {
	var packed bytes.Buffer
	z := gzip.NewWriter(&packed)
	_, _ = z.Write([]byte(withField(1, 5000))) // a buffer's cannot fail
	_ = z.Close()
	node := frontNode(t)
	f := newFront(t, node, []*rpc.Export{testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.Parallel)}, grpcbridge.MaxRequestSize(1000))
	tooLargeInflated := "\x01" + envelope(packed.String())[1:]
	for rest, want := range map[string]string{"": "over the server's limit", "\x00": "the client sent more"} {
		response, err := f.send(t.Context(), "testsvc.Probe/Echo", "application/grpc-web", strings.NewReader(tooLargeInflated+rest), "Grpc-Encoding", "gzip")
		f.ok(err)
		f.has(response.Header.Get("Grpc-Message"), want)
		f.ok(response.Body.Close())
	}
}
