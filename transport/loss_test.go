package transport_test

import (
	"context"
	"net"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// quiet lets acknowledgements and the search for the MTU end, so that nothing
// but the next call or keep-alive is sent.
func quiet() { time.Sleep(300 * time.Millisecond) }

// recovers checks that a peer works again after one failed call at most.
func (l *lab) recovers(peer *rpc.Peer) {
	l.Helper()
	if err := l.within(beforeTimeouts, echo(peer, 0)); err != nil {
		l.fails(err, rpc.NotExecuted(err))
		l.ok(echo(peer, 0)())
	}
}

// The relay keeps ICMP from telling that the server was ever gone.
func TestARestartIsNoticedAtTheNextCall(t *testing.T) {
	overEach(t, func(l *lab) {
		first := l.spawn(reusable(""))
		peer := l.node().Peer(l.relay(onLoopback(first.addr)).addr)
		l.ok(echo(peer, 0)())
		before := peer.Member()
		quiet()
		first.kill()
		l.spawn(first.addr)
		l.recovers(peer)
		if peer.Member() == before {
			l.Errorf("the member is still %v", before)
		}
	})
}

func onLoopback(everywhere string) string {
	_, port, _ := net.SplitHostPort(everywhere)
	return "127.0.0.1:" + port
}

func TestARestartIsNoticedByKeepAlivesSoThatNoCallFails(t *testing.T) {
	l := newLab(t, rpc.OverQUIC())
	first := l.spawn(reusable("127.0.0.1"))
	peer := l.node().Peer(l.relay(first.addr).addr)
	l.ok(echo(peer, 0)())
	time.Sleep(time.Second)
	first.kill()
	l.spawn(first.addr)
	_ = l.within(5500*time.Millisecond, func() error { // the idle timeout is 6 s
		for peer.Member().Incarnation != 0 {
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	})
	l.ok(echo(peer, 0)())
}

// Another server behind the same address has another reset key, as has one whose certificate changed.
func TestAReplacementBehindALoadBalancerIsNoticedAtTheNextCall(t *testing.T) {
	l := newLab(t, rpc.OverQUIC())
	balancer := l.relay(l.serve(loopback, nil).Addr())
	peer := l.node().Peer(balancer.addr)
	l.ok(echo(peer, 0)())
	quiet()
	balancer.switchTo(l.serve(loopback, nil).Addr())
	l.recovers(peer)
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
		callers := make(chan *rpc.Peer, 1)
		network := l.relay(l.serve(loopback, func(ctx context.Context, _ []byte) ([]byte, error) {
			callers <- rpc.Caller(ctx)
			<-ctx.Done()
			return nil, ctx.Err()
		}).Addr())
		peer, failed := l.node().Peer(network.addr), make(chan error)
		go func() { failed <- echo(peer, 1)() }()
		caller := <-callers
		quiet()
		network.blockUDP()
		network.stalled.Store(true)
		l.fails(l.within(noticeVanished, func() error {
			ended := caller.Wait(l.Context())
			l.fails(<-failed, false, "nothing was heard")
			return ended
		}), false, "nothing was heard")
	})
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
