package cluster_test

import (
	"context"
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/internal/mail"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A process is the present life of a simulated member.
type process struct {
	*sim.Node
	w       *sim.World
	rpc     *rpc.Node
	app     *cluster.App
	events  []string
	letters []string
}

func (p *process) Post(_ context.Context, text string) error {
	p.letters = append(p.letters, text)
	return nil
}

func (p *process) Forward(ctx context.Context, to cluster.Ref[mail.Inbox], text string) (cluster.Ref[mail.Inbox], error) {
	peer := to.Peer(p.rpc)
	if err := mail.NewInboxClient(peer).Post(ctx, text); err != nil {
		return to, err
	}
	return to, peer.Flush(ctx)
}

func boot(w *sim.World, name string, source cluster.Source, options ...rpc.NodeOption) *process {
	p := &process{w: w}
	p.Node = w.Node(name, func(n *sim.Node) {
		p.rpc, p.app, p.events, p.letters = n.RPC(options...), nil, nil, nil
		mail.RegisterInbox(p.rpc, p, rpc.OnLoop)
		n.Go(func(ctx context.Context, _ *rpc.Node) error { return p.join(ctx, source) })
	})
	return p
}

func (p *process) join(ctx context.Context, source cluster.Source) (err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Hour)
	defer cancel()
	if p.app, err = cluster.Join(ctx, p.rpc, "test", source); err != nil {
		return err
	}
	p.app.OnChange(func(e cluster.Event) {
		p.events = append(p.events, map[bool]string{false: "+", true: "-"}[e.Left]+e.Member.Addr)
	})
	return nil
}

// do runs f on the process, and waits for it.
func (p *process) do(f func(ctx context.Context) error) {
	p.Go(func(ctx context.Context, _ *rpc.Node) error { return f(ctx) })
	p.w.Wait()
}

func (p *process) sees() string {
	if p.app == nil {
		return ""
	}
	var addrs []string
	for _, m := range p.app.Members() {
		addrs = append(addrs, m.Addr)
	}
	slices.Sort(addrs)
	return strings.Join(addrs, " ")
}

// settle waits until each process sees the members in want.
func settle(w *sim.World, want string, processes ...*process) {
	for _, p := range processes {
		if !w.Until(time.Minute, func() bool { return p.sees() == want }) {
			w.Fatalf("%s sees %q, want %q", p.Name(), p.sees(), want)
		}
	}
	w.Sleep(100 * time.Millisecond)
}

var abc = cluster.Fixed("a", "b", "c")

// trio runs body on three processes that have found each other.
func trio(t *testing.T, source cluster.Source, body func(w *sim.World, a, b, c *process)) {
	t.Helper()
	sim.Run(t, func(w *sim.World) {
		a, b, c := boot(w, "a", source), boot(w, "b", source), boot(w, "c", source)
		settle(w, "a b c", a, b, c)
		a.events, b.events, c.events = nil, nil, nil
		body(w, a, b, c)
	}, sim.Seeds(10))
}

// A sourceFunc is asked for its list ten times a second.
type sourceFunc func() []string

func (f sourceFunc) Watch(ctx context.Context, update func([]string, error)) error {
	for {
		update(f(), nil)
		if loop.Sleep(ctx, 100*time.Millisecond) != nil {
			return nil
		}
	}
}

func expect(w *sim.World, got any, want string) {
	if fmt.Sprint(got) != want {
		w.Errorf("got %v, want %s", got, want)
	}
}

// mentions returns nil if err has the text.
func mentions(err error, text string) error {
	if err == nil || !strings.Contains(err.Error(), text) {
		return fmt.Errorf("got the error %q, want one with %q", fmt.Sprint(err), text)
	}
	return nil
}

func within(ctx context.Context, d time.Duration, f func(context.Context) error) error {
	ctx, cancel := context.WithTimeout(ctx, d)
	defer cancel()
	return f(ctx)
}
