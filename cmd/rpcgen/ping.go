package main

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func pingCommand() *cobra.Command {
	var (
		r        remote
		count    int
		interval time.Duration
	)
	cmd := r.command(&cobra.Command{
		Use:   "ping ADDRESS[,ADDRESS...]",
		Short: "Check that live nodes answer, and how fast",
		Long: `Ping prints each node's round-trip time, transport and proven identity. The time
leaves out connecting. A node answers even while its loop is stalled.`,
		Example: examples(
			"go tool rpcgen ping --key cluster.key localhost:7000",
			"go tool rpcgen ping --count 5 --json 10.0.0.2:7000,10.0.0.3:7000",
		),
		Args:              exactArgs(1, "one address, or several with commas between them"),
		ValidArgsFunction: cobra.NoFileCompletions,
	}, func(ctx context.Context, peers []*rpc.Peer, _ []string) error {
		if count < 1 {
			return inputErrorf("--count must be at least 1")
		}
		var all []error
		for round := 1; ; round++ {
			all = append(all, atEach(peers, func(_ int, peer *rpc.Peer) error { return r.ping(ctx, peer, len(peers) > 1 || count > 1) })...)
			if round == count {
				return summarize(all, "pings")
			}
			select {
			case <-time.After(interval):
			case <-ctx.Done():
				return summarize(all, "pings")
			}
		}
	})
	cmd.Flags().IntVarP(&count, "count", "c", 1, "ping `N` times")
	cmd.Flags().DurationVar(&interval, "interval", time.Second, "wait this `DURATION` between pings")
	return cmd
}

// atEach runs f for all peers at once.
func atEach(peers []*rpc.Peer, f func(int, *rpc.Peer) error) []error {
	errs := make([]error, len(peers))
	var group sync.WaitGroup
	for i, peer := range peers {
		group.Go(func() { errs[i] = f(i, peer) })
	}
	group.Wait()
	return errs
}

type pong struct {
	Address     string   `json:"address"`
	Seconds     float64  `json:"round_trip_seconds,omitempty"`
	Transport   string   `json:"transport,omitempty"`
	Identity    *string  `json:"identity,omitempty"`
	Incarnation string   `json:"incarnation,omitempty"`
	Error       *failure `json:"error,omitempty"`
}

func (r *remote) ping(ctx context.Context, peer *rpc.Peer, several bool) error {
	p, err := r.measure(ctx, peer)
	p.Address, p.Error = peer.Addr(), failureOf(err)
	switch {
	case r.json:
		return cmp.Or(printValue(p, false), err)
	case err == nil:
		who := "a holder of the cluster key"
		if *p.Identity == "" && reflection.IsGRPC(p.Address) {
			who = "not verified"
		} else if *p.Identity != "" || r.cert != "" {
			who = fmt.Sprintf("identity %q", *p.Identity)
		}
		return printText(fmt.Sprintf("%s: %.3f ms over %s, %s, incarnation %s\n", p.Address, p.Seconds*1000, p.Transport, who, p.Incarnation))
	case several:
		return cmp.Or(printText(printable(p.Address+": "+err.Error())+"\n"), err)
	}
	return err
}

func (r *remote) measure(ctx context.Context, peer *rpc.Peer) (p pong, err error) {
	ctx, cancel := r.lookup(ctx)
	defer cancel()
	for range 2 { // the first may have to connect
		start := time.Now()
		if err := reflection.Ping(ctx, peer); err != nil {
			return pong{}, err
		}
		p.Seconds = time.Since(start).Seconds()
	}
	p.Identity, p.Incarnation = new(peer.Identity()), fmt.Sprintf("%016x", peer.Member().Incarnation)
	p.Transport = (*engine.Peer)(peer).Protocol()
	return p, nil
}
