package transport_test

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"os/exec"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// isolated runs test in a process with a network of its own, which has only a loopback.
func isolated(t *testing.T, test func()) {
	const inside = "RPCGEN_TEST_ISOLATED"
	if os.Getenv(inside) != "" {
		command(t, "ip", "link set lo up")
		// Rules of a test must come before the one that finds the loopback.
		command(t, "ip", "rule add pref 100 lookup local")
		command(t, "ip", "rule del pref 0")
		test()
		return
	}
	t.Parallel()
	for _, tool := range []string{"ip", "nft"} {
		if _, err := exec.LookPath(tool); err != nil {
			t.Skip(err)
		}
	}
	cmd := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-test.timeout=5m")
	cmd.Env = append(os.Environ(), inside+"=1")
	cmd.SysProcAttr = &syscall.SysProcAttr{
		Cloneflags:  syscall.CLONE_NEWUSER | syscall.CLONE_NEWNET,
		UidMappings: []syscall.SysProcIDMap{{HostID: os.Getuid(), Size: 1}},
		GidMappings: []syscall.SysProcIDMap{{HostID: os.Getgid(), Size: 1}},
	}
	out, err := cmd.CombinedOutput()
	if cmd.Process == nil {
		t.Skipf("cannot make a network namespace: %v", err)
	}
	if err != nil {
		t.Errorf("%v:\n%s", err, out)
	}
}

func command(t *testing.T, name, args string) {
	t.Helper()
	if out, err := exec.Command(name, strings.Fields(args)...).CombinedOutput(); err != nil {
		t.Fatalf("%s %s: %v: %s", name, args, err, out)
	}
}

// A pair is a connection that either side can call over.
type pair struct {
	*lab
	port         string // the server's
	peer, caller *rpc.Peer
}

// pairs gives each pair a port that no other socket of an isolated test has.
var pairs atomic.Int32

func (l *lab) pair() pair {
	// A little more patience than usual allows for a machine that is short of processors.
	timing := rpc.Timing(rpc.Timings{Silence: 9 * time.Second, Dial: time.Minute})
	port := fmt.Sprint(7000 + pairs.Add(1))
	server, client := l.serve("127.0.0.1:"+port, nil, timing), l.node(timing)
	testsvc.RegisterProbe(client, testsvc.Funcs{}, rpc.Parallel)
	p := pair{lab: l, port: port, peer: client.Peer(server.Addr())}
	l.settle(p.peer)
	p.caller = server.Callers().Peers()[0]
	return p
}

// exchange calls both ways at once. The call to the caller fails if the connection has ever ended.
func (p pair) exchange(size int) error {
	var calls sync.WaitGroup
	var there, back error
	calls.Go(func() { there = echo(p.peer, size)() })
	calls.Go(func() { back = echo(p.caller, size)() })
	calls.Wait()
	return errors.Join(there, back)
}

// filter applies a verdict to the packets that have the server's port in one of the fields. The
// kernel ends that, so a busy machine cannot make it last longer.
func (p pair) filter(hook, fields, verdict string, d time.Duration) {
	rules := fmt.Sprintf("table inet t%s { set ports { type inet_service; flags timeout; elements = { %[1]s timeout %dms }; }; chain c { type filter hook %s priority 0;",
		p.port, d.Milliseconds(), hook)
	for field := range strings.FieldsSeq(fields) {
		rules += fmt.Sprintf(" meta l4proto { tcp, udp } th %s @ports %s;", field, verdict)
	}
	command(p.T, "nft", rules+" }; }")
}

// eachPair runs test on a new connection of each protocol.
func eachPair(t *testing.T, name string, test func(pair)) {
	t.Run(name, func(t *testing.T) { overEach(t, func(l *lab) { test(l.pair()) }) })
}

func (l *lab) needCappedRetransmission() {
	fd, err := unix.Socket(unix.AF_INET, unix.SOCK_STREAM|unix.SOCK_CLOEXEC, 0)
	l.ok(err)
	defer unix.Close(fd)
	if _, err := unix.GetsockoptInt(fd, unix.IPPROTO_TCP, unix.TCP_RTO_MAX_MS); err != nil && l.protocol == "TCP" {
		l.Skip("this kernel cannot bound TCP's back-off")
	}
}

// QUIC and TCP retransmit about 6.5 s into an outage, and next after 13 s, which is too late.
func TestAnOutageEndsNoConnection(t *testing.T) {
	const outage = 6900 * time.Millisecond
	isolated(t, func() {
		for _, fields := range []string{"sport dport", "sport", "dport"} {
			eachPair(t, fields+", idle", func(p pair) {
				p.needCappedRetransmission()
				p.filter("input", fields, "drop", outage)
				time.Sleep(12 * time.Second)
				p.ok(p.exchange(0))
			})
			eachPair(t, fields+", busy", func(p pair) {
				p.needCappedRetransmission()
				p.filter("input", fields, "drop", outage)
				p.ok(p.exchange(256 << 10)) // fills both congestion windows
			})
		}
	})
}

func TestAnErrorForOnePacketIsALoss(t *testing.T) {
	const flap = 200 * time.Millisecond
	isolated(t, func() {
		for _, field := range []string{"sport", "dport"} {
			for _, route := range []string{"unreachable", "blackhole", "prohibit"} {
				eachPair(t, field+" "+route, func(p pair) {
					rule := fmt.Sprintf("pref 10 %s %s %s", field, p.port, route)
					command(p.T, "ip", "rule add "+rule)
					done := make(chan error, 1)
					go func() { done <- p.exchange(64 << 10) }()
					time.Sleep(flap)
					command(p.T, "ip", "rule del "+rule)
					p.ok(<-done)
				})
			}
			for _, rule := range []string{"output drop", "output reject", "input reject", "input reject with icmpx admin-prohibited"} {
				eachPair(t, field+" "+rule, func(p pair) {
					hook, verdict, _ := strings.Cut(rule, " ")
					p.filter(hook, field, verdict, flap)
					p.ok(p.exchange(64 << 10))
				})
			}
		}
	})
}

func TestADialThatAFirewallStopsFallsBackAndSaysWhy(t *testing.T) {
	isolated(t, func() {
		l := newLab(t)
		command(t, "nft", "table inet t { chain c { type filter hook output priority 0; meta l4proto udp drop; }; }")
		l.ok(echo(l.node().Peer(l.serve(loopback, nil).Addr()), 0)())
		l.fails(echo(l.node(rpc.OverQUIC()).Peer("127.0.0.1:7000"), 0)(), true, "operation not permitted")
	})
}

func TestAProcessThatWasStoppedKeepsItsConnections(t *testing.T) {
	overEach(t, func(l *lab) {
		server := l.spawn(loopback)
		var peers []*rpc.Peer
		for range 8 { // each at another point between two keep-alives
			peers = append(peers, l.node().Peer(server.addr))
			l.ok(echo(peers[len(peers)-1], 0)())
			time.Sleep(250 * time.Millisecond)
		}
		l.ok(server.Process.Signal(syscall.SIGSTOP))
		var calls sync.WaitGroup
		for _, peer := range peers {
			calls.Go(func() {
				if err := echo(peer, 64<<10)(); err != nil {
					l.Error(err)
				}
			})
		}
		time.Sleep(6 * time.Second)
		l.ok(server.Process.Signal(syscall.SIGCONT))
		calls.Wait()
	})
}

// The peer is silent at first, so a dial is under way when it starts.
func TestAPeerThatDialsInIsDialledAtOnce(t *testing.T) {
	isolated(t, func() {
		for _, host := range []string{"127.0.0.1", "localhost", "", "::1", "127.0.0.9", "a relay"} {
			t.Run(host, func(t *testing.T) {
				overEach(t, func(l *lab) {
					home := reusable("")
					_, port, _ := net.SplitHostPort(home)
					addr := net.JoinHostPort(host, port)
					if host == "a relay" {
						addr = l.relay(onLoopback(home)).addr
						_, port, _ = net.SplitHostPort(addr)
					}
					// By then, the dial's retransmissions are far apart.
					pair{lab: l, port: port}.filter("input", "dport", "drop", 13*time.Second)
					a := l.serve(loopback, nil, rpc.Timing(rpc.Timings{Dial: time.Hour, Backoff: time.Hour}))
					defer a.Peer(addr).KeepConnected()()
					time.Sleep(13 * time.Second)
					l.ok(echo(l.serve(home, nil).Peer(a.Addr()), 0)())
					ctx, cancel := context.WithTimeout(l.Context(), 4*time.Second)
					defer cancel()
					l.ok(a.Peer(addr).Connect(ctx))
				})
			})
		}
	})
}
