package rpc_test

import (
	"context"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestWindowsGrowNoFurtherThanMemoryAffords(t *testing.T) {
	const itemSize, paced, total = 16 << 10, 200, 500
	// Each reader keeps up at first, so that its window grows, and then pauses.
	source := testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
		for i := 0; i < total && yield(make([]byte, itemSize), nil); i++ {
			if i < paced {
				time.Sleep(time.Millisecond)
			}
		}
	}}
	for name, servers := range map[string]int{"one peer": 1, "many peers": 6} {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				node := w.node(rpc.Limit(rpc.Limits{Memory: 4 << 20}))
				var readers sync.WaitGroup
				for range servers {
					client := testsvc.NewProbeClient(node.Peer(w.serverAt(":0", rpc.Parallel, source).Addr()))
					readers.Go(func() {
						count := 0
						for _, err := range client.Download(w.ctx, nil) {
							if err != nil {
								w.Errorf("after %d items: %v", count, err)
							}
							if count++; count == paced {
								time.Sleep(time.Second)
							}
						}
					})
				}
				readers.Wait()
			})
		})
	}
}

func TestItemsLargerThanAnyWindowKeepAStreamGoing(t *testing.T) {
	sizes := []int{10, 9 << 20, 10, 9 << 20, 10}
	source := testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
		for i := 0; i < len(sizes) && yield(make([]byte, sizes[i]), nil); i++ {
		}
	}}
	runWorld(t, false, func(w *world) {
		ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
		defer cancel()
		var got []int
		for item, err := range w.streamer(rpc.Parallel, source).Download(ctx, nil) {
			if err != nil {
				w.Fatalf("after items of %v bytes: %v", got, err)
			}
			got = append(got, len(item))
		}
		if !slices.Equal(got, sizes) {
			w.Errorf("got items of %v bytes, want %v", got, sizes)
		}
	})
}
