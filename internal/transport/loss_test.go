package transport_test

import (
	"context"
	"net"
	"strconv"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// settle lets QUIC's search for the MTU end, whose large probes go out with calls
// and keep-alives, so that what is sent afterwards is as small as it can be.
func (l *lab) settle(peer *rpc.Peer) {
	l.Helper()
	for range 30 {
		l.ok(echo(peer, 0)())
		time.Sleep(50 * time.Millisecond)
	}
}

// recovers checks that a peer works again after one failed call at most. TCP may
// know before the call, and QUIC must give the cause.
func (l *lab) recovers(peer *rpc.Peer, cause string) {
	l.Helper()
	if err := l.timed(echo(peer, 0)); err != nil {
		l.lost(err, cause)
		l.ok(echo(peer, 0)())
	}
}

// lost checks the error of a call that may have come before the loss was noticed, or after.
func (l *lab) lost(err error, quicCause string) {
	l.Helper()
	if l.protocol == "TCP" || rpc.NotExecuted(err) {
		quicCause = ""
	}
	l.fails(err, rpc.NotExecuted(err), quicCause)
}

// callInFlight starts a call, through a relay, that its handler never answers.
func (l *lab) callInFlight() (server *rpc.Node, network *relay, caller *rpc.Peer, outcome func() error) {
	callers, failed := make(chan *rpc.Peer, 1), make(chan error, 1)
	server = l.serve(reusable("127.0.0.1"), func(ctx context.Context, data []byte) ([]byte, error) {
		if len(data) == 0 {
			return nil, nil
		}
		callers <- rpc.Caller(ctx)
		<-ctx.Done()
		return nil, ctx.Err()
	})
	network = l.relay(server.Addr())
	peer := l.node().Peer(network.addr)
	l.settle(peer)
	go func() { failed <- echo(peer, 1)() }()
	select {
	case caller = <-callers:
	case err := <-failed:
		l.Fatal(err)
	}
	return server, network, caller, func() error { return <-failed }
}

// The relay keeps ICMP from telling that the server was ever gone.
func TestARestartIsNoticedAtTheNextCall(t *testing.T) {
	overEach(t, func(l *lab) {
		first := l.spawn(reusable(""))
		peer := l.node().Peer(l.relay(onLoopback(first.addr)).addr)
		l.settle(peer)
		before := peer.Member()
		first.kill()
		l.spawn(first.addr)
		l.recovers(peer, "the peer has restarted")
		if peer.Member() == before {
			l.Errorf("the member is still %v", before)
		}
	})
}

func onLoopback(everywhere string) string {
	_, port, _ := net.SplitHostPort(everywhere)
	return "127.0.0.1:" + port
}

func TestKeepAlivesAreLargeEnoughToDrawAReset(t *testing.T) {
	l := newLab(t, rpc.OverQUIC())
	_, network, _, outcome := l.callInFlight()
	time.Sleep(time.Second) // for the last acknowledgement
	network.switchTo(l.serve(loopback, nil).Addr())
	l.fails(l.timed(outcome), false, "another process answers")
}

// Another server behind the same address has another reset key, as has one whose certificate changed.
func TestAReplacementBehindALoadBalancerIsNoticedAtTheNextCall(t *testing.T) {
	l := newLab(t, rpc.OverQUIC())
	balancer := l.relay(l.serve(loopback, nil).Addr())
	peer := l.node().Peer(balancer.addr)
	l.settle(peer)
	balancer.switchTo(l.serve(loopback, nil).Addr())
	l.recovers(peer, "another process answers")
}

func TestAStrayResetDoesNotEndALiveConnection(t *testing.T) {
	l := newLab(t, rpc.OverQUIC())
	server, other := l.serve(loopback, nil), l.serve(loopback, nil)
	balancer := l.relay(server.Addr())
	peer := l.node().Peer(balancer.addr)
	l.ok(echo(peer, 0)())
	balancer.copyTo.Store(l.resolve(other.Addr()))
	for range 20 {
		l.ok(echo(peer, 100)())
		time.Sleep(50 * time.Millisecond)
	}
}

func TestBothSidesNoticeABlackHole(t *testing.T) {
	overEach(t, func(l *lab) {
		_, network, caller, outcome := l.callInFlight()
		network.blockUDP()
		network.stalled.Store(true)
		l.fails(l.timed(outcome), false, "nothing was heard")
		ctx, cancel := context.WithTimeout(l.Context(), 20*time.Second)
		defer cancel()
		l.fails(caller.Wait(ctx), false, "nothing was heard")
	})
}

func TestAPathThatNarrowsEndsItsConnectionAndTheNextOneFits(t *testing.T) {
	t.Parallel()
	// The first is stuck in the ordered lane, and the second in the bulk lane.
	for _, size := range []int{3000, 1 << 20} {
		t.Run(strconv.Itoa(size), func(t *testing.T) {
			l := newLab(t, rpc.OverQUIC())
			network := l.relay(l.serve(loopback, nil).Addr())
			peer := l.node().Peer(network.addr)
			l.settle(peer)
			network.maxDatagram.Store(1250)
			l.fails(l.timed(echo(peer, size)), false, "MTU has shrunk")
			l.ok(echo(peer, size)())
		})
	}
}

func TestAnIdleConnectionLivesOnFewPackets(t *testing.T) {
	overEach(t, func(l *lab) {
		callers := make(chan *rpc.Peer, 2)
		network := l.relay(l.serve(loopback, func(ctx context.Context, _ []byte) ([]byte, error) {
			callers <- rpc.Caller(ctx)
			return nil, nil
		}).Addr())
		peer := l.node().Peer(network.addr)
		l.ok(echo(peer, 0)())
		before := network.datagrams.Load()
		time.Sleep(10 * time.Second)
		if sent := network.datagrams.Load() - before; sent > 100 {
			l.Errorf("%d datagrams were sent", sent)
		}
		l.ok(echo(peer, 0)())
		if first := <-callers; first != <-callers {
			l.Error("the connection was replaced")
		}
	})
}
