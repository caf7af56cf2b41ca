package grpcbridge_test

import (
	"bytes"
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/sample"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestHandlerServesEveryShape(t *testing.T) {
	for name, mode := range map[string]rpc.Mode{"loop": rpc.OnLoop, "parallel": rpc.Parallel} {
		t.Run(name, func(t *testing.T) {
			node := frontNode(t)
			newFront(t, node, []*rpc.Export{testsvc.RegisterProbe(node, testsvc.Funcs{}, mode)}).eachProtocol((*front).callEveryShape)
		})
	}
}

func (f *front) callEveryShape() {
	chat, upload, all := f.method("Chat").CallBidiStream(f.Context()), f.method("Upload").CallClientStream(f.Context()), ""
	for _, data := range []string{"a", "", strings.Repeat("large", 60_000)} {
		item := wrapperspb.Bytes([]byte(data))
		got, err := f.call(f.Context(), "Echo", data)
		f.ok(err)
		f.same(got, data)

		download, err := f.method("Download").CallServerStream(f.Context(), connect.NewRequest(item))
		f.ok(err)
		if !download.Receive() || string(download.Msg().Value) != data || download.Receive() || download.Err() != nil {
			f.Errorf("the download of %d bytes is wrong: %v", len(data), download.Err())
		}

		f.ok(chat.Send(item))
		reply, err := chat.Receive()
		f.ok(err)
		f.same(string(reply.Value), data)
		f.ok(upload.Send(item))
		all += data
	}
	f.ok(chat.CloseRequest())
	if _, err := chat.Receive(); !errors.Is(err, io.EOF) {
		f.Errorf("the chat ended with %v", err)
	}
	joined, err := upload.CloseAndReceive()
	f.ok(err)
	f.same(string(joined.Msg.Value), all)
}

func TestHandlerAnswersAOneWayCallWhenItStarts(t *testing.T) {
	proceed, ran := make(chan struct{}), make(chan string)
	f := frontOfProbe(t, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
		<-proceed
		ran <- fmt.Sprintf("%s %v", data, ctx.Err())
		return nil, nil
	}})
	f.same(f.post("testsvc.Probe/Note", "application/json", strings.NewReader(`{"data": "aGk="}`)), "{}")
	close(proceed)
	f.same(<-ran, "hi <nil>")
}

func TestHandlerTakesParametersBesideAStream(t *testing.T) {
	node := frontNode(t)
	f := newFront(t, node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	for want, headers := range map[string][]string{
		`{"cents":30}`:     nil,
		`{"cents":37}`:     {"Rpcgen-Request", `{"tip": 7}`},
		`{"cents":35}`:     {"Rpcgen-Request-Bin", connect.EncodeBinaryHeader([]byte{8, 5})},
		"MenuTotalRequest": {"Rpcgen-Request", `{"tip": "some"}`},
		"illegal base64":   {"Rpcgen-Request-Bin", "!"},
		"takes one":        {"Rpcgen-Request-Bin", "", "Rpcgen-Request", "{}"},
	} {
		f.has(f.post("sample.Menu/Total", "application/connect+json", strings.NewReader(envelope(`{"cents":10}`)+envelope(`{"cents":20}`)), headers...), want)
	}
}

func TestHandlerSpeaksJSON(t *testing.T) {
	node := frontNode(t)
	f := newFront(t, node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	for body, want := range map[string]string{
		`{"name": "soup"}`:                       `"cents":450`,
		"\uFEFF{\r\n\"name\": \"soup\"\r\n}\r\n": `"cents":450`,
		`{"name": "soup", "newer": 1}`:           `"cents":450`,
		`{"name": "pie"}`:                        `{"code":"not_found","message":"there is no pie"}`,
		`{"name": 1}`:                            "invalid_argument",
		``:                                       "invalid_argument",
	} {
		f.has(f.post("sample.Menu/Get", "application/json; charset=utf-8", strings.NewReader(body)), want)
	}
}

func TestHandlerSpeaksGRPCWebAsText(t *testing.T) {
	f, text := frontOfProbe(t, testsvc.Funcs{}), func(s string) string { return base64.StdEncoding.EncodeToString([]byte(s)) }
	message := envelope("\x0a\x03abc")
	for cut := range message {
		body := text(message[:cut]) + text(message[cut:]) + "\r\n"
		f.same(f.post("testsvc.Probe/Download", "application/grpc-web-text", strings.NewReader(body)), text(message)+text("\x80\x00\x00\x00\x10grpc-status: 0\r\n"))
	}
	for body, status := range map[string]string{text(message) + "AA": "13", "!!!!": "13", text("\x00\xff\xff\xff\xff"): "8"} {
		response, err := f.client.Post(f.url+"/testsvc.Probe/Upload", "application/grpc-web-text+proto", strings.NewReader(body))
		f.ok(err)
		f.same(response.Header.Get("Content-Type")+response.Header.Get("Grpc-Status"), "application/grpc-web-text+proto"+status)
		f.ok(response.Body.Close())
	}
}

func TestHandlerAnswersTextBeforeTheRequestEnds(t *testing.T) {
	f, item := frontOfProbe(t, testsvc.Funcs{}), base64.StdEncoding.EncodeToString([]byte(envelope("\x0a\x03abc")))
	body, client := io.Pipe()
	defer client.Close()
	go func() { _, _ = io.WriteString(client, item+"\r\n") }()
	response, err := f.send(t.Context(), "testsvc.Probe/Chat", "application/grpc-web-text", body)
	f.ok(err)
	defer response.Body.Close()
	echo := make([]byte, len(item))
	_, err = io.ReadFull(response.Body, echo)
	f.ok(err)
	f.same(string(echo), item)
}

func TestHandlerCompressesForGRPCOnlyInAnswerToCompression(t *testing.T) {
	f := frontOfProbe(t, testsvc.Funcs{})
	for _, c := range []struct{ kind, sent, want string }{
		{"application/grpc", "identity", ""},
		{"application/grpc+proto", "gzip", "gzip"},
		{"application/grpc-web", "identity", "gzip"},
	} {
		response, err := f.send(t.Context(), "testsvc.Probe/Echo", c.kind, strings.NewReader(envelope(withField(1, 5000))),
			"Grpc-Accept-Encoding", "identity, gzip", "Grpc-Encoding", c.sent)
		f.ok(err)
		f.same(response.Header.Get("Grpc-Encoding"), c.want)
		f.ok(response.Body.Close())
	}
}

func TestHandlerSendsABurstOfItemsWithoutWaitingForMore(t *testing.T) {
	const burst = 1000
	frontOfProbe(t, testsvc.Funcs{OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
		for i := 0; i < burst && yield(fmt.Append(nil, i), nil); i++ {
		}
		<-ctx.Done()
	}}).eachProtocol(func(f *front) {
		download, err := f.method("Download").CallServerStream(f.Context(), connect.NewRequest(new(blob)))
		f.ok(err)
		defer download.Close()
		for i := range burst {
			if !download.Receive() {
				f.Fatal(download.Err())
			}
			f.same(string(download.Msg().Value), fmt.Sprint(i))
		}
	})
}

func TestHandlerLetsMiddlewareAddMetadata(t *testing.T) {
	node := frontNode(t)
	probe := testsvc.RegisterProbe(node, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
		return nil, errors.New("for " + rpc.RequestMetadata(ctx).Get("user"))
	}}, rpc.OnLoop)
	handler, err := grpcbridge.NewHandler(node, []*rpc.Export{probe})
	if err != nil {
		t.Fatal(err)
	}
	request := httptest.NewRequestWithContext(rpc.WithMetadata(t.Context(), "user", "guest"), http.MethodPost, "/testsvc.Probe/Echo", strings.NewReader("{}"))
	request.Header = http.Header{"Content-Type": {"application/json"}, "User": {"root"}}
	response := httptest.NewRecorder()
	handler.ServeHTTP(response, request)
	if got := response.Body.String(); !strings.Contains(got, "for guest") {
		t.Errorf("got %s", got)
	}
}

func TestHandlerMapsErrors(t *testing.T) {
	var log bytes.Buffer
	failures := make(chan error, 1)
	f := frontOfProbe(t, testsvc.Funcs{Call: func(_ context.Context, data []byte) ([]byte, error) {
		if len(data) > 0 {
			panic(string(data))
		}
		return nil, <-failures
	}}, rpc.Logger(slog.New(slog.NewTextHandler(&log, nil))))
	f.eachProtocol(func(f *front) {
		check := func(sent error, code connect.Code, text string) {
			failures <- sent
			_, err := f.call(f.Context(), "Echo", "")
			f.same(fmt.Sprint(err), code.String()+": "+text)
		}
		for code := rpc.Canceled; code <= rpc.Unauthenticated; code++ {
			check(rpc.Errorf(code, "100%% ☺\r\nwrong"), connect.Code(code), "100% ☺\r\nwrong")
		}
		check(errors.New("plain \xff"), connect.CodeUnknown, "plain \uFFFD")
		check(errors.New(strings.Repeat("é", 9000)), connect.CodeUnknown, strings.Repeat("é", 1024)+"... (cut)")
		_, err := f.call(f.Context(), "Echo", "secret")
		f.same(fmt.Sprint(err), "internal: the handler of testsvc.Probe/Echo panicked; the server's log has the details")
	})
	f.ok(f.node.Close())
	f.has(log.String(), "secret")
}

func TestHandlerPassesDeadlineAndCancellation(t *testing.T) {
	started := make(chan context.Context)
	frontOfProbe(t, testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
		started <- ctx
		<-ctx.Done()
		return nil, ctx.Err()
	}}).eachProtocol(func(f *front) {
		ctx, cancel := context.WithTimeout(f.Context(), time.Hour)
		failed := make(chan error)
		go func() {
			_, err := f.call(ctx, "Echo", "")
			failed <- err
		}()
		served := <-started
		if deadline, _ := served.Deadline(); time.Until(deadline).Round(10*time.Minute) != time.Hour {
			f.Errorf("the handler's deadline is %v", deadline)
		}
		cancel()
		<-served.Done()
		f.fails(<-failed, connect.CodeCanceled, "")
	})
}

func TestHandlerEndsARequestStreamThatStaysOpen(t *testing.T) {
	f := frontOfProbe(t, testsvc.Funcs{OnUpload: func(ctx context.Context, _ iter.Seq2[[]byte, error]) ([]byte, error) {
		if _, timed := ctx.Deadline(); timed {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		return []byte("enough"), nil
	}})
	for want, headers := range map[string][]string{"enough": nil, "deadline_exceeded": {"Connect-Timeout-Ms", "20"}, "invalid_argument": {"K-Bin", "!"}} {
		body, open := io.Pipe()
		defer open.Close()
		f.has(f.post("testsvc.Probe/Upload", "application/connect+proto", io.MultiReader(strings.NewReader(envelope("")), body), headers...), want)
	}
	stream := f.method("Upload").CallClientStream(f.Context())
	f.ok(stream.Send(nil))
	conn, err := stream.Conn()
	f.ok(err)
	var reply blob
	f.ok(conn.Receive(&reply))
	f.same(string(reply.Value), "enough")
	f.ok(conn.CloseRequest())
}

func TestHandlerNeverCompletesABrokenStream(t *testing.T) {
	f := frontOfProbe(t, testsvc.Funcs{})
	whole := envelope("\x0a\x02hi")
	for cut := 1; cut < len(whole); cut++ {
		f.has(f.post("testsvc.Probe/Upload", "application/connect+proto", strings.NewReader(whole+whole[:cut])), `"error"`)
	}
	f.has(f.post("testsvc.Probe/Upload", "application/connect+proto", strings.NewReader(envelope("\x0a\x09"))), "invalid_argument")
}

func TestHandlerMapsMetadata(t *testing.T) {
	proceed := make(chan struct{})
	echo := func(ctx context.Context) error {
		got := rpc.RequestMetadata(ctx)
		return errors.Join(
			rpc.AddResponseMetadata(ctx, "both", strings.Join(got["text"], "+")+got.Get("content-type")),
			rpc.AddResponseMetadata(ctx, "from", got["grpc-client-addr"][0][:9]+fmt.Sprint(len(got["grpc-client-addr"]))),
			rpc.SendResponseMetadata(ctx),
			rpc.AddResponseMetadata(ctx, "both", "late"),
			rpc.AddResponseMetadata(ctx, "raw-bin", strings.Join(got["raw-bin"], "")))
	}
	frontOfProbe(t, testsvc.Funcs{
		Call: func(ctx context.Context, _ []byte) ([]byte, error) { return nil, echo(ctx) },
		OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
			err := echo(ctx)
			<-proceed
			yield(nil, errors.Join(err, rpc.Errorf(rpc.Aborted, "the end")))
		},
	}).eachProtocol(func(f *front) {
		request := func() *connect.Request[blob] {
			r := connect.NewRequest(new(blob))
			r.Header()["Text"], r.Header()["Raw-Bin"], r.Header()["Grpc-Client-Addr"] = []string{"a", "b"}, []string{"AA==, /w"}, []string{"forged"}
			return r
		}
		check := func(header, trailer http.Header) {
			f.same(fmt.Sprint(header["Both"], header["From"], trailer["Both"], trailer["From"], trailer["Raw-Bin"]), "[a+b] [127.0.0.11] [late] [] [AP8]")
		}
		response, err := f.method("Echo").CallUnary(f.Context(), request())
		f.ok(err)
		check(response.Header(), response.Trailer())

		stream, err := f.method("Download").CallServerStream(f.Context(), request())
		f.ok(err)
		header := stream.ResponseHeader() // waits, while the handler does
		proceed <- struct{}{}
		stream.Receive()
		f.fails(stream.Err(), connect.CodeAborted, "the end")
		check(header, stream.ResponseTrailer())
	})
}

func TestHandlerReportsMetadataThatCannotTravel(t *testing.T) {
	f := frontOfProbe(t, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
		key, value, _ := strings.Cut(string(data), "=")
		return nil, rpc.AddResponseMetadata(ctx, key, value)
	}}, rpc.Logger(slog.New(slog.DiscardHandler)))
	for pair, why := range map[string]string{"a b=1": "only letters", "grpc-status=0": "reserved", "k=a\r\nb: c": "-bin", "k= a": "-bin"} {
		_, err := f.call(f.Context(), "Echo", pair)
		f.fails(err, connect.CodeInternal, why)
	}
	response, err := f.method("Echo").CallUnary(f.Context(), connect.NewRequest(wrapperspb.Bytes([]byte("cache-control=no-store"))))
	f.ok(err)
	f.same(response.Header().Get("Cache-Control"), "no-store")
	f.has(f.post("testsvc.Probe/Echo", "application/json", strings.NewReader("{}"), "K-Bin", "!"), "invalid_argument", "k-bin")
	f.has(f.post("testsvc.Probe/Echo", "application/json", strings.NewReader("{}"), "K-Bin", strings.Repeat(",", 500_000)), "resource_exhausted")
}

func TestHandlerLimitsRequests(t *testing.T) {
	const limit = 10_000
	node := frontNode(t)
	f := newFront(t, node, []*rpc.Export{testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.Parallel)}, grpcbridge.MaxRequestSize(limit))
	f.eachProtocol(func(f *front) {
		for _, compression := range []string{"identity", "gzip"} {
			echo := f.method("Echo", connect.WithSendCompression(compression))
			_, err := echo.CallUnary(f.Context(), connect.NewRequest(wrapperspb.Bytes(make([]byte, limit-3))))
			f.ok(err)
			_, err = echo.CallUnary(f.Context(), connect.NewRequest(wrapperspb.Bytes(make([]byte, limit-2))))
			f.fails(err, connect.CodeResourceExhausted, "10000")
		}
	})
	// The size alone is enough: the message never comes.
	body, open := io.Pipe()
	defer open.Close()
	request, err := http.NewRequestWithContext(f.Context(), http.MethodPost, f.url+"/testsvc.Probe/Upload", body)
	f.ok(err)
	go func() { _, _ = io.WriteString(open, "\x00\xff\xff\xff\xff") }()
	request.Header.Set("Content-Type", "application/grpc-web")
	response, err := f.client.Do(request)
	f.ok(err)
	defer response.Body.Close()
	f.same(response.Header.Get("Grpc-Status"), "8")
	f.has(f.post("testsvc.Probe/Echo", "application/json", io.MultiReader(strings.NewReader(strings.Repeat(" ", 2*limit)))), "resource_exhausted")
}

func TestHandlerCallsUnderItsIdentity(t *testing.T) {
	node := frontNode(t,
		rpc.InterceptOutgoing(func(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
			return rpc.WithMetadata(ctx, "token", "the node's own"), nil, nil
		}),
		rpc.InterceptIncoming(func(ctx context.Context, call rpc.CallInfo) (context.Context, func(error), error) {
			if call.Method == "Read" {
				return nil, nil, rpc.Errorf(rpc.Unauthenticated, "not for %s", call.Peer.Identity())
			}
			return ctx, nil, nil
		}))
	who := testsvc.Funcs{Call: func(ctx context.Context, _ []byte) ([]byte, error) {
		return []byte(rpc.Caller(ctx).Identity() + rpc.RequestMetadata(ctx).Get("token")), nil
	}}
	probe, other := testsvc.RegisterProbe(node, who, rpc.OnLoop), testsvc.RegisterOther(node, who, rpc.OnLoop, rpc.Allow("admin"))
	f := newFront(t, node, []*rpc.Export{probe})
	got, err := f.call(f.Context(), "Echo", "")
	f.ok(err)
	f.same(got, "gRPC")
	_, err = f.call(f.Context(), "Read", "")
	f.fails(err, connect.CodeUnauthenticated, "not for gRPC")
	got, err = newFront(t, node, []*rpc.Export{other}, grpcbridge.Identity("admin")).call(f.Context(), "testsvc.Other/Echo", "")
	f.ok(err)
	f.same(got, "admin")
	if callers := node.Callers().Peers(); len(callers) > 0 {
		t.Errorf("the node's callers are %v", callers)
	}

	refused := func(want string, export *rpc.Export, options ...grpcbridge.HandlerOption) {
		_, err := grpcbridge.NewHandler(node, []*rpc.Export{export}, options...)
		f.has(fmt.Sprint(err), want)
	}
	refused(`testsvc.Other does not allow the identity "guest"`, other, grpcbridge.Identity("guest"))
	refused("cannot be empty", probe, grpcbridge.Identity(""))
	refused("above zero", probe, grpcbridge.MaxRequestSize(0))
	refused("not registered", nil)
	refused("not registered", testsvc.RegisterProbe(frontNode(t), who, rpc.OnLoop))
}

func TestHandlerFollowsTheNode(t *testing.T) {
	started, proceed := make(chan struct{}), make(chan struct{})
	f := frontOfProbe(t, testsvc.Funcs{Call: func(_ context.Context, data []byte) ([]byte, error) {
		close(started)
		<-proceed
		return data, nil
	}}, rpc.Limit(rpc.Limits{Handlers: 1}))
	watch, err := f.method("grpc.health.v1.Health/Watch").CallServerStream(f.Context(), connect.NewRequest(wrapperspb.Bytes([]byte("testsvc.Probe"))))
	f.ok(err)
	health := func(want string) {
		t.Helper()
		if !watch.Receive() {
			t.Fatal(watch.Err())
		}
		f.same(string(watch.Msg().ProtoReflect().GetUnknown()), map[string]string{"SERVING": "\x08\x01", "NOT_SERVING": "\x08\x02"}[want])
		f.has(f.post("grpc.health.v1.Health/Check", "application/json", strings.NewReader(`{"service": "testsvc.Probe"}`)), `"`+want)
	}
	health("SERVING")
	f.probe.Withdraw()
	_, err = f.call(f.Context(), "Echo", "")
	f.fails(err, connect.CodeUnavailable, "withdrawn")
	health("NOT_SERVING")
	f.probe.Restore()
	health("SERVING")

	finished := make(chan error, 2)
	go func() {
		_, err := f.call(f.Context(), "Echo", "")
		finished <- err
	}()
	<-started
	if !f.waits(100 * time.Millisecond) {
		t.Error("a second handler ran")
	}

	go func() { finished <- f.node.Shutdown(f.Context()) }()
	health("NOT_SERVING")
	watch.Receive()
	f.fails(watch.Err(), connect.CodeUnavailable, "shutting down")
	_, err = f.call(f.Context(), "Echo", "")
	f.fails(err, connect.CodeUnavailable, "shutting down")
	close(proceed)
	f.ok(errors.Join(<-finished, <-finished))
}

func TestHandlerFailsOpenCallsWhenTheNodeCloses(t *testing.T) {
	f := frontOfProbe(t, testsvc.Funcs{})
	chat := f.method("Chat").CallBidiStream(f.Context())
	f.ok(chat.Send(new(blob)))
	_, err := chat.Receive()
	f.ok(err)
	f.ok(f.node.Close())
	_, err = chat.Receive()
	f.fails(err, connect.CodeUnavailable, "")
	f.ok(chat.CloseRequest())
}

func TestHandlerShowsOnlyWhatIsNamed(t *testing.T) {
	node := frontNode(t)
	sample.RegisterSafe(node, sample.Kitchen{}, rpc.OnLoop)
	f := newFront(t, node, []*rpc.Export{sample.RegisterMenu(node, sample.Kitchen{}, rpc.OnLoop)})
	f.eachProtocol(func(f *front) {
		for _, name := range []string{"sample.Safe/Open", "sample.Menu/Lacking", "rpcgen.Reflection/Describe"} {
			_, err := f.call(f.Context(), name, "")
			f.fails(err, connect.CodeUnimplemented, "no method")
		}
	})
	f.has(f.post("grpc.health.v1.Health/Check", "application/json", strings.NewReader(`{"service": "sample.Safe"}`)), "not_found")
	f.has(f.post("grpc.health.v1.Health/List", "application/json", strings.NewReader(`{}`)), `{"statuses":{"":{"status":"SERVING"},"sample.Menu":{"status":"SERVING"}}}`)

	for _, version := range []string{"v1", "v1alpha"} {
		stream := f.method("grpc.reflection." + version + ".ServerReflection/ServerReflectionInfo").CallBidiStream(f.Context())
		ask := func(field byte, name string) string {
			request := new(blob)
			request.ProtoReflect().SetUnknown(append([]byte{field<<3 | 2, byte(len(name))}, name...))
			f.ok(stream.Send(request))
			response, err := stream.Receive()
			f.ok(err)
			return string(response.ProtoReflect().GetUnknown())
		}
		const file, symbol, services = 3, 4, 7
		told := ask(services, "") + ask(symbol, "sample.Menu.Get") + ask(file, "sample.rpc.proto")
		f.has(told, "sample.Menu", "grpc.health.v1.Health", "Dish", "MenuTotalRequest")
		if strings.Contains(told, "Safe") || strings.Contains(told, "Combination") {
			t.Errorf("reflection tells too much: %q", told)
		}
		f.has(ask(symbol, "sample.Safe"), "does not describe")
		f.has(ask(symbol, "sample.Combination"), "does not describe")
		f.ok(stream.CloseRequest())
	}

	_, err := frontOfProbe(t, testsvc.Funcs{}, rpc.NoReflection()).call(f.Context(), "grpc.reflection.v1.ServerReflection/ServerReflectionInfo", "")
	f.fails(err, connect.CodeUnimplemented, "no method")
}
