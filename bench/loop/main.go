// Command loop measures fibers against threads and goroutines.
package main

import (
	"context"
	"flag"
	"fmt"
	"os"
	"runtime"
	"runtime/debug"
	"sync"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

func main() {
	items := flag.Int("items", 500_000, "items from the producer to the consumer")
	fibers := flag.Int("fibers", 1_000_000, "fibers to park")
	rounds := flag.Int("rounds", 5, "interleaved runs")
	asJSON := rig.JSONFlag()
	flag.Parse()

	// First, because Go sizes new stacks by the ones that it has seen.
	each := parkedBytes(*fibers)

	var tasks []rig.Task
	for _, p := range pipes {
		if *asJSON && p.name == "threads" {
			continue // they take long, and are never the best peer
		}
		tasks = append(tasks, rig.Task{Entry: p.name, Run: func() int {
			if sum := p.run(*items); sum != *items*(*items-1)/2 {
				rig.Check(fmt.Errorf("%s lost items", p.name))
			}
			return *items
		}})
	}
	figures := rig.Interleave("channel", *rounds, tasks...)
	if *asJSON {
		parked := rig.Figure{Load: "parked", Entry: "fibers", Samples: []rig.Sample{{Value: each}}}
		rig.Check(rig.WriteFigures(os.Stdout, append(figures, parked)...))
		return
	}

	fmt.Printf("%d parked fibers: %.0f bytes each\n", *fibers, each)
	medians := make([]float64, len(pipes))
	for i, f := range figures {
		millis := f.Values(func(s rig.Sample) float64 { return 1e3 * float64(*items) / s.Rate })
		medians[i] = rig.Median(millis)
		fmt.Printf("%d items, %-10s %8.1f ms (%.1f to %.1f)\n", *items, f.Entry, medians[i], millis[0], millis[*rounds-1])
	}

	missed := false
	for _, target := range []struct {
		what      string
		got, most float64
	}{
		{"fibers' time, in percent of threads'", 100 * medians[0] / medians[2], 2},
		{"fibers' time, in percent of goroutines'", 100 * medians[0] / medians[1], 100},
		{"bytes for a parked fiber", each, 3200},
	} {
		verdict := "met"
		if target.got > target.most {
			verdict, missed = "MISSED", true
		}
		fmt.Printf("%-6s %s: %.1f, at most %.0f\n", verdict, target.what, target.got, target.most)
	}
	if missed {
		os.Exit(1)
	}
}

// Each pipe passes the numbers below n over an unbuffered channel, and returns their sum.
var pipes = []struct {
	name string
	run  func(n int) int
}{
	{"fibers", betweenFibers},
	{"goroutines", func(n int) int { return betweenGoroutines(n, func() {}) }},
	{"threads", func(n int) int { return betweenGoroutines(n, runtime.LockOSThread) }},
}

func betweenFibers(n int) (sum int) {
	l := loop.New()
	defer l.Close()
	numbers := loop.NewChan[int](0)
	l.Go(func(ctx context.Context) {
		defer numbers.Close()
		for i := range n {
			rig.Check(numbers.Send(ctx, i))
		}
	})
	rig.Check(l.Do(context.Background(), func(ctx context.Context) error {
		for range n {
			i, err := numbers.Recv(ctx)
			if err != nil {
				return err
			}
			sum += i
		}
		return nil
	}))
	return sum
}

func betweenGoroutines(n int, prepare func()) (sum int) {
	numbers := make(chan int)
	var both sync.WaitGroup
	both.Go(func() {
		prepare()
		defer close(numbers)
		for i := range n {
			numbers <- i
		}
	})
	both.Go(func() {
		prepare()
		for i := range numbers {
			sum += i
		}
	})
	both.Wait()
	return sum
}

// parkedBytes returns the stack and heap of one of count fibers that wait on a channel.
func parkedBytes(count int) float64 {
	inUse := func() uint64 {
		debug.FreeOSMemory()
		var m runtime.MemStats
		runtime.ReadMemStats(&m)
		return m.StackInuse + m.HeapInuse
	}
	before := inUse()
	l := loop.New()
	defer l.Close()
	never := loop.NewChan[int](0)
	for range count {
		l.Go(func(ctx context.Context) { _, _ = never.Recv(ctx) })
	}
	rig.Check(l.Do(context.Background(), func(context.Context) error { return nil }))
	return float64(inUse()-before) / float64(count)
}
