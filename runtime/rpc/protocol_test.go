package rpc_test

import (
	"bytes"
	"io"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// rawDial connects to server without an engine.
func (w *world) rawDial(server *rpc.Node) transport.Conn {
	c, err := w.network.Transport().Dial(w.ctx, server.Addr())
	w.ok(err)
	w.Cleanup(func() { c.Close("done") })
	return c
}

// opening returns what a real client sends to call each method, its greeting first.
func opening(t *testing.T) (frames []frame.Frame) {
	runWorld(t, true, func(w *world) {
		listener, err := w.network.Transport().Listen("m:1")
		w.ok(err)
		defer listener.Close()
		peer := w.node().Peer("m:1")
		client := testsvc.NewProbeClient(peer)
		w.start(w.ctx, peer, "echo")
		w.ok(client.Note(w.ctx, []byte("note")))
		go func() { _, _ = collect(client.Chat(w.ctx, itemsOf(nil, "a", "b"))) }()
		c, err := listener.Accept()
		w.ok(err)
		defer c.Close("done")
		lane := c.Lanes()[0]
		limits := frame.AppendNumber(frame.AppendNumber(nil, 6, 1<<20), 7, 1<<10)
		_, err = lane.Write((&frame.Frame{Kind: frame.Hello, Payload: limits}).Append(nil))
		w.ok(err)
		for r := frame.NewReader(lane); len(frames) == 0 || frames[len(frames)-1].Kind != frame.End; {
			var f frame.Frame
			w.ok(r.Read(&f))
			// The flags were meant for this stand-in, which announced no routes.
			f.Payload, f.Flags = bytes.Clone(f.Payload), 0
			frames = append(frames, f)
		}
	})
	return frames
}

func encode(frames ...frame.Frame) (b []byte) {
	for _, f := range frames {
		b = f.Append(b)
	}
	return b
}

func TestABrokenPeerLosesOnlyItsConnection(t *testing.T) {
	good := opening(t)
	for want, bad := range map[string][]frame.Frame{
		"malformed":            {{Kind: frame.Call, ID: 99, Method: 50}},
		"announced limits":     {{Kind: frame.Call, ID: 99, Size: 1 << 40}},
		"longer than declared": {{Kind: frame.Call, ID: 99, Size: 5}, {Kind: frame.Part, ID: 99, Size: 5, Payload: make([]byte, 6)}},
		"its declared size":    {{Kind: frame.Call, ID: 99, Size: 5}, {Kind: frame.Body, ID: 99}},
		"announced limit of":   {{Kind: frame.Call, ID: 99, Inflated: 1 << 40, Payload: []byte("x")}},
		"compressed form":      {{Kind: frame.Call, ID: 99, Inflated: 1 << 20, Payload: []byte("x")}},
		"never had":            {{Kind: frame.Credit, Window: 9}},
	} {
		runWorld(t, true, func(w *world) {
			server := w.server(rpc.OnLoop, nil)
			lane := w.rawDial(server).Lanes()[0]
			_, err := lane.Write(append(encode(good...), encode(bad...)...))
			w.ok(err)
			if _, err := io.Copy(io.Discard, lane); !strings.Contains(err.Error(), want) {
				w.Errorf("the connection ended with %q, want %q", err, want)
			}
			w.ok(w.echo(w.peer(server), ""))
		})
	}
}

func TestTheProtocolCanGrow(t *testing.T) {
	good := opening(t)
	greet := func(w *world, field byte, rest ...byte) (*frame.Reader, *record) {
		var served record
		lane := w.rawDial(w.server(rpc.OnLoop, served.handler)).Lanes()[0]
		hello := frame.Frame{Kind: frame.Hello, Payload: append(frame.AppendNumber(bytes.Clone(good[0].Payload), field, 1<<40), rest...)}
		_, err := lane.Write(append(encode(hello, frame.Frame{Kind: 250, Payload: []byte("new")}), encode(good[1:]...)...))
		w.ok(err)
		return frame.NewReader(lane), &served
	}
	runWorld(t, true, func(w *world) {
		_, served := greet(w, 1) // an optional feature
		w.saw(served, "echo", "note")
		// A required one, which may come with fields that this side cannot read.
		for _, rest := range [][]byte{nil, {15<<3 | 7, 0}} {
			r, served := greet(w, 2, rest...)
			if err := r.Read(new(frame.Frame)); err == nil || !strings.Contains(err.Error(), "newer rpcgen") {
				w.Errorf("got %v", err)
			}
			w.saw(served)
		}
	})
}

func TestADeclaredSizeReservesNoMemory(t *testing.T) {
	good := opening(t)
	runWorld(t, true, func(w *world) {
		server := w.server(rpc.OnLoop, nil)
		before, frames := liveHeap(), good
		for id := uint64(101); id < 200; id += 2 {
			frames = append(frames,
				frame.Frame{Kind: frame.Call, ID: id, Window: 3, Size: 60 << 20},
				frame.Frame{Kind: frame.Part, ID: id, Size: 60 << 20, Payload: []byte("x")})
		}
		_, err := w.rawDial(server).Lanes()[0].Write(encode(frames...))
		w.ok(err)
		synctest.Wait()
		if grew := liveHeap() - before; grew > 1<<20 || usage(server).Incoming != 50 {
			w.Errorf("%d calls grew the heap by %d", usage(server).Incoming, grew)
		}
	})
}

func TestProbesDoNotPileUpForAPeerThatReadsNothing(t *testing.T) {
	good := opening(t)
	runWorld(t, true, func(w *world) {
		server := w.server(rpc.Parallel, w.gated)
		lane := w.rawDial(server).Lanes()[0]
		_, err := lane.Write(encode(good...))
		w.ok(err)
		synctest.Wait()
		probe := frame.Frame{Kind: frame.Probe, Method: 1 << 63, Size: 1 << 63, Flags: frame.Expired}
		probes := bytes.Repeat(encode(probe), 10_000)
		for sent := 0; sent < 16<<20; sent += len(probes) {
			_, err = lane.Write(probes)
			w.ok(err)
		}
		if synctest.Wait(); usage(server).Memory > 5<<20 {
			w.Errorf("the server holds %d bytes", usage(server).Memory)
		}
	})
}

// FuzzConnection follows a real opening with arbitrary frames, five bytes to each.
func FuzzConnection(f *testing.F) {
	f.Add([]byte("\x04\x07\x00\x00\x03\x08\x07\x00\x03\x01\x09\x07\x00\x00\x02\x0e\x00\x00\x00\x00\x0f\x00\x00\x00\x00"))
	f.Add([]byte("\x04\x07\x02\x00\x00\x0a\x07\x00\x00\x02\x0c\x07\x00\x09\x00\x06\x07\x00\x00\x00"))
	var good []frame.Frame
	f.Fuzz(func(t *testing.T, script []byte) {
		if good == nil {
			good = opening(t)
		}
		stream := encode(good...)
		for ; len(script) >= 5; script = script[5:] {
			stream = (&frame.Frame{
				Kind: frame.Kind(script[0] % 20), ID: uint64(script[1] % 16), Flags: uint64(script[1] >> 6),
				Method: uint64(script[2] % 4), Window: uint64(script[2] >> 2 % 4), Timeout: uint64(script[2] >> 6),
				Size: uint64(script[3]), Payload: bytes.Repeat([]byte{0x10, 1}, int(script[4]))[:script[4]],
			}).Append(stream)
		}
		runWorld(t, true, func(w *world) {
			server := w.server(rpc.OnLoop, nil)
			c := w.rawDial(server)
			_, _ = c.Lanes()[0].Write(stream) // the server may hang up first
			time.Sleep(time.Second)
			w.ok(w.echo(w.peer(server), ""))
			c.Close("done")
			w.breakLinks()
			time.Sleep(time.Second)
			if u := usage(server); u != (observe.Usage{}) || strings.Contains(w.log.String(), "panic") {
				w.Errorf("the server still has %+v, and logged %s", u, &w.log)
			}
		})
	})
}
