package planted

import (
	"context"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var bugs = []struct {
	name    string
	world   func(w *sim.World, fixed bool)
	symptom string
	faults  int // the fewest that it takes
}{
	{"LostUpdateAcrossAWait", lostUpdate, "the total is", 0},
	{"CheckThenActInParallelHandlers", checkThenAct, "one owner", 0},
	{"LocksTakenInEitherOrder", lockOrder, "deadlock", 0},
	{"StaleCacheFill", staleCacheFill, "the cache is fresh", 0},
	{"QuorumsThatDoNotOverlap", smallQuorum, "read version", 0},
	{"WritesAppliedInArrivalOrder", arrivalOrder, "the replicas agree", 0},
	{"RetryOfANonIdempotentCall", blindRetry, "the total is", 1},
	{"NotificationNeverResent", lostNotification, "the follower catches up", 1},
	{"SplitBrainOnLeaseExpiry", leaseExpiry, "after one with token", 1},
	{"ServingBeforeRecovery", servingTooSoon, "panic in the handler", 1},
	{"AcknowledgementBeforeSync", ackBeforeSync, "acknowledged", 1},
	{"VoteKeptOnlyInMemory", forgottenVote, "one leader", 1},
	{"RenameBeforeSync", renameBeforeSync, "acknowledged", 1},
	{"LogWithoutChecksums", tornRecord, "nobody wrote", 1},
	{"FailedSyncRetried", retriedSync, "acknowledged", 1},
}

func TestEachBugIsFoundAndEachFixPasses(t *testing.T) {
	for _, bug := range bugs {
		t.Run(bug.name, func(t *testing.T) {
			t.Run("planted", func(t *testing.T) {
				f := sim.Run(t, func(w *sim.World) { bug.world(w, false) }, sim.MustFail()).Failure
				if !strings.Contains(f.Message, bug.symptom) {
					t.Errorf("it fails with %q, and not with %q", f.Message, bug.symptom)
				}
				if len(f.Faults) > bug.faults {
					t.Errorf("shrinking left %q, where %d will do", f.Faults, bug.faults)
				}
			})
			t.Run("fixed", func(t *testing.T) {
				sim.Run(t, func(w *sim.World) { bug.world(w, true) }, sim.Seeds(60))
			})
		})
	}
}

type counterFunc func(ctx context.Context, request string, amount int) (int, error)

func (f counterFunc) Add(ctx context.Context, request string, amount int) (int, error) {
	return f(ctx, request, amount)
}

type arbiterFunc func(ctx context.Context, owner string) (int, error)

func (f arbiterFunc) Acquire(ctx context.Context, owner string) (int, error) { return f(ctx, owner) }

// A cell calls save, if it has one, to decide what a write does.
type cell struct {
	item Item
	save func(Item) error
}

func (c *cell) Read(context.Context) (Item, error)          { return c.item, nil }
func (c *cell) Notify(ctx context.Context, item Item) error { return c.Write(ctx, item) }

func (c *cell) Write(_ context.Context, item Item) error {
	if c.save != nil {
		return c.save(item)
	}
	c.item = item
	return nil
}

// newestWins returns a cell that ignores a write older than what it has.
func newestWins() *cell {
	c := new(cell)
	c.save = func(item Item) error {
		if item.Version > c.item.Version {
			c.item = item
		}
		return nil
	}
	return c
}

// serveCell adds a node whose cell outlives its crashes.
func serveCell(w *sim.World, name string, c *cell) *sim.Node {
	return w.Node(name, func(n *sim.Node) { RegisterCell(n.RPC(), c, rpc.OnLoop) })
}

// persist calls f until it succeeds.
func persist(ctx context.Context, f func() error) {
	for f() != nil && loop.Sleep(ctx, 50*time.Millisecond) == nil {
	}
}

// A fiberLock is a mutex for the fibers of one loop.
type fiberLock struct{ last *loop.Future[struct{}] }

func (l *fiberLock) lock(ctx context.Context) (unlock func()) {
	before := l.last
	var release func(struct{}, error)
	l.last, release = loop.NewFuture[struct{}]()
	if before != nil {
		_, _ = before.Await(context.WithoutCancel(ctx))
	}
	return func() { release(struct{}{}, nil) }
}
