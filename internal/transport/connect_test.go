package transport_test

import (
	"crypto/tls"
	"errors"
	"io"
	"net"
	"strings"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const loopback = "127.0.0.1:0"

func TestOnePortServesBothProtocols(t *testing.T) {
	l := newLab(t)
	server := l.serve(loopback, nil)
	for _, protocol := range []rpc.NodeOption{rpc.OverQUIC(), rpc.OverTCP()} {
		l.ok(echo(l.node(protocol).Peer(server.Addr()), 1)())
	}
	if _, err := rpc.NewNode(l.key, rpc.OverQUIC(), rpc.OverTCP()); err == nil {
		t.Error("both protocols were pinned")
	}
}

func TestAPortThatOneProtocolCannotHaveIsLeftAlone(t *testing.T) {
	l := &lab{T: t, key: rpc.NewKey()} // not in parallel: a process that is starting could hold the port
	addr := reusable("127.0.0.1")
	l.serve(addr, nil, rpc.OverQUIC())
	if err := l.node().Listen(addr); err == nil || !strings.Contains(err.Error(), "udp") {
		t.Fatalf("got %v", err)
	}
	l.serve(addr, nil, rpc.OverTCP())
}

func TestEveryFormOfAddressReachesTheNode(t *testing.T) {
	alone(t, func(l *lab) {
		forms := map[string][]string{
			":0":     {"", "0.0.0.0", "::", "127.0.0.1", "localhost"},
			loopback: {"", "::", "localhost", "LOCALHOST", "::ffff:127.0.0.1"},
		}
		if probe, err := net.Listen("tcp", "[::1]:0"); err == nil {
			probe.Close()
			forms["[::1]:0"] = []string{"::1", "", "0.0.0.0"}
			forms[":0"] = append(forms[":0"], "::1")
		}
		for addr, hosts := range forms {
			server := l.serve(addr, nil)
			_, port, err := net.SplitHostPort(server.Addr())
			l.ok(errors.Join(err, echo(server.Peer(server.Addr()), 1)()))
			for _, host := range hosts {
				l.ok(echo(l.node().Peer(net.JoinHostPort(host, port)), 1)())
			}
		}
		l.fails(echo(l.node().Peer("localhost"), 1)(), true, "missing port")
		l.fails(echo(l.node().Peer(loopback), 1)(), true, "not 0")
	})
}

func TestBlockedUDPFallsBackToTCPAndSaysSo(t *testing.T) {
	l := newLab(t)
	network := l.relay(l.serve(loopback, nil).Addr())
	network.blockUDP()
	l.ok(l.timed(echo(l.node().Peer(network.addr), 1)))
	if log := l.logged(); !strings.Contains(log, "connected over TCP") || network.datagrams.Load() == 0 {
		t.Errorf("after %d datagrams, logged:\n%s", network.datagrams.Load(), log)
	}
	l.fails(echo(l.node(rpc.OverQUIC()).Peer(network.addr), 1)(), true, "no answer", "firewalls let UDP through")
	if n := network.streams.Load(); n != 1 {
		t.Errorf("there were %d TCP connections", n)
	}
}

func TestPinnedTCPSendsNoUDPAndGivesUpOnSilence(t *testing.T) {
	l := newLab(t)
	network := l.relay(l.serve(loopback, nil).Addr())
	network.stalled.Store(true)
	l.fails(echo(l.node(rpc.OverTCP()).Peer(network.addr), 1)(), true, "no answer", "firewalls let TCP through")
	if n := network.datagrams.Load(); n != 0 {
		t.Errorf("%d datagrams were sent", n)
	}
}

func TestQUICFitsTheSmallestMTU(t *testing.T) {
	l := &lab{T: t, key: rpc.NewKey(), options: []rpc.NodeOption{rpc.OverQUIC()}}
	network := l.relay(l.serve(loopback, nil).Addr())
	const headers = 40 + 8 // IPv6 and UDP
	network.maxDatagram.Store(1280 - headers)
	l.ok(echo(l.node().Peer(network.addr), 1<<20)())
}

func TestOtherClientsAreTurnedAwayAndPortProbesAreNotLogged(t *testing.T) {
	l := newLab(t)
	server := l.serve(loopback, nil)
	for _, say := range []func(net.Conn) io.ReadWriter{
		func(c net.Conn) io.ReadWriter { c.Close(); return c },
		func(c net.Conn) io.ReadWriter { return c },
		func(c net.Conn) io.ReadWriter { return tls.Client(c, &tls.Config{InsecureSkipVerify: true}) },
		func(c net.Conn) io.ReadWriter {
			return tls.Client(c, &tls.Config{InsecureSkipVerify: true, MaxVersion: tls.VersionTLS12})
		},
	} {
		c, err := net.Dial("tcp", server.Addr())
		l.ok(err)
		client := say(c)
		_, _ = io.WriteString(client, "GET / HTTP/1.0\r\n\r\n")
		if answer, _ := io.ReadAll(client); len(answer) > 0 {
			t.Errorf("the server said %q", answer)
		}
		_, _ = io.Copy(io.Discard, c) // TLS's alert comes before the log entry, and the end of the stream after it
		c.Close()
	}
	server.Close()
	log := l.logged()
	for _, cause := range []string{"does not look like a TLS handshake", "didn't provide a certificate", "unsupported versions"} {
		if !strings.Contains(log, cause) || strings.Count(log, "was not accepted") != 3 {
			t.Errorf("want %q among 3 refusals in:\n%s", cause, log)
		}
	}
}

func TestPeersOfAClosingNodeLearnAtOnceAndItsPortIsFree(t *testing.T) {
	overEach(t, func(l *lab) {
		server, _, _, outcome := l.callInFlight()
		server.Close()
		l.ok(echo(l.node().Peer(l.serve(server.Addr(), nil).Addr()), 1)())
		l.fails(outcome(), false, "closed by the peer")
	})
}

func TestACrowdConnectsAtOnce(t *testing.T) {
	alone(t, func(l *lab) {
		server := l.serve(loopback, nil)
		var crowd sync.WaitGroup
		for range 50 { // more than quic-go's accept queue holds
			node := l.node()
			crowd.Go(func() {
				if err := echo(node.Peer(server.Addr()), 1)(); err != nil {
					l.Error(err)
				}
			})
		}
		crowd.Wait()
	})
}
