package direct

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"net/netip"
	"os"
	"strconv"
	"testing"
	"testing/synctest"
	"time"
)

func TestOnlyBusySocketsHoldALeaseAndOnlyUntilItsTimer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var l Lease
		for range 10 * busyCalls {
			if l.covers() {
				t.Fatal("a quiet socket holds a lease")
			}
			time.Sleep(leaseTime / 2)
		}
		for range 3 {
			for range busyCalls {
				if l.covers() {
					t.Fatal("a call went unannounced before the timer was set")
				}
			}
			time.Sleep(leaseTime - time.Nanosecond)
			if !l.covers() {
				t.Fatal("a busy socket holds no lease")
			}
			time.Sleep(time.Nanosecond)
			synctest.Wait()
		}
	})
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func tcpPair(t *testing.T) (near, far *net.TCPConn) {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer l.Close()
	near, far = must(net.DialTCP("tcp", nil, l.Addr().(*net.TCPAddr))), must(l.AcceptTCP())
	t.Cleanup(func() { near.Close(); far.Close() })
	return near, far
}

func TestAStreamCarriesMoreThanTheKernelHolds(t *testing.T) {
	var l Lease
	near, far := tcpPair(t)
	sent := make([]byte, 24<<20)
	must(rand.NewChaCha8([32]byte{}).Read(sent))
	go func() {
		defer near.Close()
		if n, err := l.TCP(near, new(Poller)).Write(sent); n != len(sent) || err != nil {
			t.Errorf("wrote %d bytes: %v", n, err)
		}
	}()
	if got, err := io.ReadAll(l.TCP(far, new(Poller))); err != nil || !bytes.Equal(got, sent) {
		t.Errorf("read %d bytes of %d: %v", len(got), len(sent), err)
	}
}

func TestAStreamFailsAsPackageNetDoes(t *testing.T) {
	near, far := tcpPair(t)
	s, b := new(Lease).TCP(near, new(Poller)), make([]byte, 1)
	check(near.SetReadDeadline(time.Unix(1, 0)))
	_, theirs := near.Read(b)
	if _, err := s.Read(b); !errors.Is(err, os.ErrDeadlineExceeded) || err.Error() != theirs.Error() {
		t.Errorf("past the deadline: %v, want %v", err, theirs)
	}
	check(near.SetReadDeadline(time.Time{}))
	check(far.SetLinger(0))
	far.Close()
	if _, err := s.Read(b); !errors.As(err, new(*os.SyscallError)) {
		t.Errorf("reading after a reset: %v", err)
	}
	_, theirs = near.Write(b)
	if _, err := s.Write(b); !errors.As(err, new(*net.OpError)) || err.Error() != theirs.Error() {
		t.Errorf("writing after a reset: %v, want %v", err, theirs)
	}
	near.Close()
	if _, err := s.Write(b); !errors.Is(err, net.ErrClosed) {
		t.Errorf("after Close: %v", err)
	}
}

func at(host string, port int) *net.UDPAddr {
	return must(net.ResolveUDPAddr("udp", net.JoinHostPort(host, strconv.Itoa(port))))
}

// linkLocalAddrs returns the first of this machine's own that works, if any does.
func linkLocalAddrs() []string {
	for _, link := range must(net.Interfaces()) {
		for _, a := range must(link.Addrs()) {
			p, err := netip.ParsePrefix(a.String())
			if err != nil || !p.Addr().Is6() || !p.Addr().IsLinkLocalUnicast() {
				continue
			}
			own := p.Addr().WithZone(link.Name).String()
			if probe, err := net.ListenUDP("udp", at(own, 0)); err == nil {
				probe.Close()
				return []string{own}
			}
		}
	}
	return nil
}

func TestDatagramsAreAnsweredInEveryFamily(t *testing.T) {
	// The empty host is a socket for IPv6 that takes IPv4 too, where the system has both.
	hosts := [][2]string{{"127.0.0.1", "127.0.0.1"}, {"", "127.0.0.1"}}
	if probe, err := net.ListenPacket("udp", "[::1]:0"); err == nil {
		probe.Close()
		hosts = append(hosts, [2]string{"::1", "::1"}, [2]string{"", "::1"})
	}
	for _, own := range linkLocalAddrs() {
		hosts = append(hosts, [2]string{own, own})
	}
	for _, host := range hosts {
		var l Lease
		listening := must(net.ListenUDP("udp", at(host[0], 0)))
		defer listening.Close()
		dialled := must(net.DialUDP("udp", nil, at(host[1], listening.LocalAddr().(*net.UDPAddr).Port)))
		defer dialled.Close()
		pass := func(from, to Datagrams, at *net.UDPAddr, text string) netip.AddrPort {
			if _, _, err := from.WriteMsgUDP([]byte(text), nil, at); err != nil {
				t.Fatal(host, err)
			}
			b := make([]byte, 16)
			n, _, _, sender, err := to.ReadMsgUDPAddrPort(b, nil)
			if err != nil || string(b[:n]) != text {
				t.Fatalf("%q: got %q, want %q: %v", host, b[:n], text, err)
			}
			return sender
		}
		server, client := l.UDP(listening, new(Poller)), l.UDP(dialled, new(Poller))
		for i := range 2 * busyCalls {
			sender := net.UDPAddrFromAddrPort(pass(client, server, nil, "a question"[:i%10]))
			if sender.String() != dialled.LocalAddr().String() {
				t.Fatalf("%q: came from %v, want %v", host, sender, dialled.LocalAddr())
			}
			pass(server, client, sender, "an answer")
		}
	}
}
