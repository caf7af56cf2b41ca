package ipnet

import (
	"context"
	"errors"
	"fmt"
	"net"
	"slices"
	"strings"
	"sync"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// An answer is what comes of one attempt, and when. An attempt without one meets silence.
type answer struct {
	after time.Duration
	err   error
	// deaf says that the attempt finishes even if it is cancelled.
	deaf bool
	// heard says that the first packets come at once.
	heard bool
}

const silenceTime = 3 * time.Second

type script struct {
	answers map[string]answer

	mu   sync.Mutex
	open []string
}

type scripted struct {
	Protocol
	*script
	name string
}

type scriptedConn struct {
	transport.Conn
	*script
	way string
}

func (p scripted) Name() string { return p.name }

func (p scripted) Dial(ctx context.Context, to Target) (transport.Conn, error) {
	way := p.name + " " + to.Addr.Addr().String()
	a, ok := p.answers[way]
	if !ok {
		a = answer{after: silenceTime, err: Silence(p.name, silenceTime)}
	}
	if a.heard {
		to.Answered()
	}
	if a.deaf {
		ctx = context.WithoutCancel(ctx)
	}
	select {
	case <-ctx.Done():
		return nil, ctx.Err()
	case <-time.After(a.after):
	}
	if a.err != nil {
		return nil, a.err
	}
	p.mu.Lock()
	defer p.mu.Unlock()
	p.open = append(p.open, way)
	return scriptedConn{script: p.script, way: way}, nil
}

func (c scriptedConn) Close(string) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.open = slices.DeleteFunc(c.open, func(way string) bool { return way == c.way })
}

func TestDialTakesTheFirstWayThatWorks(t *testing.T) {
	const ms = time.Millisecond
	refused := answer{err: syscall.ECONNREFUSED}
	for name, c := range map[string]struct {
		ips     string
		answers map[string]answer
		took    time.Duration
		open    string
		failure string
		warning string
	}{
		"QUIC first":       {ips: "::1", answers: map[string]answer{"QUIC ::1": {after: 250 * ms}, "TCP ::1": {}}, took: 250 * ms, open: "QUIC ::1"},
		"far away":         {ips: "::1", answers: map[string]answer{"QUIC ::1": {after: 400 * ms}, "TCP ::1": {after: 800 * ms}}, took: 400 * ms, open: "QUIC ::1"},
		"busy":             {ips: "::1", answers: map[string]answer{"QUIC ::1": {after: time.Second, heard: true}, "TCP ::1": {}}, took: time.Second, open: "QUIC ::1"},
		"too busy":         {ips: "::1", answers: map[string]answer{"QUIC ::1": {after: time.Second, heard: true, err: refused.err}, "TCP ::1": {}}, took: time.Second, open: "TCP ::1"},
		"UDP dropped":      {ips: "::1", answers: map[string]answer{"TCP ::1": {}}, took: 300 * ms, open: "TCP ::1", warning: "QUIC got no answer within 300ms"},
		"UDP refused":      {ips: "::1", answers: map[string]answer{"QUIC ::1": refused, "TCP ::1": {}}, open: "TCP ::1", warning: "QUIC was refused"},
		"no route":         {ips: "::1", answers: map[string]answer{"QUIC ::1": {err: errors.New("no route")}, "TCP ::1": {}}, open: "TCP ::1", warning: "QUIC to [::1]:7000: no route"},
		"slow, QUIC alone": {ips: "::1", answers: map[string]answer{"QUIC ::1": {after: time.Second}, "TCP ::1": refused}, took: time.Second, open: "QUIC ::1"},
		"both connect":     {ips: "::1", answers: map[string]answer{"QUIC ::1": {after: 350 * ms}, "TCP ::1": {after: 60 * ms, deaf: true}}, took: 360 * ms, open: "QUIC ::1"},
		"dead IPv6":        {ips: "::1 ::2 ::3 127.0.0.1", answers: map[string]answer{"QUIC 127.0.0.1": {}, "TCP 127.0.0.1": {}}, took: 200 * ms, open: "QUIC 127.0.0.1"},
		"dead and blocked": {ips: "::1 ::2 ::3", answers: map[string]answer{"TCP ::3": {}}, took: 700 * ms, open: "TCP ::3"},
		"a stranger first": {ips: "::1 ::2", answers: map[string]answer{"QUIC ::1": {err: transport.ErrHandshake}, "QUIC ::2": {}}, open: "QUIC ::2"},
		"wrong key":        {ips: "::1", answers: map[string]answer{"QUIC ::1": {err: transport.ErrHandshake}, "TCP ::1": {}}, failure: "authentication failed"},
		"dead port": {
			ips: "::1", answers: map[string]answer{"QUIC ::1": refused, "TCP ::1": refused},
			failure: "QUIC to [::1]:7000: connection refused; TCP to [::1]:7000: connection refused",
		},
		"nobody": {ips: "::1", took: silenceTime + 300*ms, failure: "firewalls let TCP through"},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, warned := &script{answers: c.answers}, ""
				e := endpoint{
					Config:    Config{Warn: func(message string, args ...any) { warned += fmt.Sprint(message, args) }},
					protocols: []Protocol{scripted{script: s, name: "QUIC"}, scripted{script: s, name: "TCP"}},
					resolve: func(context.Context, string) (ips []net.IPAddr, _ error) {
						for ip := range strings.FieldsSeq(c.ips) {
							ips = append(ips, net.IPAddr{IP: net.ParseIP(ip)})
						}
						return ips, nil
					},
				}
				began := time.Now()
				_, err := e.Dial(t.Context(), "store:7000")
				if took, open := time.Since(began), strings.Join(s.open, ", "); took != c.took || open != c.open {
					t.Errorf("after %v, open: %q; want %v, %q", took, open, c.took, c.open)
				}
				if (err == nil) != (c.failure == "") || !strings.Contains(fmt.Sprint(err), c.failure) {
					t.Errorf("got %v, want %q", err, c.failure)
				}
				if strings.Contains(warned, "over TCP") != strings.HasPrefix(c.open, "TCP") || !strings.Contains(warned, c.warning) {
					t.Errorf("logged %q", warned)
				}
			})
		})
	}
}

func TestDialEndsWithItsContext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		e := endpoint{protocols: []Protocol{scripted{script: new(script)}}}
		e.resolve = func(ctx context.Context, _ string) ([]net.IPAddr, error) {
			<-ctx.Done()
			return nil, ctx.Err()
		}
		for _, addr := range []string{"unanswered:7000", ":7000"} {
			ctx, cancel := context.WithTimeout(t.Context(), time.Second)
			began := time.Now()
			if _, err := e.Dial(ctx, addr); !errors.Is(err, context.DeadlineExceeded) || time.Since(began) != time.Second {
				t.Errorf("%s: %v after %v", addr, err, time.Since(began))
			}
			cancel()
		}
	})
}

func TestEachAddressOfThePreferredFamilyComesFirstSometimes(t *testing.T) {
	firsts := map[string]bool{}
	for range 200 {
		ips := []net.IPAddr{{IP: net.IPv4(127, 0, 0, 1)}, {IP: net.IPv4(127, 0, 0, 2)}, {IP: net.IPv6loopback}}
		spread(ips)
		firsts[ips[0].String()] = true
	}
	if len(firsts) != 2 || firsts["::1"] {
		t.Errorf("the first addresses were %v", firsts)
	}
}
