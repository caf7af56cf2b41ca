package simulated

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// None of these bugs is a data race, so the race detector would pass them all.
func TestPlantedBugsAreFound(t *testing.T) {
	needOverlay(t)
	for _, bug := range []struct {
		name    string
		body    func(w *sim.World, fixed bool)
		symptom string
	}{
		{"check then act", checkThenAct, "a seat was sold twice"},
		{"lock order", lockOrder, "deadlock"},
		{"lost wake-up", lostWakeUp, "deadlock"},
		{"select at shutdown", selectAtShutdown, "were written"},
		{"send on a closed channel", sendOnClosed, "send on closed channel"},
		{"acknowledgement before the sync", earlyAcknowledgement, "not linearizable"},
		{"lease on the wall clock", wallClockLease, "hold the lease"},
		{"map order", mapOrder, "the replicas evict"},
	} {
		t.Run(bug.name, func(t *testing.T) {
			f := sim.Run(t, func(w *sim.World) { bug.body(w, false) }, sim.MustFail()).Failure
			if f != nil && !strings.Contains(f.Message, bug.symptom) {
				t.Errorf("the failure is %q, want %q", f.Message, bug.symptom)
			}
		})
		t.Run(bug.name+", fixed", func(t *testing.T) { sim.Run(t, func(w *sim.World) { bug.body(w, true) }) })
	}
}

// serve adds a node whose handler, made at each boot, runs on a goroutine for each call.
func serve(w *sim.World, name string, boot func(n *sim.Node) storeFunc) {
	w.Node(name, func(n *sim.Node) { RegisterStore(n.RPC(), boot(n), rpc.Parallel) })
}

const rounds = 8

// ask has a client of each name call the server in each round, and returns how many calls were refused.
func ask(w *sim.World, names ...string) int {
	var refused atomic.Int64
	for _, name := range names {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			for round := range rounds {
				if must(NewStoreClient(node.Peer("server")).Do(ctx, Command{fmt.Sprint("round ", round), name})).Refused {
					refused.Add(1)
				}
			}
			return nil
		})
	}
	w.Wait()
	return int(refused.Load())
}

// A seat is found free in one critical section, and taken in another.
func checkThenAct(w *sim.World, fixed bool) {
	serve(w, "server", func(*sim.Node) storeFunc {
		var mu sync.Mutex
		taken := map[string]bool{}
		return func(_ context.Context, c Command) (Result, error) {
			mu.Lock()
			wasTaken := taken[c.Key]
			if !fixed {
				mu.Unlock()
				mu.Lock()
			}
			defer mu.Unlock()
			taken[c.Key] = true
			return Result{Refused: wasTaken}, nil
		}
	})
	if ask(w, "alice", "bob") != rounds {
		w.Errorf("a seat was sold twice")
	}
}

// A transfer locks the payer's account first, whoever that is.
func lockOrder(w *sim.World, fixed bool) {
	serve(w, "server", func(*sim.Node) storeFunc {
		var accounts [2]struct {
			sync.Mutex
			balance int
		}
		return func(_ context.Context, c Command) (Result, error) {
			payer := slices.Index([]string{"alice", "bob"}, c.Value)
			first := payer
			if fixed {
				first = 0
			}
			accounts[first].Lock()
			defer accounts[first].Unlock()
			accounts[1-first].Lock()
			defer accounts[1-first].Unlock()
			accounts[payer].balance--
			accounts[1-payer].balance++
			return Result{}, nil
		}
	})
	ask(w, "alice", "bob")
}

// A worker that has found its queue empty, and is not yet waiting, misses the nudge.
func lostWakeUp(w *sim.World, fixed bool) {
	serve(w, "server", func(*sim.Node) storeFunc {
		var mu sync.Mutex
		var queue []chan Result
		nudge := make(chan struct{})
		if fixed {
			nudge = make(chan struct{}, 1)
		}
		go func() {
			for {
				mu.Lock()
				jobs := queue
				queue = nil
				mu.Unlock()
				for _, done := range jobs {
					done <- Result{}
				}
				if len(jobs) == 0 {
					<-nudge
				}
			}
		}()
		return func(context.Context, Command) (Result, error) {
			done := make(chan Result, 1)
			mu.Lock()
			queue = append(queue, done)
			mu.Unlock()
			select {
			case nudge <- struct{}{}:
			default:
			}
			return <-done, nil
		}
	})
	ask(w, "alice", "bob", "carol")
}

// A writer that is told to stop may see that before the last of its lines.
func selectAtShutdown(w *sim.World, fixed bool) {
	client(w, "logger", func(context.Context, *rpc.Node) error {
		lines, stop, written := make(chan int, 3), make(chan struct{}), 0
		var writer sync.WaitGroup
		writer.Go(func() {
			for {
				select {
				case <-lines:
					written++
				case <-stop:
					if !fixed || len(lines) == 0 {
						return
					}
				}
			}
		})
		for i := range cap(lines) {
			lines <- i
		}
		close(stop)
		if writer.Wait(); written != cap(lines) {
			return fmt.Errorf("%d of %d lines were written", written, cap(lines))
		}
		return nil
	})
}

// A publisher sends outside the lock, to a subscriber that may have left since for another.
func sendOnClosed(w *sim.World, fixed bool) {
	serve(w, "server", func(*sim.Node) storeFunc {
		var mu sync.Mutex
		subscriber := make(chan string, rounds)
		return func(_ context.Context, c Command) (Result, error) {
			mu.Lock()
			to := subscriber
			if c.Value == "leaver" {
				close(subscriber)
				to, subscriber = nil, make(chan string, rounds)
			}
			if fixed {
				defer mu.Unlock()
			} else {
				mu.Unlock()
			}
			if to != nil {
				to <- c.Key
			}
			return Result{}, nil
		}
	})
	ask(w, "publisher", "leaver")
}

// A write is acknowledged once the flusher has taken it, and not once that has synced it.
func earlyAcknowledgement(w *sim.World, fixed bool) {
	serve(w, "server", func(n *sim.Node) storeFunc {
		t := openTable(n.Disk())
		unflushed, flushed := make(chan Command), make(chan struct{})
		go func() {
			for c := range unflushed {
				if t.journal.append(c); fixed {
					flushed <- struct{}{}
				}
			}
		}()
		return func(_ context.Context, c Command) (Result, error) {
			t.mu.Lock()
			defer t.mu.Unlock()
			if c.Value != "" {
				if unflushed <- c; fixed {
					<-flushed
				}
			}
			return t.values.apply(c), nil
		}
	})
	readAndWrite(w, func(node *rpc.Node) storeFunc {
		store := NewStoreClient(node.Peer("server"))
		return func(ctx context.Context, c Command) (Result, error) { return store.Do(ctx, c) }
	})
	w.Chaos(sim.Crashes)
}

// The server keeps a lease's end as a time of day, so a jump of its clock ends the lease early.
func wallClockLease(w *sim.World, fixed bool) {
	const term = time.Second
	serve(w, "server", func(*sim.Node) storeFunc {
		var mu sync.Mutex
		var end time.Time
		return func(context.Context, Command) (Result, error) {
			mu.Lock()
			defer mu.Unlock()
			if time.Now().Before(end) {
				return Result{Refused: true}, nil
			}
			if end = time.Now().Add(term); !fixed {
				end = time.UnixMilli(end.UnixMilli())
			}
			return Result{}, nil
		}
	})
	var holders atomic.Int64
	for _, name := range []string{"alice", "bob"} {
		client(w, name, func(ctx context.Context, node *rpc.Node) error {
			for range 10 {
				time.Sleep(term / 5)
				safeUntil := time.Now().Add(term * 9 / 10) // the rest allows for drift
				if result, err := NewStoreClient(node.Peer("server")).Do(ctx, Command{}); err != nil || result.Refused {
					continue
				}
				if holders.Add(1) > 1 {
					w.Errorf("two clients hold the lease")
				}
				time.Sleep(time.Until(safeUntil))
				holders.Add(-1)
			}
			return nil
		})
	}
	w.Chaos(sim.Clocks)
}

// Each replica of a cache evicts its least used key, and map order settles a tie.
func mapOrder(w *sim.World, fixed bool) {
	for _, name := range replicas[:2] {
		serve(w, name, func(*sim.Node) storeFunc {
			uses := map[string]int{"a": 5, "b": 1, "c": 1, "d": 3}
			return func(context.Context, Command) (Result, error) {
				keys := slices.Collect(maps.Keys(uses))
				if fixed {
					slices.Sort(keys)
				}
				return Result{Value: slices.MinFunc(keys, func(a, b string) int { return uses[a] - uses[b] })}, nil
			}
		})
	}
	w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
		evict := func(replica string) string { return must(NewStoreClient(node.Peer(replica)).Do(ctx, Command{})).Value }
		if one, other := evict(replicas[0]), evict(replicas[1]); one != other {
			return fmt.Errorf("the replicas evict %s and %s", one, other)
		}
		return nil
	})
}
