package ipnet

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"net"
	"net/netip"
	"slices"
	"strings"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// How long an attempt runs alone before the next starts beside it. QUIC resends a lost
// first packet after 200 ms, so one such loss does not make a node fall back to TCP.
const (
	addressHeadStart  = 200 * time.Millisecond
	protocolHeadStart = 300 * time.Millisecond
)

func (e *endpoint) Dial(ctx context.Context, addr string) (transport.Conn, error) {
	host, addrs, err := e.lookUp(ctx, addr)
	if err != nil {
		return nil, err
	}
	var answered atomic.Bool
	pace := pace{headStart: protocolHeadStart, promising: &answered, final: transport.ErrHandshake}
	c, lost, err := race(ctx, e.protocols, pace, func(ctx context.Context, p Protocol) (transport.Conn, error) {
		return dialAny(ctx, p, host, addrs, func() { answered.Store(true) })
	})
	if len(lost) > 0 {
		e.warnOfFallback(addr, e.protocols[len(lost)], lost[0], answered.Load())
	}
	return c, err
}

// warnOfFallback is given the preferred protocol's failure, or nil if it was still trying.
func (e *endpoint) warnOfFallback(addr string, used Protocol, failure error, answered bool) {
	const orPin = ", or choose TCP with rpc.OverTCP()"
	cause, remedy := "failed", "let UDP through to this port"+orPin
	switch {
	case errors.Is(failure, syscall.ECONNREFUSED):
		cause, remedy = "was refused", "unless the peer was only starting, have it listen on UDP too and let that through"+orPin
	case failure != nil:
	case answered:
		cause, remedy = "was answered, but was slower to connect", "none, if the peer was only busy"
	default:
		cause, remedy = fmt.Sprintf("got no answer within %v", protocolHeadStart), "unless the peer was only busy, "+remedy
	}
	args := []any{"peer", addr, "remedy", remedy}
	if failure != nil {
		args = append(args, "error", failure)
	}
	e.Warn(fmt.Sprintf("rpcgen: connected over %s, because %s %s", used.Name(), e.protocols[0].Name(), cause), args...)
}

func dialAny(ctx context.Context, p Protocol, host string, addrs []netip.AddrPort, answered func()) (transport.Conn, error) {
	c, _, err := race(ctx, addrs, pace{headStart: addressHeadStart}, func(ctx context.Context, addr netip.AddrPort) (transport.Conn, error) {
		c, err := p.Dial(ctx, Target{Host: host, Addr: addr, Answered: answered})
		if err != nil {
			return nil, fmt.Errorf("%s to %s: %w", p.Name(), addr, err)
		}
		return c, nil
	})
	return c, err
}

// lookUp returns the name to verify and the addresses to try, in order.
func (e *endpoint) lookUp(ctx context.Context, addr string) (string, []netip.AddrPort, error) {
	host, service, err := net.SplitHostPort(addr)
	if err != nil {
		return "", nil, err
	}
	port, err := net.DefaultResolver.LookupPort(ctx, "tcp", service)
	if err != nil {
		return "", nil, err
	}
	if port == 0 {
		return "", nil, fmt.Errorf("address %s: the port must be the one that the peer listens at, not 0", addr)
	}
	var ips []net.IPAddr
	if isEveryInterface(host) {
		ips = []net.IPAddr{{IP: net.IPv4(127, 0, 0, 1)}, {IP: net.IPv6loopback}}
	} else if ips, err = e.resolve(ctx, host); err != nil {
		return "", nil, err
	}
	var addrs []netip.AddrPort
	for _, ip := range ips {
		a, _ := netip.AddrFromSlice(ip.IP)
		addrs = append(addrs, netip.AddrPortFrom(a.Unmap().WithZone(ip.Zone), uint16(port)))
	}
	return nameToVerify(host), alternateFamilies(addrs), nil
}

// isEveryInterface reports whether host is what a node that listens on all of them gives as its address.
func isEveryInterface(host string) bool { return host == "" || net.ParseIP(host).IsUnspecified() }

func nameToVerify(host string) string {
	if isEveryInterface(host) {
		return "localhost"
	}
	name, _, _ := strings.Cut(host, "%")
	return name
}

// DialBeside connects with p to the very IP address and port that a dial of addr has reached.
func DialBeside(ctx context.Context, p Protocol, addr string, reached transport.Conn) (transport.Conn, error) {
	host, _, _ := net.SplitHostPort(addr) // it has been dialled
	to, err := netip.ParseAddrPort(reached.RemoteAddr())
	if err != nil {
		return nil, err
	}
	return p.Dial(ctx, Target{Host: nameToVerify(host), Addr: to, Optional: true})
}

// spread shuffles the addresses of the preferred family, which stay first. So the callers of a name
// do not all choose one server, and no caller keeps choosing one that is full or draining.
func spread(ips []net.IPAddr) {
	preferred := 0
	for preferred < len(ips) && (ips[preferred].IP.To4() == nil) == (ips[0].IP.To4() == nil) {
		preferred++
	}
	rand.Shuffle(preferred, func(i, j int) { ips[i], ips[j] = ips[j], ips[i] })
}

// alternateFamilies keeps a broken IPv6 or IPv4 from costing more than one turn.
func alternateFamilies(addrs []netip.AddrPort) []netip.AddrPort {
	for i := 1; i < len(addrs); i++ {
		other := slices.IndexFunc(addrs[i:], func(a netip.AddrPort) bool { return a.Addr().Is4() != addrs[i-1].Addr().Is4() })
		if other < 0 {
			break
		}
		next := addrs[i+other]
		copy(addrs[i+1:], addrs[i:i+other])
		addrs[i] = next
	}
	return addrs
}

// A pace says when a race starts its next attempt: once the one before has failed,
// or has had its head start and is not promising.
type pace struct {
	headStart time.Duration
	promising *atomic.Bool
	// final is a failure that the other ways would only repeat.
	final error
}

// race dials the ways in order. It returns the first connection and for each way
// before that one, its failure or nil if it was still trying. No attempt outlives it.
func race[W any](ctx context.Context, ways []W, pace pace, dial func(context.Context, W) (transport.Conn, error)) (transport.Conn, failures, error) {
	type outcome struct {
		conn transport.Conn
		way  int
		err  error
	}
	outcomes := make(chan outcome)
	attempts, cancel := context.WithCancel(ctx)
	started, running := 0, 0
	defer func() {
		cancel()
		for range running {
			if late := <-outcomes; late.err == nil {
				late.conn.Close("another attempt connected first")
			}
		}
	}()

	failed := make(failures, len(ways))
	for due := true; (started < len(ways) || running > 0) && ctx.Err() == nil; {
		var turn <-chan time.Time
		if way := started; due && way < len(ways) {
			started, running, turn = started+1, running+1, time.After(pace.headStart)
			go func() {
				c, err := dial(attempts, ways[way])
				outcomes <- outcome{c, way, err}
			}()
		}
		select {
		case <-turn:
			due = pace.promising == nil || !pace.promising.Load()
		case o := <-outcomes:
			running--
			if o.err == nil {
				return o.conn, failed[:o.way], nil
			}
			if errors.Is(o.err, pace.final) {
				return nil, nil, o.err
			}
			failed[o.way], due = o.err, true
		}
	}
	if err := ctx.Err(); err != nil {
		return nil, nil, err
	}
	return nil, nil, failed
}

// failures is [errors.Join] on one line.
type failures []error

func (f failures) Unwrap() []error { return f }

func (f failures) Error() string {
	texts := make([]string, len(f))
	for i, err := range f {
		texts[i] = err.Error()
	}
	return strings.Join(texts, "; ")
}

// Silence is the error of a dial that got no answer.
func Silence(network string, waited time.Duration) error {
	return fmt.Errorf("no answer within %v (check the address, that the peer is running, and that firewalls let %s through)", waited, network)
}
