package rpc_test

import (
	"bytes"
	"context"
	"crypto/x509"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A world is some nodes in a synctest bubble, on a network whose faults the test controls.
type world struct {
	*testing.T
	network memnet.Network
	log     record
	ctx     context.Context
	// gate holds handlers until open is called or the test ends.
	gate chan struct{}
	open func()
}

// inWorld runs test on connections with two lanes and with one.
func inWorld(t *testing.T, test func(w *world)) {
	t.Helper()
	t.Run("two lanes", func(t *testing.T) { runWorld(t, false, test) })
	t.Run("one lane", func(t *testing.T) { runWorld(t, true, test) })
}

func runWorld(t *testing.T, oneLane bool, test func(w *world)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		w := &world{T: t, ctx: t.Context(), gate: make(chan struct{})}
		w.network.OneLane = oneLane
		w.open = sync.OnceFunc(func() { close(w.gate) })
		defer w.open()
		test(w)
	})
}

// after runs f once d has passed. The test waits for f to return, because the clock stops when the test ends.
func (w *world) after(d time.Duration, f func()) {
	returned := make(chan struct{})
	timer := time.AfterFunc(d, func() {
		defer close(returned)
		f()
	})
	w.Cleanup(func() {
		if !timer.Stop() {
			<-returned
		}
	})
}

func (w *world) node(options ...rpc.NodeOption) *rpc.Node {
	w.Helper()
	inMemory := opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		s.Log = slog.New(slog.NewTextHandler(&w.log, nil))
		s.Transport = w.network.Transport()
		s.Identify = func([]*x509.Certificate) (export.Identity, error) { return export.Identity{SameKey: true}, nil }
		return nil
	})
	node, err := rpc.NewNode(rpc.NewKey(), append([]rpc.NodeOption{*inMemory}, options...)...)
	w.ok(err)
	w.Cleanup(func() { node.Close() })
	return node
}

type handler = func(ctx context.Context, data []byte) ([]byte, error)

func (w *world) serverAt(addr string, mode rpc.Mode, funcs testsvc.Funcs, options ...rpc.NodeOption) *rpc.Node {
	w.Helper()
	node := w.node(options...)
	testsvc.RegisterProbe(node, funcs, mode)
	w.ok(node.Listen(addr))
	return node
}

func (w *world) server(mode rpc.Mode, call handler, options ...rpc.NodeOption) *rpc.Node {
	w.Helper()
	return w.serverAt(":0", mode, testsvc.Funcs{Call: call}, options...)
}

// peer returns a new node's peer for server.
func (w *world) peer(server *rpc.Node, options ...rpc.NodeOption) *rpc.Peer {
	return w.node(options...).Peer(server.Addr())
}

// gated blocks its goroutine, or its loop, until the gate opens.
func (w *world) gated(_ context.Context, data []byte) ([]byte, error) {
	<-w.gate
	return data, nil
}

func (w *world) breakLinks() { w.network.Each(memnet.Link.Break) }

// hold stops or resumes one direction of every connection's ordered lane.
func (w *world) hold(toDialer, held bool) {
	w.network.Each(func(l memnet.Link) { l.Hold(0, toDialer, held) })
}

func (w *world) echo(target rpc.Target, text string) error {
	w.Helper()
	_, err := testsvc.NewProbeClient(target).Echo(w.ctx, []byte(text))
	return err
}

func (w *world) start(ctx context.Context, target rpc.Target, text string) *rpc.Future[[]byte] {
	return testsvc.NewProbeFuture(target).Echo(ctx, []byte(text))
}

func (w *world) outcome(f *rpc.Future[[]byte]) error {
	_, err := f.Await(w.ctx)
	return err
}

func (w *world) onLoop(node *rpc.Node, f func(ctx context.Context)) {
	w.Helper()
	w.ok(node.Do(w.ctx, func(ctx context.Context) error { f(ctx); return nil }))
}

func (w *world) ok(err error) {
	w.Helper()
	if err != nil {
		w.Fatal(err)
	}
}

const (
	notExecuted = true
	mayHaveRun  = false
)

// fails checks err's code, whether it claims not to have run, and words in its text.
func (w *world) fails(err error, code rpc.Code, unstarted bool, words ...string) {
	w.Helper()
	if rpc.CodeOf(err) != code || rpc.NotExecuted(err) != unstarted {
		w.Fatalf("got %v (NotExecuted %v), want %v (NotExecuted %v)", err, rpc.NotExecuted(err), code, unstarted)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			w.Fatalf("%q does not mention %q", err, word)
		}
	}
}

func (w *world) saw(r *record, want ...string) {
	w.Helper()
	synctest.Wait()
	if got := r.all(); !slices.Equal(got, want) {
		w.Fatalf("saw %.300q, want %.300q", got, want)
	}
}

// A record is a list of events that any goroutine can add to.
type record struct {
	mu     sync.Mutex
	events []string
}

func (r *record) add(event string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	r.events = append(r.events, event)
}

func (r *record) all() []string {
	r.mu.Lock()
	defer r.mu.Unlock()
	return slices.Clone(r.events)
}

func (r *record) Write(b []byte) (int, error) {
	r.add(string(b))
	return len(b), nil
}

func (r *record) String() string { return strings.Join(r.all(), "") }

// handler notes each request, without its padding, and echoes it.
func (r *record) handler(_ context.Context, data []byte) ([]byte, error) {
	r.add(string(bytes.TrimRight(data, " ")))
	return data, nil
}

// withTimeout is an interceptor that gives each call a second.
func withTimeout(ctx context.Context, _ rpc.CallInfo) (context.Context, func(error), error) {
	ctx, cancel := context.WithTimeout(ctx, time.Second)
	return ctx, func(error) { cancel() }, nil
}

func padded(text string, size int) string { return text + strings.Repeat(" ", size-len(text)) }

func untilCancelled(ctx context.Context, _ []byte) ([]byte, error) {
	<-ctx.Done()
	return nil, ctx.Err()
}

var modes = map[string]rpc.Mode{"on the loop": rpc.OnLoop, "parallel": rpc.Parallel}
