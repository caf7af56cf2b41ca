package actor_test

import (
	"context"
	"errors"
	"log/slog"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type (
	self = actor.Self[sample.Msg]
	ref  = actor.Ref[sample.Msg]
)

var tallier = actor.Define("tallier", sample.TallyCodec(), keepTally)

func keepTally(ctx context.Context, self *self, tally *sample.Tally) error {
	for {
		msg, err := self.Receive(ctx)
		switch msg := msg.(type) {
		case nil:
			if !errors.As(err, new(actor.Down)) {
				return err
			}
			tally.Downs++
		case sample.Add:
			if tally.Adds = append(tally.Adds, msg); tally.Next != (ref{}) {
				_ = tally.Next.Send(ctx, self, msg) // a failure is a dead letter
			}
		case sample.Get:
			_ = msg.Reply.Send(ctx, self, *tally)
		case sample.Ping:
			self.Monitor(msg.From.ID)
		case sample.Quit:
			if msg.Why == "" {
				return nil
			}
			return errors.New(msg.Why)
		}
	}
}

func get(reply actor.Ref[sample.Tally]) sample.Msg { return sample.Get{Reply: reply} }

const messageLimit = 2 << 20

// A site is a node on a real socket.
type site struct {
	*actor.System
	addr string
	dead chan actor.DeadLetter
}

func newSite(t testing.TB, key *rpc.Key, listen bool, options ...actor.Option) site {
	t.Helper()
	node := must(rpc.NewNode(key, rpc.OverTCP(), rpc.Limit(rpc.Limits{Message: messageLimit}), rpc.Logger(slog.New(slog.DiscardHandler))))
	t.Cleanup(func() { node.Close() })
	dead := make(chan actor.DeadLetter, 1000)
	s := actor.NewSystem(node, append(options, actor.Patience(50*time.Millisecond), actor.OnDeadLetter(func(d actor.DeadLetter) { dead <- d }))...)
	tallier.Register(s)
	if listen {
		check(node.Listen("127.0.0.1:0"))
	}
	return site{s, node.Addr(), dead}
}

// hereAndThere runs a test within one node and between two.
func hereAndThere(t *testing.T, test func(t *testing.T, ctx context.Context, here, there site)) {
	t.Run("one node", func(t *testing.T) {
		s := newSite(t, rpc.NewKey(), true)
		test(t, bounded(t), s, s)
	})
	t.Run("two nodes", func(t *testing.T) {
		key := rpc.NewKey()
		test(t, bounded(t), newSite(t, key, false), newSite(t, key, true))
	})
}

func bounded(t testing.TB) context.Context {
	ctx, cancel := context.WithTimeout(t.Context(), 20*time.Second)
	t.Cleanup(cancel)
	return ctx
}

func (s site) deadLetter(ctx context.Context) actor.DeadLetter {
	select {
	case d := <-s.dead:
		return d
	case <-ctx.Done():
		panic("no dead letter came")
	}
}

func idle(ctx context.Context, self *self) error {
	_, err := self.ReceiveFunc(ctx, actor.Forever, func(sample.Msg) bool { return false })
	return err
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](v T, err error) T {
	check(err)
	return v
}

func wantError(t *testing.T, err error, targets ...error) {
	t.Helper()
	for _, target := range targets {
		if !errors.Is(err, target) {
			t.Fatalf("got %v, want %v", err, target)
		}
	}
}

func wantAdds(t *testing.T, tally sample.Tally, count int) {
	t.Helper()
	next := map[string]int{}
	for _, add := range tally.Adds {
		if add.N != next[add.From] {
			t.Fatalf("got %v, want number %d", add, next[add.From])
		}
		next[add.From]++
	}
	if len(tally.Adds) != count {
		t.Fatalf("got %d messages, want %d", len(tally.Adds), count)
	}
}
