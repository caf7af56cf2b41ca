package simulated

import (
	"context"
	"fmt"
	"math/rand/v2"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/runtime/sim/history"
)

const (
	callTimeout = time.Second
	retryPause  = 100 * time.Millisecond
)

func needOverlay(t *testing.T) {
	t.Helper()
	if !sim.HasOverlay() {
		t.Skip(`this test needs "go tool rpcgen test"`)
	}
}

// check and must are for errors that no fault causes. The panic fails the run.
func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A storeFunc is a Store, or the way in which a client reaches one.
type storeFunc func(context.Context, Command) (Result, error)

func (f storeFunc) Do(ctx context.Context, c Command) (Result, error) { return f(ctx, c) }

// client adds a node whose work runs off the loop, as ordinary code does.
func client(w *sim.World, name string, work func(context.Context, *rpc.Node) error) {
	w.Client(name, func(ctx context.Context, node *rpc.Node) error {
		return loop.Blocking(func() error { return work(ctx, node) })
	})
}

// readAndWrite adds two clients, whose history must be linearizable. The run does not
// end until each has had six answers, so the store must also recover from every fault.
func readAndWrite(w *sim.World, connect func(*rpc.Node) storeFunc) {
	h := history.New(w, history.KV())
	for _, name := range []string{"alice", "bob"} {
		client(w, name, func(ctx context.Context, node *rpc.Node) error {
			store := connect(node)
			for attempt, answers := 0, 0; answers < 6; attempt++ {
				c := Command{Key: []string{"x", "y"}[rand.IntN(2)]}
				if rand.IntN(2) == 0 {
					c.Value = fmt.Sprint(name, attempt)
				}
				if record(ctx, h, store, c) {
					answers++
				}
				time.Sleep(retryPause/2 + rand.N(retryPause))
			}
			return nil
		})
	}
}

func record(ctx context.Context, h *history.History[history.Access, string], store storeFunc, c Command) (answered bool) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	access := history.Get(c.Key)
	if c.Value != "" {
		access = history.Put(c.Key, c.Value)
	}
	op := h.Call(access)
	result, err := store(ctx, c)
	if result.Refused {
		op.Discard()
	} else {
		op.Return(result.Value, err)
	}
	return err == nil && !result.Refused
}

var replicas = []string{"r1", "r2", "r3"}

// anyReplica stays with a replica for as long as that answers.
func anyReplica(node *rpc.Node) storeFunc {
	at := rand.IntN(len(replicas))
	return func(ctx context.Context, c Command) (Result, error) {
		result, err := NewStoreClient(node.Peer(replicas[at])).Do(ctx, c)
		if err != nil || result.Refused {
			at = (at + 1) % len(replicas)
		}
		return result, err
	}
}

// A consensus checks Raft's safety over all replicas and all their lives.
type consensus struct {
	world *sim.World
	mu    sync.Mutex
	facts map[string]string
}

func newConsensus(w *sim.World) *consensus { return &consensus{world: w, facts: map[string]string{}} }

func (c *consensus) elected(term uint64, replica string) {
	c.agree(fmt.Sprint("the leader of term ", term), replica)
}

func (c *consensus) applied(index, term uint64, data []byte) {
	c.agree(fmt.Sprint("entry ", index), fmt.Sprintf("%s of term %d", data, term))
}

func (c *consensus) agree(what, value string) {
	c.mu.Lock()
	earlier, known := c.facts[what]
	c.facts[what] = value
	c.mu.Unlock()
	if known && earlier != value {
		c.world.Errorf("%s was %s, and is now %s", what, earlier, value)
	}
}

// A traceWriter puts a library's log into the trace.
type traceWriter struct{ *sim.World }

func (w traceWriter) Write(line []byte) (int, error) {
	w.Logf("%s", strings.TrimSpace(string(line)))
	return len(line), nil
}
