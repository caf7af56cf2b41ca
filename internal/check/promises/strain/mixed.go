package strain

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// mixedGrowth is small, because the heaps are measured between rounds.
const mixedGrowth = 2 << 20

// Mixed runs rounds of tiny and huge calls, slow readers and clients that come and go,
// one round a second. The live heaps of its last third must be those of its first.
func (l *Lab) Mixed(ctx context.Context, rounds int) (string, error) {
	server, err := l.Serve(anyPort)
	if err != nil {
		return "", err
	}
	var (
		peers                    = []*rpc.Peer{l.Client(rpc.OverQUIC()).Peer(server.Addr), l.Client(rpc.OverTCP()).Peer(server.Addr)}
		clientHeaps, serverHeaps []int
		began                    = time.Now()
	)
	for round := range rounds {
		peer := peers[round%len(peers)]
		if err := l.mix(ctx, peer, round); err != nil {
			return "", fmt.Errorf("round %d: %w", round, err)
		}
		if round%7 == 6 {
			peer.Disconnect()
		}
		time.Sleep(time.Until(began.Add(time.Duration(round+1) * time.Second)))
		clientHeap, serverHeap, err := server.heaps()
		if err != nil {
			return "", err
		}
		clientHeaps, serverHeaps = append(clientHeaps, clientHeap), append(serverHeaps, serverHeap)
	}
	// The least of each third, because a round's last calls may not have been freed yet.
	thirds := func(heaps []int) (first, last int) {
		return slices.Min(heaps[1 : 1+rounds/3]), slices.Min(heaps[rounds-rounds/3:])
	}
	clientFirst, clientLast := thirds(clientHeaps)
	serverFirst, serverLast := thirds(serverHeaps)
	report := fmt.Sprintf("in %d rounds and %v, the clients' heap went from %d to %d KiB (at most %d) and the server's from %d to %d KiB (at most %d)",
		rounds, time.Since(began).Round(time.Second), clientFirst>>10, clientLast>>10, slices.Max(clientHeaps)>>10, serverFirst>>10, serverLast>>10, slices.Max(serverHeaps)>>10)
	if max(clientLast-clientFirst, serverLast-serverFirst) > mixedGrowth {
		err = errors.New("memory grew: " + report)
	}
	return report, err
}

// mix is one round.
func (l *Lab) mix(ctx context.Context, peer *rpc.Peer, round int) error {
	random := rand.New(rand.NewPCG(uint64(round), 0))
	visitor := l.node()
	defer visitor.Close() // with a stream and a call still open

	scope := loop.NewScope(ctx)
	huge := make([]byte, 1<<20+random.IntN(16<<20))
	scope.Go(func(ctx context.Context) error {
		_, err := testsvc.NewOtherClient(peer).Echo(ctx, huge)
		return err
	})
	for range 20 {
		items := 1 + random.IntN(5)
		scope.Go(func(ctx context.Context) error { return readSlowly(ctx, peer, items) })
	}
	for _, p := range []*rpc.Peer{peer, visitor.Peer(peer.Addr())} {
		scope.Go(func(ctx context.Context) error {
			for range 500 {
				if err := testsvc.NewProbeClient(p).Note(ctx, []byte{watch}); err != nil {
					return err
				}
				if _, err := testsvc.NewProbeClient(rpc.With(p, rpc.Timeout(time.Hour))).Echo(ctx, []byte{watch}); err != nil {
					return err
				}
			}
			return p.Flush(ctx)
		})
	}
	testsvc.NewProbeAsync(visitor.Peer(peer.Addr())).Echo(ctx, []byte{park}, nil)
	visitor.Go(func(ctx context.Context) {
		for range testsvc.NewProbeClient(visitor.Peer(peer.Addr())).Download(ctx, nil) {
			_ = loop.Sleep(ctx, time.Hour) // until the node closes
		}
	})
	return scope.Wait()
}

// readSlowly takes some items of an endless stream, and leaves it.
func readSlowly(ctx context.Context, peer *rpc.Peer, items int) error {
	for _, err := range testsvc.NewProbeClient(peer).Download(ctx, nil) {
		if items--; err != nil || items == 0 {
			return err
		}
		time.Sleep(100 * time.Millisecond)
	}
	return errors.New("an endless stream ended")
}
