package sim_test

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net"
	"os"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A wire is a connection from client to server, both of whose sockets the test's function uses.
type wire struct {
	*sim.World
	client, server *sim.Node
	listener       net.Listener
	near, far      net.Conn
}

func withWire(t *testing.T, script func(c *wire)) {
	t.Helper()
	sim.Run(t, func(w *sim.World) { script(newWire(w)) }, few)
}

func newWire(w *sim.World) *wire {
	c := &wire{World: w, client: w.Node("client", nil), server: w.Node("server", nil)}
	var err error
	c.listener, err = c.server.Listen("tcp", ":80")
	c.want(err, nil)
	c.near, err = c.dial("server:80")
	c.want(err, nil)
	c.far, err = c.listener.Accept()
	c.want(err, nil)
	return c
}

func (c *wire) dial(address string) (net.Conn, error) {
	return c.client.DialContext(context.Background(), "tcp", address)
}

// want also checks that an error has the type that package net would give it.
func (c *wire) want(err, wanted error) {
	if !errors.Is(err, wanted) {
		c.Fatalf("got the error %v, want %v", err, wanted)
	}
	if _, ok := errors.AsType[*net.OpError](err); !ok && err != nil && err != io.EOF { //nolint:errorlint // EOF must come bare
		c.Fatalf("the error %v is a %T", err, err)
	}
}

func (c *wire) write(to net.Conn, text string, wanted error) {
	_, err := io.WriteString(to, text)
	c.want(err, wanted)
}

// readAll reads until there is an error.
func (c *wire) readAll(from net.Conn, text string, wanted error) {
	var got bytes.Buffer
	_, err := got.ReadFrom(from)
	if err == nil {
		err = io.EOF
	}
	if c.want(err, wanted); got.String() != text {
		c.Fatalf("read %.50q, want %.50q", &got, text)
	}
}

func (c *wire) takes(low, high time.Duration, f func()) {
	began := time.Now()
	f()
	if took := time.Since(began); took < low || took > high {
		c.Fatalf("it took %v, want %v to %v", took, low, high)
	}
}

// inBlocking runs work on n, off the loop.
func inBlocking(n *sim.Node, work func() error) {
	n.Go(func(context.Context, *rpc.Node) error { return loop.Blocking(work) })
}

func closeWrite(c net.Conn) error { return c.(interface{ CloseWrite() error }).CloseWrite() }

func numbered(size int) []byte {
	var b []byte
	for i := 0; len(b) < size; i++ {
		b = fmt.Appendf(b, "%d ", i)
	}
	return b[:size]
}

func TestASocketDeliversAllThatWasWrittenOrFails(t *testing.T) {
	sent, whole, broken := numbered(150_000), 0, 0
	sim.Run(t, func(w *sim.World) {
		c := newWire(w)
		w.Chaos(sim.NetworkFaults | sim.Pauses)
		inBlocking(c.client, func() error {
			_, _ = c.near.Write(sent) // the reader sees any failure too
			return c.near.Close()
		})
		inBlocking(c.server, func() error {
			got, err := io.ReadAll(c.far)
			switch {
			case err == nil && bytes.Equal(got, sent):
				whole++
			case errors.Is(err, syscall.ECONNRESET) && bytes.HasPrefix(sent, got):
				broken++
			default:
				return fmt.Errorf("read %d bytes, and then: %w", len(got), err)
			}
			return nil
		})
	}, sim.Seeds(60), sim.OneProcess())
	if whole == 0 || broken == 0 {
		t.Errorf("%d transfers were whole and %d broke, want some of each", whole, broken)
	}
}

func TestAWriteMayArriveInPieces(t *testing.T) {
	f := mustFail(t, func(w *sim.World) {
		c := newWire(w)
		c.write(c.near, "GET /\r\n", nil)
		if n, _ := c.far.Read(make([]byte, 100)); n != 7 {
			w.Errorf("a short read")
		}
	})
	wantText(t, f.Message, "a short read")
}

func TestATraceShowsASocketsBytes(t *testing.T) {
	text, _ := sim.TraceOf(t, 1, func(w *sim.World) {
		c := newWire(w)
		c.write(c.near, "\n", nil)
		c.write(c.near, "a", nil)
		c.want(c.near.Close(), nil)
	})
	wantText(t, text, "-> server  tcp 49153>80 (1 bytes) .\n", "<- client  tcp 49153>80 (1 bytes) a\n", "<- client  tcp 49153>80 end of stream")
}

func TestWritesToASocketAfterTheRunDoNotCount(t *testing.T) {
	digest := func(farewell string) uint64 {
		return sim.Run(t, func(w *sim.World) {
			c := newWire(w)
			w.Node("reader", func(n *sim.Node) {
				n.RPC().Go(func(context.Context) {
					defer c.write(c.far, farewell, nil)
					c.readAll(c.far, "", nil)
				})
			})
		}, sim.Seeds(1)).Digest
	}
	if digest("bye") != digest("so long") {
		t.Error("a deferred call has changed the digest of a run that was over")
	}
}

func TestClosingASocket(t *testing.T) {
	for name, script := range map[string]func(c *wire){
		"delivers, through a partition": func(c *wire) {
			c.Partition(c.client)
			c.write(c.near, "last words", nil)
			c.want(c.near.Close(), nil)
			c.Sleep(time.Minute)
			c.Heal()
			c.Sleep(time.Hour)
			c.readAll(c.far, "last words", io.EOF)
		},
		"fails every later call": func(c *wire) {
			c.want(c.near.Close(), nil)
			c.readAll(c.near, "", net.ErrClosed)
			c.write(c.near, "x", net.ErrClosed)
			c.want(c.near.SetDeadline(time.Now()), net.ErrClosed)
			c.want(closeWrite(c.near), net.ErrClosed)
			c.want(c.near.Close(), net.ErrClosed)
		},
		"breaks the peer's pipe": func(c *wire) {
			c.want(c.near.Close(), nil)
			c.write(c.far, "unheard", nil)
			c.readAll(c.far, "", io.EOF)
			c.Sleep(50 * time.Millisecond)
			c.write(c.far, "x", syscall.EPIPE)
		},
		"with bytes unread resets": func(c *wire) {
			c.write(c.far, "unread", nil)
			c.Sleep(time.Second)
			c.write(c.near, "bye", nil)
			c.want(c.near.Close(), nil)
			c.readAll(c.far, "bye", syscall.ECONNRESET)
		},
		"for writing leaves the other way open": func(c *wire) {
			c.write(c.near, "question", nil)
			c.want(closeWrite(c.near), nil)
			c.write(c.near, "x", syscall.EPIPE)
			c.readAll(c.far, "question", io.EOF)
			c.Sleep(time.Hour)
			c.write(c.far, "answer", nil)
			c.want(c.far.Close(), nil)
			c.readAll(c.near, "answer", io.EOF)
		},
		"wakes all that wait, at both ends": func(c *wire) {
			for range 2 {
				inBlocking(c.client, func() error { c.readAll(c.near, "", net.ErrClosed); return nil })
				inBlocking(c.client, func() error { c.write(c.near, string(make([]byte, 2<<20)), net.ErrClosed); return nil })
			}
			c.Sleep(time.Second)
			c.want(c.near.Close(), nil)
		},
		"frees a writer that it kept waiting": func(c *wire) {
			inBlocking(c.client, func() error { c.write(c.near, string(make([]byte, 2<<20)), syscall.ECONNRESET); return nil })
			c.Sleep(time.Second)
			c.want(c.far.Close(), nil)
			c.takes(0, 50*time.Millisecond, c.Wait)
		},
	} {
		t.Run(name, func(t *testing.T) { withWire(t, script) })
	}
}

func TestASocketUnderFaults(t *testing.T) {
	for name, script := range map[string]func(c *wire){
		"a break resets both ends, and keeps what had arrived": func(c *wire) {
			c.write(c.near, "arrived", nil)
			c.Sleep(time.Second)
			c.write(c.near, "lost", nil)
			c.Break(c.client, c.server)
			c.readAll(c.far, "arrived", syscall.ECONNRESET)
			c.write(c.near, "x", syscall.ECONNRESET)
		},
		"a crash is silent": func(c *wire) {
			c.server.Crash()
			c.takes(135*time.Second, 150*time.Second, func() { c.readAll(c.near, "", syscall.ETIMEDOUT) })
			c.takes(127*time.Second, 127*time.Second, func() {
				_, err := c.dial("server:80")
				c.want(err, syscall.ETIMEDOUT)
			})
		},
		"a restart resets at the next write": func(c *wire) {
			c.server.Restart()
			c.write(c.near, "x", nil)
			c.takes(0, 20*time.Millisecond, func() { c.readAll(c.near, "", syscall.ECONNRESET) })
			_, err := c.dial("server:80")
			c.want(err, syscall.ECONNREFUSED)
		},
		"or at the next retransmission": func(c *wire) {
			c.server.Crash()
			c.write(c.near, "x", nil)
			c.server.Restart()
			c.takes(0, 2100*time.Millisecond, func() { c.readAll(c.near, "", syscall.ECONNRESET) })
		},
		"or at the next keep-alive": func(c *wire) {
			c.server.Restart()
			c.takes(0, 15100*time.Millisecond, func() { c.readAll(c.near, "", syscall.ECONNRESET) })
		},
		"a killed process's kernel closes its sockets": func(c *wire) {
			unaccepted, err := c.dial("server:80")
			c.want(err, nil)
			c.write(c.far, "last words", nil)
			c.server.Kill()
			c.takes(0, 50*time.Millisecond, func() {
				c.readAll(c.near, "last words", io.EOF)
				c.readAll(unaccepted, "", syscall.ECONNRESET)
				_, err = c.dial("server:80")
				c.want(err, syscall.ECONNREFUSED)
			})
		},
		"a paused node's kernel still answers": func(c *wire) {
			c.server.Pause()
			_, err := c.dial("server:80")
			c.want(err, nil)
			c.write(c.near, "patient", nil)
			c.want(c.near.Close(), nil)
			c.Sleep(time.Hour)
			c.server.Resume()
			c.readAll(c.far, "patient", io.EOF)
		},
		"a dial gets through once a partition heals": func(c *wire) {
			c.Partition(c.client)
			inBlocking(c.client, func() error { _, err := c.dial("server:80"); return err })
			c.Sleep(2 * time.Second)
			c.Heal()
			c.takes(time.Second, 1100*time.Millisecond, c.Wait)
		},
		"a dial ends with its context": func(c *wire) {
			c.Partition(c.client)
			ctx, cancel := context.WithTimeout(context.Background(), 5*time.Second)
			defer cancel()
			_, err := c.client.DialContext(ctx, "tcp", "server:80")
			if c.want(err, context.DeadlineExceeded); !os.IsTimeout(err) {
				c.Errorf("%v is no timeout", err)
			}
		},
	} {
		t.Run(name, func(t *testing.T) { withWire(t, script) })
	}
}

func TestASocketsDeadlines(t *testing.T) {
	withWire(t, func(c *wire) {
		c.want(c.near.SetDeadline(time.Now().Add(time.Second)), nil)
		c.want(c.near.SetReadDeadline(time.Now().Add(3*time.Second)), nil)
		var written int
		c.takes(time.Second, time.Second, func() {
			var err error
			written, err = c.near.Write(make([]byte, 2<<20))
			if c.want(err, os.ErrDeadlineExceeded); !os.IsTimeout(err) || written < 64<<10 || written > 1<<20 {
				c.Errorf("wrote %d bytes that nobody reads, and then: %v", written, err)
			}
		})
		c.takes(2*time.Second, 2*time.Second, func() { c.readAll(c.near, "", os.ErrDeadlineExceeded) })

		c.want(c.near.SetDeadline(time.Time{}), nil)
		inBlocking(c.client, func() error { c.readAll(c.near, "", os.ErrDeadlineExceeded); return nil })
		c.Sleep(time.Hour)
		c.want(c.near.SetReadDeadline(time.Unix(1, 0)), nil)
		c.takes(0, 0, c.Wait)

		c.want(c.near.Close(), nil)
		c.readAll(c.far, string(make([]byte, written)), io.EOF)
	})
}

func TestConcurrentWritesToASocketDoNotMix(t *testing.T) {
	const size = 300_000
	withWire(t, func(c *wire) {
		for _, letter := range "abc" {
			inBlocking(c.client, func() error { _, err := c.near.Write(bytes.Repeat([]byte{byte(letter)}, size)); return err })
		}
		for range 3 {
			got := make([]byte, size)
			if _, err := io.ReadFull(c.far, got); err != nil || bytes.Count(got, got[:1]) != size {
				c.Fatalf("two writes have mixed, or: %v", err)
			}
		}
	})
}

func TestSocketAddresses(t *testing.T) {
	withWire(t, func(c *wire) {
		addr := c.listener.Addr().(*net.TCPAddr)
		if got := fmt.Sprint(addr, c.near.RemoteAddr(), c.far.LocalAddr(), c.server.IP()); got != "198.18.0.2:80 198.18.0.2:80 198.18.0.2:80 198.18.0.2" {
			c.Errorf("the server's addresses are %s", got)
		}
		if got := fmt.Sprint(c.near.LocalAddr(), c.far.RemoteAddr()); got != "198.18.0.1:49153 198.18.0.1:49153" {
			c.Errorf("the client's addresses are %s", got)
		}
		for _, n := range []*sim.Node{c.server, c.Node("10.0.0.7", nil)} {
			free, err := n.Listen("tcp", ":0")
			c.want(err, nil)
			_, err = c.dial(free.Addr().String())
			c.want(err, nil)
		}

		private, err := c.server.Listen("tcp", "localhost:81")
		c.want(err, nil)
		_, err = c.server.DialContext(context.Background(), "tcp", private.Addr().String())
		c.want(err, nil)
		_, err = c.dial("server:81")
		c.want(err, syscall.ECONNREFUSED)

		_, err = c.server.Listen("tcp", "0.0.0.0:080")
		c.want(err, syscall.EADDRINUSE)
		_, err = c.server.Listen("tcp", "client:82")
		c.want(err, syscall.EADDRNOTAVAIL)
	})
}

func TestBadDialsSayWhy(t *testing.T) {
	var said string
	sim.Run(t, func(w *sim.World) {
		c := newWire(w)
		serve(w, "ours", rpc.OnLoop, nil)
		w.Client("dialer", func(ctx context.Context, node *rpc.Node) error {
			said = fmt.Sprintln(echo(ctx, node, "server:80"))
			for _, address := range []string{"ours:7000", "nobody:80", "server", "server:65536", "server:81"} {
				_, err := w.DialContext(ctx, "tcp", address)
				said += fmt.Sprintln(err)
			}
			_, err := c.server.Listen("udp", ":53")
			said += fmt.Sprintln(err)
			return nil
		})
	}, sim.Seeds(1))
	wantText(t, said, "that port is a socket of Node.Listen", "an rpc.Node has that port", "lookup nobody: no such host", "missing port",
		"a number up to 65535", "dial tcp server:81: connect: connection refused", "the simulator has only tcp")
}

func TestClosingASocketListener(t *testing.T) {
	withWire(t, func(c *wire) {
		waiting, err := c.dial("server:80")
		c.want(err, nil)
		c.want(c.listener.Close(), nil)
		c.want(c.listener.Close(), net.ErrClosed)
		c.readAll(waiting, "", syscall.ECONNRESET)
		c.write(c.near, "still open", nil)

		again, err := c.server.Listen("tcp", ":80")
		c.want(err, nil)
		inBlocking(c.server, func() error { _, err := again.Accept(); c.want(err, net.ErrClosed); return nil })
		c.Sleep(time.Second)
		c.want(again.Close(), nil)
	})
}

func TestExploreOrdersSockets(t *testing.T) {
	orders := map[string]bool{}
	report := sim.Explore(t, func(w *sim.World) {
		server := w.Node("server", nil)
		l, err := server.Listen("tcp", ":80")
		if err != nil {
			w.Fatalf("%v", err)
		}
		inBlocking(server, func() error {
			var got bytes.Buffer
			for range 2 {
				conn, err := l.Accept()
				if err == nil {
					_, err = got.ReadFrom(conn)
				}
				if err != nil {
					return err
				}
			}
			orders[got.String()] = true
			return nil
		})
		for _, name := range []string{"a", "b"} {
			w.Client(name, func(ctx context.Context, _ *rpc.Node) error {
				conn, err := w.DialContext(ctx, "tcp", "server:80")
				if err != nil {
					return err
				}
				_, err = io.WriteString(conn, name)
				return errors.Join(err, conn.Close())
			})
		}
	})
	if !report.Finished || len(orders) != 2 || !orders["ab"] || !orders["ba"] {
		t.Errorf("finished: %v, with the orders %v", report.Finished, orders)
	}
}
