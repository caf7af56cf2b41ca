package rpc_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/compress"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A meter counts the bytes of the connections that a node dials. It makes the server at old:1 seem to lack compression.
type meter struct {
	transport.Transport
	bytes atomic.Int64
}

func (m *meter) option() rpc.NodeOption {
	return *opaque.New[rpc.NodeOption](func(s *setup.Settings) error {
		m.Transport, s.Transport = s.Transport, m
		return nil
	})
}

func (m *meter) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	c, err := m.Transport.Dial(ctx, addr)
	if err != nil {
		return nil, err
	}
	metered := &meteredConn{Conn: c}
	for i, lane := range c.Lanes() {
		metered.lanes = append(metered.lanes, &meteredLane{lane, m, i == 0 && addr == "old:1"})
	}
	return metered, nil
}

type meteredConn struct {
	transport.Conn
	lanes []io.ReadWriter
}

func (c *meteredConn) Lanes() []io.ReadWriter { return c.lanes }

type meteredLane struct {
	lane  io.ReadWriter
	meter *meter
	hides bool
}

func (l *meteredLane) Read(b []byte) (int, error) {
	n, err := l.lane.Read(b)
	if l.meter.bytes.Add(int64(n)); l.hides {
		const features = 7 // their place in a Hello frame
		b[features] &^= frame.FeatureCompress
		l.hides = false
	}
	return n, err
}

func (l *meteredLane) Write(b []byte) (int, error) {
	l.meter.bytes.Add(int64(len(b)))
	return l.lane.Write(b)
}

func noise(size int) []byte {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b)
	return b
}

// halvable returns bytes that compress to a little over half, because each run of them comes twice.
func halvable(size int) (data []byte) {
	for run := range slices.Chunk(noise(size/2), 100) {
		data = append(append(data, run...), run...)
	}
	return data
}

func TestEveryStyleCompressesBothWays(t *testing.T) {
	type style func(w *world, target rpc.Target, data []byte) ([]byte, error)
	joined := func(stream items) ([]byte, error) {
		text, err := collect(stream)
		return []byte(text), err
	}
	styles := map[string]style{
		"sync": func(w *world, target rpc.Target, data []byte) ([]byte, error) {
			return testsvc.NewProbeClient(target).Echo(w.ctx, data)
		},
		"async": func(w *world, target rpc.Target, data []byte) (got []byte, err error) {
			done := make(chan struct{})
			testsvc.NewProbeAsync(target).Echo(w.ctx, data, func(b []byte, e error) { got, err = b, e; close(done) })
			<-done
			return got, err
		},
		"future": func(w *world, target rpc.Target, data []byte) ([]byte, error) {
			return testsvc.NewProbeFuture(target).Read(w.ctx, data).Await(w.ctx)
		},
		"broadcast": func(w *world, target rpc.Target, data []byte) ([]byte, error) {
			reply, err := testsvc.NewProbeBroadcast(target).Echo(w.ctx, data).First(w.ctx)
			return reply.Value, err
		},
		"download": func(w *world, target rpc.Target, data []byte) ([]byte, error) {
			return joined(testsvc.NewProbeClient(target).Download(w.ctx, data))
		},
		"upload": func(w *world, target rpc.Target, data []byte) ([]byte, error) {
			return testsvc.NewProbeClient(target).Upload(w.ctx, itemsOf(nil, string(data)))
		},
		"chat": func(w *world, target rpc.Target, data []byte) ([]byte, error) {
			return joined(testsvc.NewProbeClient(target).Chat(w.ctx, itemsOf(nil, string(data[:9]), string(data[9:1000]), "", string(data[1000:]))))
		},
	}
	inWorld(t, func(w *world) {
		var m meter
		server, client := w.server(rpc.OnLoop, nil), w.node(m.option())
		for _, to := range []rpc.Target{client.Peer(server.Addr()), client.Group(server.Addr())} {
			// These are small in both forms, in one, and in neither.
			for _, data := range [][]byte{halvable(20_000), halvable(40_000), halvable(100_000)} {
				for name, call := range styles {
					m.bytes.Store(0)
					got, err := call(w, rpc.With(to, rpc.Compress()), data)
					if moved := int(m.bytes.Load()); err != nil || !bytes.Equal(got, data) || moved > len(data)*13/10 {
						w.Errorf("%s of %d bytes moved %d and returned %d: %v", name, len(data), moved, len(got), err)
					}
				}
			}
		}
		for name, call := range styles {
			if got, err := call(w, rpc.With(client.Peer(server.Addr()), rpc.Compress()), noise(40_000)); err != nil || !bytes.Equal(got, noise(40_000)) {
				w.Errorf("%s of noise returned %d bytes: %v", name, len(got), err)
			}
		}
		m.bytes.Store(0)
		if w.ok(w.echo(client.Peer(server.Addr()), padded("", 10_000))); m.bytes.Load() < 20_000 {
			w.Errorf("a call without the option moved %d bytes", m.bytes.Load())
		}
		if synctest.Wait(); usage(server).Memory > 8<<10 || usage(client).Memory > 8<<10 {
			w.Errorf("the server holds %d bytes, and the client %d", usage(server).Memory, usage(client).Memory)
		}
	})
}

func TestMembersWithoutCompressionGetPlainMessages(t *testing.T) {
	const size = 100_000
	inWorld(t, func(w *world) {
		var (
			m      meter
			served record
		)
		for _, addr := range []string{"old:1", "new:1", "new:2"} {
			w.serverAt(addr, rpc.Parallel, testsvc.Funcs{Call: func(ctx context.Context, data []byte) ([]byte, error) {
				defer time.Sleep(time.Second)
				return served.handler(ctx, data)
			}})
		}
		client := w.node(m.option())
		group := client.Group("old:1", "new:1", "new:2")
		target := rpc.With(group, rpc.Compress(), rpc.Hedge(time.Millisecond))
		plain := func(messages int64) {
			w.Helper()
			time.Sleep(time.Minute)
			if moved := m.bytes.Swap(0); moved/size != messages {
				w.Errorf("moved %d bytes, want %d plain messages", moved, messages)
			}
		}
		// There is no connection yet.
		w.ok(testsvc.NewProbeBroadcast(target).Note(w.ctx, []byte(padded("note", size))))
		w.ok(group.Flush(w.ctx))
		plain(1)
		_, err := testsvc.NewProbeBroadcast(target).Echo(w.ctx, []byte(padded("all", size))).Quorum(w.ctx, 3)
		w.ok(err)
		plain(2)
		_, err = collect(testsvc.NewProbeClient(rpc.With(client.Peer("old:1"), rpc.Compress())).Chat(w.ctx, itemsOf(nil, padded("", size))))
		w.ok(err)
		plain(2)
		_, err = testsvc.NewProbeClient(target).Read(w.ctx, []byte(padded("hedged", size)))
		w.ok(err)
		time.Sleep(time.Minute)
		w.saw(&served, "note", "note", "note", "all", "all", "all", "hedged", "hedged", "hedged")
	})
}

func TestABroadcastTakesATimeout(t *testing.T) {
	inWorld(t, func(w *world) {
		target := rpc.With(w.node().Group(w.server(rpc.Parallel, untilCancelled).Addr()), rpc.Timeout(time.Second))
		began := time.Now()
		_, err := testsvc.NewProbeBroadcast(target).Echo(w.ctx, nil).First(w.ctx)
		if rpc.CodeOf(err) != rpc.DeadlineExceeded || time.Since(began) != time.Second {
			w.Errorf("got %v after %v", err, time.Since(began))
		}
	})
}

func TestLimitsApplyBeforeCompression(t *testing.T) {
	inWorld(t, func(w *world) {
		small, large := rpc.Limit(rpc.Limits{Message: 100_000}), padded("", 200_000)
		strict := rpc.With(w.peer(w.server(rpc.OnLoop, nil, small)), rpc.Compress())
		w.fails(w.echo(strict, large), rpc.ResourceExhausted, notExecuted, "200004 bytes", "receiver's limit of 100000")
		_, err := testsvc.NewProbeClient(strict).Upload(w.ctx, itemsOf(nil, large))
		w.fails(err, rpc.ResourceExhausted, mayHaveRun, "200004 bytes", "receiver's limit of 100000")
		generous := w.server(rpc.OnLoop, func(context.Context, []byte) ([]byte, error) { return []byte(large), nil })
		w.fails(w.echo(rpc.With(w.peer(generous, small), rpc.Compress()), ""), rpc.ResourceExhausted, mayHaveRun, "200004 bytes", "receiver's limit of 100000")
	})
}

func TestCompressedMessagesStayWithinTheMemory(t *testing.T) {
	const size, memory, calls = 200_000, 4 << 20, 40
	limit, large := rpc.Limit(rpc.Limits{Message: 1 << 20, Memory: memory}), padded("", size)
	runWorld(t, false, func(w *world) {
		var started atomic.Int64
		target := rpc.With(w.peer(w.server(rpc.Parallel, func(ctx context.Context, data []byte) ([]byte, error) {
			started.Add(1)
			return w.gated(ctx, data)
		}, limit)), rpc.Compress())
		var futures []*rpc.Future[[]byte]
		for range calls {
			futures = append(futures, w.start(w.ctx, target, large))
		}
		if synctest.Wait(); started.Load()*size > memory {
			w.Errorf("%d handlers hold their requests", started.Load())
		}
		w.open()
		for _, f := range futures {
			w.ok(w.outcome(f))
		}
	})
	runWorld(t, false, func(w *world) {
		var sent atomic.Int64
		server := w.serverAt(":0", rpc.Parallel, testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
			for sent.Add(1) < calls && yield([]byte(large), nil) {
			}
		}})
		for _, err := range testsvc.NewProbeClient(rpc.With(w.peer(server, limit), rpc.Compress())).Download(w.ctx, nil) {
			w.ok(err)
			if synctest.Wait(); sent.Load()*size > memory {
				w.Errorf("%d items wait for their reader", sent.Load())
			}
			break
		}
	})
	runWorld(t, false, func(w *world) {
		server := w.server(rpc.Parallel, func(context.Context, []byte) ([]byte, error) { return []byte(large), nil })
		peer := w.peer(server, rpc.Limit(rpc.Limits{Memory: size / 2}))
		w.fails(w.echo(rpc.With(peer, rpc.Compress()), ""), rpc.ResourceExhausted, mayHaveRun, "memory limit")
	})
}

func TestInspectorsSeeCompressedMessagesWhole(t *testing.T) {
	inWorld(t, func(w *world) {
		var seen record
		see := func(message any) error {
			seen.add(fmt.Sprint(len(fmt.Sprintf("%s", message)) / 1000))
			return nil
		}
		inspector := func(context.Context, rpc.CallInfo) rpc.Inspection { return rpc.Inspection{Request: see, Response: see} }
		target := rpc.With(w.peer(w.server(rpc.OnLoop, nil, rpc.InspectIncoming(inspector)), rpc.InspectOutgoing(inspector)), rpc.Compress())
		testsvc.NewProbeAsync(target).Echo(w.ctx, []byte(padded("", 50_000)), func(_ []byte, err error) { seen.add(fmt.Sprint(err)) })
		w.saw(&seen, "50", "50", "50", "50", "<nil>")
		_, err := collect(testsvc.NewProbeClient(target).Chat(w.ctx, itemsOf(nil, padded("", 2000))))
		w.ok(err)
		w.saw(&seen, "50", "50", "50", "50", "<nil>", "2", "2", "2", "2")
	})
}

// understated returns f with a message that inflates to more than it says.
func understated(f frame.Frame) frame.Frame {
	message := buffer.Of(make([]byte, 100_000))
	compress.Deflate(message)
	f.Payload, f.Inflated = message.Compressed.Bytes, 50_000
	return f
}

func TestCorruptCompressedRequestsFailOnlyTheirCalls(t *testing.T) {
	good := opening(t)
	chat := good[len(good)-1].ID
	runWorld(t, true, func(w *world) {
		lane := w.rawDial(w.server(rpc.OnLoop, nil)).Lanes()[0]
		_, err := lane.Write(encode(slices.Concat(good[:len(good)-1],
			[]frame.Frame{understated(frame.Frame{Kind: frame.Item, ID: chat}), understated(frame.Frame{Kind: frame.Call, ID: 99})})...))
		w.ok(err)
		for r, failed := frame.NewReader(lane), 0; failed < 2; {
			var f frame.Frame
			if w.ok(r.Read(&f)); f.Kind == frame.Reply && (f.ID == chat || f.ID == 99) {
				if failed++; !strings.Contains(string(f.Status), "more than the declared 50000 bytes") {
					w.Errorf("call %d ended with %q", f.ID, f.Status)
				}
			}
		}
	})
}

func TestACorruptCompressedResponseFailsItsCall(t *testing.T) {
	hello := opening(t)[0]
	runWorld(t, true, func(w *world) {
		listener, err := w.network.Transport().Listen("m:1")
		w.ok(err)
		defer listener.Close()
		target := rpc.With(w.node().Peer("m:1"), rpc.Compress())
		corrupt, tooLarge := w.start(w.ctx, target, ""), w.start(w.ctx, target, "")
		c, err := listener.Accept()
		w.ok(err)
		defer c.Close("done")
		for _, f := range []frame.Frame{hello, understated(frame.Frame{Kind: frame.Reply, ID: 1}), {Kind: frame.Reply, ID: 3, Inflated: 1 << 40, Payload: []byte("x")}} {
			_, err = c.Lanes()[0].Write(encode(f))
			w.ok(err)
			synctest.Wait()
		}
		w.fails(w.outcome(corrupt), rpc.Internal, mayHaveRun, "the response of", "corrupt")
		w.fails(w.outcome(tooLarge), rpc.Unavailable, mayHaveRun, "over the announced limit")
	})
}
