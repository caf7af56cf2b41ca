package grpcin

import (
	"cmp"
	"context"
	"fmt"
	"iter"
	"os"
	"os/exec"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/interop/grpcin/library"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type shelves struct{ suggested chan string }

func (shelves) Find(ctx context.Context, title string) (library.Book, error) {
	if title != "Emma" {
		return library.Book{}, rpc.Errorf(rpc.NotFound, "we have no %s", title)
	}
	book := library.Book{Title: title, Pages: 474, Tags: []string{"novel"}, Copies: map[string]int32{"east": 2}, Added: time.Unix(1e9, 0).UTC()}
	return book, rpc.AddResponseMetadata(ctx, "card-bin", rpc.RequestMetadata(ctx).Get("card-bin"))
}

func (shelves) Browse(_ context.Context, count int32) iter.Seq2[library.Book, error] {
	return func(yield func(library.Book, error) bool) {
		for i := range count {
			if !yield(library.Book{Title: fmt.Sprint("Volume", i+1)}, nil) {
				return
			}
		}
	}
}

func (shelves) Donate(_ context.Context, donor string, books iter.Seq2[library.Book, error]) (string, error) {
	for book, err := range books {
		if err != nil {
			return "", err
		}
		donor += "+" + book.Title
	}
	return donor, nil
}

func (shelves) Shout(_ context.Context, titles iter.Seq2[string, error]) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for title, err := range titles {
			if !yield(strings.ToUpper(title), err) {
				return
			}
		}
	}
}

func (s shelves) Suggest(_ context.Context, title string) error {
	s.suggested <- title
	return nil
}

func serveLibrary(t *testing.T, serve server) (addr string, wantSuggestion func(string)) {
	t.Parallel()
	s := shelves{make(chan string, 1)}
	addr = serve(t, func(node *rpc.Node) *rpc.Export { return library.RegisterLibrary(node, s, rpc.OnLoop) })
	return addr, func(want string) {
		if t.Failed() {
			return
		}
		if got := <-s.suggested; got != want {
			t.Errorf("the suggestion is %q, want %q", got, want)
		}
	}
}

// A result is how a program ended.
type result struct {
	t      *testing.T
	output string
	err    error
}

func run(t *testing.T, input, program string, args ...string) result {
	t.Helper()
	if _, err := exec.LookPath(program); err != nil {
		t.Fatalf("this test needs %s: %v", program, err)
	}
	command := exec.CommandContext(t.Context(), program, args...)
	command.Stdin, command.Env = strings.NewReader(input), append(os.Environ(), "no_proxy=127.0.0.1")
	output, err := command.CombinedOutput()
	return result{t, string(output), err}
}

func (r result) succeeds(parts ...string) {
	r.t.Helper()
	if r.err != nil {
		r.t.Fatalf("%v: %s", r.err, r.output)
	}
	r.prints(parts...)
}

// prints ignores white space, which JSON's writers vary.
func (r result) prints(parts ...string) {
	r.t.Helper()
	squeeze := func(s string) string { return strings.Join(strings.Fields(s), "") }
	for _, part := range parts {
		if !strings.Contains(squeeze(r.output), squeeze(part)) {
			r.t.Errorf("%q is not in:\n%q", part, r.output)
		}
	}
}

func TestGrpcurl(t *testing.T) {
	t.Parallel()
	eachServer(t, testGrpcurl)
}

func testGrpcurl(t *testing.T, serve server) {
	addr, wantSuggestion := serveLibrary(t, serve)
	call := func(method, input string, flags ...string) result {
		return run(t, input, "grpcurl", append(flags, "-plaintext", "-d", "@", addr, method)...)
	}
	run(t, "", "grpcurl", "-plaintext", addr, "list").succeeds("library.Library", "grpc.health.v1.Health")
	run(t, "", "grpcurl", "-plaintext", addr, "describe").succeeds("rpc Browse ( .library.LibraryBrowseRequest ) returns ( stream .library.Book )")
	call("library.Library/Find", `{"title": "Emma"}`).succeeds(`"pages": "474"`, `"east": 2`, `"seconds": "1000000000"`)
	call("library.Library/Find", `{"title": "Kim"}`).prints("Code: NotFound", "Message: we have no Kim")
	call("library.Library/Browse", `{"count": 2}`).succeeds("Volume1", "Volume2")
	call("library.Library/Donate", `{"title": "A"} {"title": "B"}`, "-H", `rpcgen-request: {"donor": "Ann"}`).succeeds("Ann+A+B")
	call("library.Library/Shout", `{"value": "a"} {"value": "b"}`).succeeds(`"A"`, `"B"`)
	call("grpc.health.v1.Health/Check", `{}`).succeeds(`"SERVING"`)
	call("library.Library/Suggest", `{"title": "Kim"}`).succeeds("{}")
	wantSuggestion("Kim")
}

func curl(t *testing.T, addr, method, kind, body string) result {
	t.Helper()
	return run(t, body, "curl", "-q", "-sSi", "-H", "Content-Type: "+kind, "--data-binary", "@-", "http://"+addr+"/library.Library/"+method)
}

func TestCurlWithJSON(t *testing.T) {
	addr, wantSuggestion := serveLibrary(t, serveHandler)
	curl(t, addr, "Find", "application/json", `{"title": "Emma"}`).succeeds("200 OK", `"pages":"474"`, `"tags":["novel"]`)
	curl(t, addr, "Find", "application/json", `{"title": "Kim"}`).succeeds("404 Not Found", `{"code":"not_found","message":"we have no Kim"}`)
	curl(t, addr, "Suggest", "application/json", `{"title": "Kim"}`).succeeds("200 OK")
	wantSuggestion("Kim")
}

// The bytes are written out, so that no part of the bridge's own library is on the client's side.
func TestCurlWithGRPCWeb(t *testing.T) {
	addr, _ := serveLibrary(t, serveHandler)
	const kind = "application/grpc-web+proto"
	curl(t, addr, "Find", kind, "\x00\x00\x00\x00\x06\x0a\x04Emma").succeeds("HTTP/1.1 200", "\x04Emma\x10\xda\x03", "grpc-status: 0")
	curl(t, addr, "Find", kind, "\x00\x00\x00\x00\x05\x0a\x03Kim").succeeds("Grpc-Status: 5", "we have no Kim")
	curl(t, addr, "Browse", kind, "\x00\x00\x00\x00\x02\x08\x02").succeeds("\x07Volume1", "\x07Volume2", "\x80\x00\x00\x00\x10grpc-status: 0")
}

func TestPython(t *testing.T) {
	t.Parallel()
	eachServer(t, testPython)
}

func testPython(t *testing.T, serve server) {
	addr, wantSuggestion := serveLibrary(t, serve)
	python, dir := cmp.Or(os.Getenv("PYTHON"), "python3"), t.TempDir()
	if r := run(t, "", python, "-c", "import grpc, google.protobuf"); r.err != nil {
		t.Fatalf("this test needs a Python with grpcio and protobuf, as python3 or in $PYTHON: %s", r.output)
	}
	run(t, "", "protoc", "-I", "library", "--python_out", dir, "library.rpc.proto").succeeds()
	run(t, "", python, "testdata/client.py", dir, addr).succeeds("all is well")
	wantSuggestion("Kim")
}
