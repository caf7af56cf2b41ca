//go:build unix

package main

import (
	"bytes"
	"context"
	"io"
	"iter"
	"os"
	"os/exec"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/testdata/golden/shop"
)

type endlessShop struct {
	shop.Shop
	ended chan struct{}
}

func (s endlessShop) List(context.Context, string) iter.Seq2[*shop.Item, error] {
	return func(yield func(*shop.Item, error) bool) {
		defer close(s.ended)
		for yield(&shop.Item{}, nil) {
			continue
		}
	}
}

// Over QUIC, a node that is not told waits for the connection to fall silent.
func TestAClosedPipeEndsTheCall(t *testing.T) {
	c := newCluster(t)
	node, impl := c.node(c.key), endlessShop{ended: make(chan struct{})}
	shop.RegisterShop(node, impl, rpc.Parallel)
	self, err := os.Executable()
	c.must(err)
	const script = `{ "$0" call -quic "$1" Shop/List {}; echo $? >&2; } | head -n 1 >/dev/null`
	if got := c.run(0, "sh", "-c", script, self, node.Addr()); got != "141\n" {
		t.Errorf("want only the exit code 141, got %q", got)
	}
	select {
	case <-impl.ended:
	case <-time.After(5 * time.Second):
		t.Error("the handler still runs")
	}
}

// A witness reports how each call's input ended.
type witness struct {
	shop.Shop
	begun chan struct{}
	ended chan error
}

func (w witness) Stock(_ context.Context, items iter.Seq2[shop.Item, error], _ int64) (_ int, _ int64, err error) {
	for _, err = range items {
		if err == nil {
			w.begun <- struct{}{}
		}
	}
	w.ended <- err
	return 0, 0, err
}

func (w witness) Get(context.Context, string) (shop.Item, error) {
	w.ended <- nil
	return shop.Item{}, nil
}

// Ctrl-C reaches all of a pipeline, and the producer may be the first to act on it.
func TestAnInterruptedPipeIsNotTheEndOfTheInput(t *testing.T) {
	c := newCluster(t)
	node, impl := c.node(c.key), witness{begun: make(chan struct{}), ended: make(chan error, 1)}
	shop.RegisterShop(node, impl, rpc.Parallel)
	self, err := os.Executable()
	c.must(err)
	interrupt := func(method string, produce func(io.Writer)) {
		cmd := exec.CommandContext(t.Context(), self, "call", node.Addr(), method)
		cmd.Dir, cmd.Env = c.dir, append(cmd.Environ(), asCommand+"=1", c.env[0], "GORACE=atexit_sleep_ms=0")
		input, err := cmd.StdinPipe()
		c.must(err)
		c.must(cmd.Start())
		produce(input)
		c.must(input.Close())
		time.Sleep(5 * time.Millisecond) // the signal's lateness, which is what is tested
		_ = cmd.Process.Signal(os.Interrupt)
		if cmd.Wait() == nil {
			t.Errorf("%s succeeded", method)
		}
	}

	interrupt("Shop/Stock", func(input io.Writer) {
		_, err := io.WriteString(input, "{} {}")
		c.must(err)
		<-impl.begun
	})
	if <-impl.ended == nil {
		t.Error("the handler took part of a stream for the whole")
	}

	interrupt("Shop/Get", func(input io.Writer) {
		// This is more than a pipe holds, so the command is reading when it has been written.
		_, err := input.Write(bytes.Repeat([]byte{' '}, 1<<20))
		c.must(err)
	})
	if len(impl.ended) > 0 {
		t.Error("a request that was never written was sent as zero values")
	}
}
