package cluster

import (
	"context"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/net/dns/dnsmessage"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestAHostFileIsFollowed(t *testing.T) {
	path := filepath.Join(t.TempDir(), "hosts.txt")
	sim.Run(t, func(w *sim.World) {
		w.Client("client", func(ctx context.Context, node *rpc.Node) error {
			write := func(text string) {
				if err := os.WriteFile(path, []byte(text), 0o600); err != nil {
					w.Fatalf("%v", err)
				}
			}
			write("a:1\nb\n")
			if _, _, err := Follow(ctx, node, HostFile(path)); err == nil || !strings.Contains(err.Error(), "hosts.txt:2:") {
				w.Errorf("a bad file at the start gave %v", err)
			}

			write("\ufeff# two\r\nB:2\r\n\r\na:1")
			var problems []string
			group, stop, err := Follow(ctx, node, HostFile(path), OnError(func(err error) { problems = append(problems, err.Error()) }))
			if err != nil {
				return err
			}
			check := func(want, problem string) {
				w.Sleep(1100 * time.Millisecond)
				if got := fmt.Sprint(group.Peers()); got != want {
					w.Errorf("the group is %s, want %s", got, want)
				}
				if len(problems) != min(len(problem), 1) || !strings.Contains(strings.Join(problems, ""), problem) {
					w.Errorf("the problems are %q, want %q", problems, problem)
				}
				problems = nil
			}
			check("[a:1 b:2]", "")
			write("a:1\nc:3\n")
			check("[a:1 c:3]", "")
			write("a:1\nc:3\nd")
			check("[a:1 c:3]", `hosts.txt:3: "d"`)
			check("[a:1 c:3]", "")
			write("")
			check("[a:1 c:3]", "no addresses")
			if err := os.Remove(path); err != nil {
				return err
			}
			check("[a:1 c:3]", "hosts.txt")

			// Several stages of a slow write would be good files.
			const final = "d:4000\ne:5000\n"
			for i := range final {
				write(final[:i])
				w.Sleep(400 * time.Millisecond)
				if got := fmt.Sprint(group.Peers()); got != "[a:1 c:3]" {
					w.Errorf("the half-written %s was taken", got)
				}
			}
			write(final)
			w.Sleep(time.Second)
			problems = nil
			check("[d:4000 e:5000]", "")

			stop()
			write("f:6\n")
			check("[d:4000 e:5000]", "")
			return nil
		})
	}, sim.Seeds(1))
}

// A zone has the records of every name by their type. A type that it lacks fails.
type zone map[dnsmessage.Type][]dnsmessage.ResourceBody

// serveDNS returns a resolver that asks only a server on loopback.
func serveDNS(t *testing.T, current *atomic.Pointer[zone]) *net.Resolver {
	socket, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { socket.Close() })
	go func() {
		for buffer := make([]byte, 1500); ; {
			n, from, err := socket.ReadFrom(buffer)
			var m dnsmessage.Message
			if err != nil || m.Unpack(buffer[:n]) != nil {
				return
			}
			m.Response, m.Authoritative = true, true
			records, ok := (*current.Load())[m.Questions[0].Type]
			if !ok {
				m.RCode = dnsmessage.RCodeServerFailure
			}
			for _, body := range records {
				header := dnsmessage.ResourceHeader{Name: m.Questions[0].Name, Class: dnsmessage.ClassINET}
				m.Answers = append(m.Answers, dnsmessage.Resource{Header: header, Body: body})
			}
			if answer, err := m.Pack(); err == nil {
				_, _ = socket.WriteTo(answer, from)
			}
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, _, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, "udp", socket.LocalAddr().String())
	}}
}

type stage struct {
	zone zone
	want string // the list, or "error"
}

// replay changes the zone between lookups, and checks what the source then says.
func replay(t *testing.T, source func(*net.Resolver) Source, stages ...stage) {
	var current atomic.Pointer[zone]
	current.Store(&stages[0].zone)
	l := source(serveDNS(t, &current)).(*lookup)
	l.every = time.Millisecond
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	err := l.Watch(ctx, func(addrs []string, err error) {
		got := strings.Join(addrs, " ")
		if err != nil {
			got = "error"
		}
		if got != stages[0].want {
			t.Errorf("got %s (%v), want %s", got, err, stages[0].want)
		}
		if stages = stages[1:]; len(stages) == 0 {
			cancel()
		} else {
			current.Store(&stages[0].zone)
		}
	})
	if err != nil || len(stages) > 0 {
		t.Errorf("%d stages are left: %v", len(stages), err)
	}
}

func TestDNS(t *testing.T) {
	const a, aaaa = dnsmessage.TypeA, dnsmessage.TypeAAAA
	v4 := func(last byte) dnsmessage.ResourceBody { return &dnsmessage.AResource{A: [4]byte{127, 0, 0, last}} }
	v6 := &dnsmessage.AAAAResource{AAAA: [16]byte{15: 1}}
	replay(t, func(r *net.Resolver) Source { return DNS("shop@shop.test.:7000", r) },
		stage{zone{}, "error"},
		stage{zone{a: {v4(2), v4(1)}, aaaa: nil}, "shop@127.0.0.1:7000 shop@127.0.0.2:7000"},
		stage{zone{a: {v4(1)}, aaaa: {v6}}, "shop@127.0.0.1:7000 shop@[::1]:7000"},
		stage{zone{aaaa: {v6}}, "error"},
		stage{zone{a: {v4(3)}, aaaa: nil}, "shop@127.0.0.3:7000"},
		stage{zone{a: nil, aaaa: nil}, "error"})
}

func TestSRV(t *testing.T) {
	const srv = dnsmessage.TypeSRV
	at := func(host string, port uint16) dnsmessage.ResourceBody {
		return &dnsmessage.SRVResource{Target: dnsmessage.MustNewName(host), Port: port}
	}
	replay(t, func(r *net.Resolver) Source { return SRV("_rpc._tcp.shop.test.", r) },
		stage{zone{srv: {at("b.shop.test.", 2), at("A.shop.test.", 1)}}, "a.shop.test:1 b.shop.test:2"},
		stage{zone{}, "error"},
		stage{zone{srv: {at("c.shop.test.", 3)}}, "c.shop.test:3"},
		stage{zone{srv: {at(".", 0)}}, "error"})
}

func TestAFailedLookupKeepsTheGroup(t *testing.T) {
	var current atomic.Pointer[zone]
	current.Store(&zone{dnsmessage.TypeA: {&dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}, dnsmessage.TypeAAAA: nil})
	source := DNS("shop.test.:7000", serveDNS(t, &current))
	source.(*lookup).every = time.Millisecond
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		t.Fatal(err)
	}
	defer node.Close()
	problems := make(chan error, 1)
	group, stop, err := Follow(t.Context(), node, source, OnError(func(err error) { problems <- err }))
	if err != nil {
		t.Fatal(err)
	}
	defer stop()
	current.Store(&zone{})
	if err := <-problems; !strings.Contains(err.Error(), "shop.test") || !slices.Equal(group.Peers(), []*rpc.Peer{node.Peer("127.0.0.1:7000")}) {
		t.Errorf("after %v, the group is %v", err, group.Peers())
	}
}
