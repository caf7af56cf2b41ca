package loop_test

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var stormSeeds = flag.Int("storm.seeds", 25, "how many seeds each storm tries")

// A storm runs workers on the caller's own scheduler and on two more loops, and
// cancels their waits at random. It runs unchanged in the simulator.
type storm struct {
	random *rand.Rand
	loops  [2]*loop.Loop
	rounds int
}

type worker struct {
	id     int
	ctx    context.Context
	random *rand.Rand
}

// run waits for n workers.
func (s *storm) run(ctx context.Context, n int, work func(w *worker) error) error {
	scope := loop.NewScope(ctx)
	for id := range n {
		random := rand.New(rand.NewPCG(s.random.Uint64(), 0))
		body := func(ctx context.Context) error { return work(&worker{id, ctx, random}) }
		if where := s.random.IntN(3); where < len(s.loops) {
			scope.Go(func(ctx context.Context) error { return s.loops[where].Do(ctx, body) })
		} else {
			scope.Go(body)
		}
	}
	return scope.Wait()
}

// persist repeats wait until it ends for some other reason than the cancellations that it causes.
func (w *worker) persist(wait func(ctx context.Context) error) error {
	for w.random.IntN(4) > 0 {
		ctx, cancel := context.WithCancel(w.ctx)
		turns := w.random.IntN(4)
		saboteur := loop.NewScope(ctx)
		saboteur.Go(func(context.Context) error {
			for range turns {
				loop.Yield()
			}
			cancel()
			return nil
		})
		err := wait(ctx)
		if _ = saboteur.Wait(); !errors.Is(err, context.Canceled) {
			return err
		}
	}
	return wait(w.ctx)
}

// exchange checks that each item that was sent is received once, and on its channel in order.
func (s *storm) exchange(ctx context.Context, send func(w *worker, item int) error, recv func(w *worker) (item, lane int, err error)) error {
	const pairs = 3
	received := make([][]int, pairs)
	err := s.run(ctx, 2*pairs, func(w *worker) error {
		last := map[[2]int]int{}
		for i := range s.rounds {
			if w.id >= pairs {
				if err := send(w, (w.id-pairs)*s.rounds+i); err != nil {
					return err
				}
				continue
			}
			item, lane, err := recv(w)
			if err != nil {
				return err
			}
			from := [2]int{item / s.rounds, lane}
			if item < last[from] {
				return fmt.Errorf("item %d came after %d", item, last[from])
			}
			last[from], received[w.id] = item, append(received[w.id], item)
		}
		return nil
	})
	if err != nil {
		return err
	}
	for i, item := range slices.Sorted(slices.Values(slices.Concat(received...))) {
		if item != i {
			return fmt.Errorf("item %d is lost or repeated in %v", i, received)
		}
	}
	return nil
}

func channelStorm(ctx context.Context, s *storm) error {
	c := loop.NewChan[int](s.random.IntN(3))
	return s.exchange(ctx, func(w *worker, item int) error {
		return w.persist(func(ctx context.Context) error { return c.Send(ctx, item) })
	}, func(w *worker) (item, _ int, err error) {
		err = w.persist(func(ctx context.Context) (err error) { item, err = c.Recv(ctx); return err })
		return item, 0, err
	})
}

func goChannelStorm(ctx context.Context, s *storm) error {
	c := make(chan int, s.random.IntN(3))
	return s.exchange(ctx, func(w *worker, item int) error {
		return w.persist(func(ctx context.Context) error { return loop.SendTo(ctx, c, item) })
	}, func(w *worker) (item, _ int, err error) {
		err = w.persist(func(ctx context.Context) (err error) { item, err = loop.RecvFrom(ctx, c); return err })
		return item, 0, err
	})
}

func selectStorm(ctx context.Context, s *storm) error {
	b := loop.NewChan[int](s.random.IntN(2))
	return s.selectBetween(ctx, b.OnSend, b.OnRecv)
}

func mixedSelectStorm(ctx context.Context, s *storm) error {
	b := make(chan int, s.random.IntN(2))
	return s.selectBetween(ctx,
		func(item int, then func()) loop.Case { return loop.OnSendTo(b, item, then) },
		func(then func(int, bool)) loop.Case { return loop.OnRecvFrom(b, then) })
}

// selectBetween exchanges items over an unbuffered Chan and the channel whose cases are given.
func (s *storm) selectBetween(ctx context.Context, onSend func(int, func()) loop.Case, onRecv func(func(int, bool)) loop.Case) error {
	a := loop.NewChan[int](0)
	// choose persists with the same cases, so that their selection is reused.
	choose := func(w *worker, cases ...loop.Case) error {
		timedOut := true
		if w.random.IntN(2) == 0 {
			slices.Reverse(cases)
		}
		for timedOut {
			timedOut = false
			attempt := cases
			if w.random.IntN(3) == 0 {
				attempt = append(cases, loop.Timeout(time.Microsecond, func() { timedOut = true }))
			}
			if err := w.persist(func(ctx context.Context) error { return loop.Select(ctx, attempt...) }); err != nil {
				return err
			}
		}
		return nil
	}
	return s.exchange(ctx, func(w *worker, item int) error {
		if w.random.IntN(4) == 0 {
			return a.Send(w.ctx, item)
		}
		return choose(w, a.OnSend(item, nil), onSend(item, nil))
	}, func(w *worker) (item, lane int, err error) {
		err = choose(w, a.OnRecv(func(i int, _ bool) { item = i }), onRecv(func(i int, _ bool) { item, lane = i, 1 }))
		return item, lane, err
	})
}

func semaphoreStorm(ctx context.Context, s *storm) error {
	limit := 1 + s.random.IntN(3)
	semaphore := loop.NewSemaphore(limit)
	var inside atomic.Int64
	err := s.run(ctx, 6, func(w *worker) error {
		for range s.rounds {
			if err := w.persist(semaphore.Acquire); err != nil {
				return err
			}
			if n := inside.Add(1); n > int64(limit) {
				return fmt.Errorf("%d hold the %d permits", n, limit)
			}
			loop.Yield()
			inside.Add(-1)
			semaphore.Release()
		}
		return nil
	})
	free := 0
	for semaphore.TryAcquire() {
		free++
	}
	if err == nil && free != limit {
		return fmt.Errorf("%d of %d permits are left", free, limit)
	}
	return err
}

// condStorm passes items through one slot, with one Signal for each change: a lost signal is a deadlock.
func condStorm(ctx context.Context, s *storm) error {
	var (
		mu   loop.Mutex
		slot []int
	)
	filled, emptied := loop.NewCond(&mu), loop.NewCond(&mu)
	when := func(w *worker, length int, awaited, caused *loop.Cond, change func()) error {
		return w.persist(func(ctx context.Context) error {
			if err := mu.Lock(ctx); err != nil {
				return err
			}
			defer mu.Unlock()
			for len(slot) != length {
				if err := awaited.Wait(ctx); err != nil {
					return err
				}
			}
			loop.Yield()
			change()
			caused.Signal()
			return nil
		})
	}
	return s.exchange(ctx, func(w *worker, item int) error {
		return when(w, 0, emptied, filled, func() { slot = append(slot, item) })
	}, func(w *worker) (item, _ int, err error) {
		err = when(w, 1, filled, emptied, func() { item, slot = slot[0], slot[1:] })
		return item, 0, err
	})
}

func TestCancellationLosesAndRepeatsNothing(t *testing.T) {
	for name, weather := range map[string]func(context.Context, *storm) error{
		"Chan": channelStorm, "GoChannel": goChannelStorm, "Select": selectStorm, "MixedSelect": mixedSelectStorm,
		"Semaphore": semaphoreStorm, "Cond": condStorm,
	} {
		run := func(ctx context.Context, seed uint64, rounds int) error {
			s := &storm{rand.New(rand.NewPCG(seed, 1)), [2]*loop.Loop{loop.New(), loop.New()}, rounds}
			defer s.loops[0].Close()
			defer s.loops[1].Close()
			ctx, cancel := context.WithTimeout(ctx, time.Minute)
			defer cancel()
			return weather(ctx, s)
		}
		t.Run(name, func(t *testing.T) {
			for seed := range uint64(*stormSeeds) {
				if err := run(t.Context(), seed, 40); err != nil {
					t.Fatalf("seed %d: %v", seed, err)
				}
			}
		})
		t.Run(name+"Simulated", func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				w.Client("storm", func(ctx context.Context, _ *rpc.Node) error { return run(ctx, w.Seed(), 6) })
			}, sim.Seeds(*stormSeeds), sim.Recheck(1))
		})
	}
}
