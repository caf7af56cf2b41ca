package lsm_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/lsm"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// addStore has a log so small that flushes and merges meet the faults.
func addStore(w *sim.World, logSize int, booted func(*lsm.Store)) *sim.Node {
	return w.Node("store", func(n *sim.Node) {
		store, err := lsm.Open(n.Disk(), lsm.Options{LogSize: logSize, BlockSize: 48, Logger: n.RPC().Logger()})
		if err != nil {
			w.Fatalf("%v", err)
		}
		n.RPC().Go(store.Run)
		record.RegisterStore(n.RPC(), store, rpc.Parallel)
		booted(store)
	})
}

// A queue is a range of keys. Its step n sets the head to n, adds item n and deletes an old one, so the head says what else must be there.
type queue struct {
	name    string
	step    int    // the highest that has been acknowledged or seen
	version uint64 // of that step
}

const queueLength = 6

func (q *queue) item(step int) string { return fmt.Sprintf("%s/item%03d", q.name, step) }

func (q *queue) advance(ctx context.Context, store record.Store) error {
	step, before := q.step+1, q.version
	outcome, err := store.Commit(ctx, []record.Change{
		{Key: q.name + "/head", If: before, Action: record.Put, Value: []byte(strconv.Itoa(step))},
		{Key: q.item(step), If: record.Absent, Action: record.Put, Value: []byte(q.item(step))},
		{Key: q.item(step - queueLength), If: record.Always, Action: record.Delete},
	})
	switch {
	case err != nil || outcome.Unmet != nil:
		return q.check(ctx, store, err)
	case outcome.Version <= before:
		return fmt.Errorf("version %d follows %d", outcome.Version, before)
	}
	return q.saw(step, outcome.Version)
}

func (q *queue) saw(step int, version uint64) error {
	if step == q.step && version != q.version {
		return fmt.Errorf("step %d of %s was made twice, as versions %d and %d", step, q.name, q.version, version)
	} else if step > q.step {
		q.step, q.version = step, version
	}
	return nil
}

func (q *queue) list(ctx context.Context, store record.Store) ([]record.Record, error) {
	return store.List(ctx, q.name+"/", q.name+"0", 100)
}

// check reads the queue, unless the call before has failed.
func (q *queue) check(ctx context.Context, store record.Store, err error) error {
	var records []record.Record
	floor := q.step
	if err == nil {
		records, err = q.list(ctx, store)
	}
	if rpc.CodeOf(err) == rpc.Unavailable {
		return loop.Sleep(ctx, 10*time.Millisecond)
	} else if err != nil {
		return err
	}
	return q.compare(records, floor)
}

func (q *queue) compare(records []record.Record, floor int) error {
	if len(records) == 0 {
		records = []record.Record{{}}
	}
	step, _ := strconv.Atoi(string(records[0].Value))
	var got, want []string
	for _, r := range records[1:] {
		got = append(got, string(r.Value))
	}
	for i := max(1, step-queueLength+1); i <= step; i++ {
		want = append(want, q.item(i))
	}
	if step < floor || !slices.Equal(got, want) {
		return fmt.Errorf("%s had reached step %d, and is now at %d with %v", q.name, floor, step, got)
	}
	return q.saw(step, records[0].Version)
}

// harass injects faults close together, as few of Chaos's runs do.
func harass(w *sim.World, n *sim.Node) {
	for range 25 {
		w.Sleep(time.Duration(w.Choose(1<<w.Choose(17))) * time.Microsecond)
		switch w.Choose(6) {
		case 0:
			n.FailSync()
		case 1:
			n.FailWrite()
		case 2:
			n.LimitDisk(w.Choose(300))
		case 3:
			n.LimitDisk(-1)
		case 4:
			n.Kill()
			n.Restart()
		case 5:
			n.Crash()
			n.Restart()
		}
	}
	n.LimitDisk(-1)
}

func TestNothingAcknowledgedOrSeenIsLost(t *testing.T) {
	for _, faults := range []string{"AllFaults", "CloseTogether"} {
		t.Run(faults, func(t *testing.T) {
			sim.Run(t, func(w *sim.World) {
				queues := []*queue{{name: "a"}, {name: "b"}, {name: "c"}}
				node := addStore(w, 100<<w.Choose(4), func(store *lsm.Store) {
					// What a new process shows at once is the least likely to be durable.
					for _, q := range queues {
						if records, err := q.list(context.Background(), store); err == nil {
							if err := q.compare(records, q.step); err != nil {
								w.Errorf("%v", err)
							}
						}
					}
				})
				for i, q := range queues {
					w.Client(q.name, func(ctx context.Context, node *rpc.Node) (err error) {
						store := record.NewStoreClient(node.Peer("store"))
						for q.step < 20 && err == nil {
							err = errors.Join(q.advance(ctx, store), queues[(i+1)%len(queues)].check(ctx, store, nil))
						}
						return err
					})
				}
				if faults == "AllFaults" {
					w.Chaos(sim.AllFaults)
				} else {
					w.Sleep(50 * time.Millisecond)
					harass(w, node)
				}
				w.Wait()
				w.Calm()
				node.Crash()
				node.Restart()
				w.Sleep(time.Second)
				w.Client("auditor", func(ctx context.Context, node *rpc.Node) error {
					for _, q := range queues {
						records, err := q.list(ctx, record.NewStoreClient(node.Peer("store")))
						if err = errors.Join(err, q.compare(records, q.step)); err != nil {
							return err
						}
					}
					return nil
				})
			}, sim.Seeds(150))
		})
	}
}

func TestTheStoreRecoversWithItsDisk(t *testing.T) {
	for _, fault := range []struct {
		inject func(*sim.Node)
		want   syscall.Errno
	}{{(*sim.Node).FailSync, syscall.EIO}, {(*sim.Node).FailWrite, syscall.EIO}, {func(n *sim.Node) { n.LimitDisk(3) }, syscall.ENOSPC}} {
		sim.Run(t, func(w *sim.World) {
			var store *lsm.Store
			node := addStore(w, 1000, func(s *lsm.Store) { store = s })
			w.Sleep(time.Second)
			on := func(work func(ctx context.Context) error) {
				node.Go(func(ctx context.Context, _ *rpc.Node) error { return work(ctx) })
				w.Wait()
			}
			fault.inject(node)
			on(func(ctx context.Context) error {
				_, err := store.Commit(ctx, []record.Change{put("failed", "v")})
				if !errors.Is(err, fault.want) || rpc.CodeOf(err) != rpc.Unavailable {
					return fmt.Errorf("the commit gives %w", err)
				}
				if outcome, err := store.Commit(ctx, []record.Change{{Key: "failed", If: record.Absent}}); err != nil || outcome.Unmet != nil {
					return fmt.Errorf("a check gives %v, %w", outcome, err)
				}
				return nil
			})
			node.LimitDisk(-1)
			on(func(ctx context.Context) error {
				_, err := store.Commit(ctx, []record.Change{put("made", "v")})
				return err
			})
			node.LimitDisk(0)
			node.Crash()
			node.Restart()
			w.Sleep(time.Second)
			node.LimitDisk(-1)
			w.Sleep(time.Second)
			on(func(ctx context.Context) error {
				if records, err := store.List(ctx, "", "z", 9); len(records) != 1 || records[0].Key != "made" {
					return fmt.Errorf("the store has %v, %w", records, err)
				}
				return nil
			})
		}, sim.Seeds(3))
	}
}

func TestCommitsShareASyncAndChecksNeedNone(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		var store *lsm.Store
		node := addStore(w, 1<<20, func(s *lsm.Store) { store = s })
		w.Sleep(time.Second)
		node.DelaySyncs(time.Second)
		began := time.Now()
		for i := range 50 {
			node.Go(func(ctx context.Context, _ *rpc.Node) error {
				_, err := store.Commit(ctx, []record.Change{put(strconv.Itoa(i), "v")})
				return err
			})
		}
		node.Go(func(ctx context.Context, _ *rpc.Node) error {
			_ = loop.Sleep(ctx, 500*time.Millisecond)
			outcome, err := store.Commit(ctx, []record.Change{{Key: "0", If: record.Absent}})
			if took := time.Since(began); took > 600*time.Millisecond || outcome.Unmet != nil {
				w.Errorf("a check during the sync gives %v at %v", outcome, took)
			}
			return err
		})
		if w.Wait(); time.Since(began) > 2100*time.Millisecond {
			w.Errorf("50 commits took %v", time.Since(began))
		}
	}, sim.Seeds(3))
}
