package actor_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestSendersWaitForASmallMailbox(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		l := loop.New()
		defer l.Close()
		to := must(tallier.Spawn(there.System, sample.Tally{}, actor.Mailbox(50), actor.On(l)))
		var senders sync.WaitGroup
		for _, name := range []string{"a", "b", "c"} {
			senders.Go(func() {
				for n := range 3000 {
					check(to.Send(ctx, here, sample.Add{From: name, N: n}))
				}
			})
		}
		senders.Wait()
		wantAdds(t, must(actor.Ask(ctx, here, to, get)), 9000)
	})
}

func TestAMessageSharesNothing(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		to := must(actor.Spawn(there.System, idle))
		for range 2 {
			data := []byte("kept")
			check(to.Send(ctx, here, sample.Blob{Data: data}))
			copy(data, "lost")
		}
		check(here.Flush(ctx))
		here.Stop(to.ID)
		for range 2 {
			if got := there.deadLetter(ctx).Message.(sample.Blob).Data; string(got) != "kept" {
				t.Fatalf("got %q", got)
			}
		}
	})
}

func TestDeadLetters(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		full := must(actor.Spawn(there.System, idle, actor.Mailbox(2), actor.RefuseWhenFull()))
		for n := range 4 {
			_ = full.Send(ctx, here, sample.Add{N: n})
		}
		for n := 2; n < 4; n++ {
			if d := here.deadLetter(ctx); d.Message != (sample.Add{N: n}) || d.To != full.ID || !errors.Is(d.Err, actor.ErrFull) {
				t.Fatalf("got %v", d)
			}
		}
		_, err := actor.Ask(ctx, here, full, get)
		wantError(t, err, actor.ErrFull)
		here.deadLetter(ctx)

		right := must(tallier.Spawn(there.System, sample.Tally{}))
		_ = actor.Ref[sample.Tally](right).Send(ctx, here, sample.Tally{})
		must(actor.Ask(ctx, here, right, get))
		wantError(t, here.deadLetter(ctx).Err, actor.ErrWrongType)

		ended := must(actor.Spawn(there.System, func(context.Context, *self) error { return nil }))
		check(here.Wait(ctx, ended.ID))
		for _, to := range []ref{ended, {}} {
			_ = to.Send(ctx, here, sample.Add{})
			wantError(t, here.deadLetter(ctx).Err, actor.ErrNoActor)
		}
	})
}

func TestSelectiveReceiveKeepsOrderAndDoesNotRescan(t *testing.T) {
	ctx, s := bounded(t), newSite(t, rpc.NewKey(), false)
	a := must(actor.Spawn(s.System, func(ctx context.Context, self *self) error {
		for n := range 10_000 {
			check(self.Ref().Send(ctx, self, sample.Add{N: n}))
			check(self.Ref().Send(ctx, self, sample.Ping{N: n}))
		}
		looks, arrivals := 0, 0
		for add, err := range actor.Select(ctx, self, time.Millisecond, func(add sample.Add) bool { looks++; return add.N >= 9999 }) {
			if errors.Is(err, actor.ErrTimeout) {
				break
			}
			if arrivals++; arrivals < 100 {
				check(self.Ref().Send(ctx, self, add))
			}
		}
		if looks != 10_099 {
			return fmt.Errorf("the guard ran %d times", looks)
		}
		if got := must(actor.ReceiveAs(ctx, self, 0, func(p sample.Ping) bool { return p.N > 9998 })); got.N != 9999 {
			return fmt.Errorf("got %v", got)
		}
		for n := range 9999 {
			if add, ping := must(self.Receive(ctx)), must(self.Receive(ctx)); add != (sample.Add{N: n}) || ping != (sample.Ping{N: n}) {
				return fmt.Errorf("got %v and %v for %d", add, ping, n)
			}
		}
		_, err := self.ReceiveWithin(ctx, 0)
		return err
	}))
	wantError(t, s.Wait(ctx, a.ID), actor.ErrTimeout)
}

func TestLinks(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		boom := errors.New("boom")
		near, far := must(tallier.Spawn(here.System, sample.Tally{})), must(tallier.Spawn(there.System, sample.Tally{}))
		spared, calm := must(tallier.Spawn(there.System, sample.Tally{})), must(tallier.Spawn(there.System, sample.Tally{}))
		middle := must(actor.Spawn(here.System, func(ctx context.Context, self *self) error {
			for _, other := range []ref{near, far, spared, calm} {
				self.Link(other.ID)
			}
			self.Unlink(spared.ID)
			check(calm.Send(ctx, self, sample.Quit{}))
			check(here.Wait(ctx, calm.ID))
			check(near.Send(ctx, self, sample.Quit{Why: "boom"}))
			return idle(ctx, self)
		}))
		wantError(t, here.Wait(ctx, middle.ID), actor.ErrLinked, boom)
		wantError(t, here.Wait(ctx, far.ID), actor.ErrLinked, boom)
		must(actor.Ask(ctx, here, spared, get))
	})
}

func TestALostNode(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	here, there := newSite(t, key, false), newSite(t, key, true)
	far := must(tallier.SpawnOn(ctx, here.System, there.addr, sample.Tally{}))
	linked := must(actor.Spawn(here.System, func(ctx context.Context, self *self) error {
		self.Link(far.ID)
		must(actor.Ask(ctx, self, far, get))
		check(loop.Blocking(there.Node().Close))
		return idle(ctx, self)
	}))
	wantError(t, here.Wait(ctx, linked.ID), actor.ErrNodeLost)

	again := newSite(t, key, false)
	check(again.Node().Listen(there.addr))
	must(tallier.Spawn(again.System, sample.Tally{}))
	check(far.Send(ctx, here, sample.Add{}))
	wantError(t, here.deadLetter(ctx).Err, actor.ErrNodeLost)
}

type desk struct{ mine, theirs ref }

func (d *desk) Swap(_ context.Context, theirs ref) (ref, error) {
	d.theirs = theirs
	return d.mine, nil
}

func TestReferencesWithoutAddressesTravelInCalls(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	client, server := newSite(t, key, false), newSite(t, key, false)
	d := &desk{mine: must(tallier.Spawn(server.System, sample.Tally{}))}
	sample.RegisterDesk(server.Node(), d, rpc.OnLoop)
	check(server.Node().Listen("127.0.0.1:0"))
	mine := must(tallier.Spawn(client.System, sample.Tally{}))
	theirs := must(sample.NewDeskClient(client.Node().Peer(server.Node().Addr())).Swap(ctx, mine))
	must(actor.Ask(ctx, client, theirs, get))
	check(server.Node().Do(ctx, func(ctx context.Context) error {
		_, err := actor.Ask(ctx, server, d.theirs, get)
		return err
	}))
}

func TestNamesAndAccess(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	server := newSite(t, key, true, actor.HostAccess(rpc.Allow("admin")))
	guest := newSite(t, must(key.Issue("guest")), false, actor.Access(rpc.Callbacks(true)))
	admin := newSite(t, must(key.Issue("admin")), false)
	if _, err := tallier.SpawnOn(ctx, guest.System, server.addr, sample.Tally{}); rpc.CodeOf(err) != rpc.PermissionDenied {
		t.Fatalf("got %v", err)
	}
	named := must(tallier.SpawnOn(ctx, admin.System, server.addr, sample.Tally{}, actor.Named("t")))
	_, err := tallier.SpawnOn(ctx, admin.System, server.addr, sample.Tally{}, actor.Named("t"))
	wantError(t, err, actor.ErrNameTaken)
	_, err = actor.Lookup[sample.Tally](ctx, guest.System, server.addr, "t")
	wantError(t, err, actor.ErrWrongType)
	if found := must(actor.Lookup[sample.Msg](ctx, guest.System, server.addr, "t")); found != named {
		t.Fatalf("got %v, want %v", found, named)
	}
	guest.Stop(named.ID)
	wantError(t, guest.Wait(ctx, named.ID), actor.ErrStopped)
	_, err = actor.Lookup[sample.Msg](ctx, server.System, "", "t")
	wantError(t, err, actor.ErrNoActor)
}

func TestSupervisors(t *testing.T) {
	for strategy, want := range map[actor.Strategy]string{actor.OneForOne: "b", actor.OneForAll: "abc", actor.RestForOne: "bc"} {
		hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
			started, refs := make(chan string, 10), make(chan ref, 10)
			spec := actor.Supervisor{Strategy: strategy, MaxRestarts: 1, Within: time.Hour}
			for _, name := range []string{"a", "b", "c"} {
				spec.Children = append(spec.Children, actor.Child{Name: name, Start: func(ctx context.Context) (actor.ID, error) {
					r, err := tallier.SpawnOn(ctx, here.System, there.addr, sample.Tally{}, actor.Named(name))
					if started <- name; name == "b" {
						refs <- r
					}
					return r.ID, err
				}})
			}
			id := must(actor.Supervise(ctx, here.System, spec))
			for range 2 {
				check((<-refs).Send(ctx, here, sample.Quit{Why: "boom"}))
			}
			wantError(t, here.Wait(ctx, id), actor.ErrRestartLimit)
			got := ""
			for len(started) > 0 {
				got += <-started
			}
			if got != "abc"+want {
				t.Errorf("started %q, want abc and then %q", got, want)
			}
			_, err := actor.Lookup[sample.Msg](ctx, here.System, there.addr, "a")
			wantError(t, err, actor.ErrNoActor)
		})
	}
}

func TestAMovedActorOutlivesItsHome(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	client, home, next := newSite(t, key, false), newSite(t, key, true), newSite(t, key, true)
	a := must(tallier.Spawn(home.System, sample.Tally{}, actor.Named("t")))
	watched := must(tallier.Spawn(next.System, sample.Tally{}))
	check(a.Send(ctx, client, sample.Ping{From: watched}))
	rival := must(tallier.Spawn(next.System, sample.Tally{}, actor.Named("t")))
	wantError(t, client.Move(ctx, a.ID, next.addr), actor.ErrNameTaken)
	next.Stop(rival.ID)
	wantError(t, next.Wait(ctx, rival.ID), actor.ErrStopped)
	var sender sync.WaitGroup
	sender.Go(func() {
		for n := range 20_000 {
			check(a.Send(ctx, client, sample.Add{N: n}))
		}
	})
	for _, to := range []site{next, home, home, next} {
		check(client.Move(ctx, a.ID, to.addr))
	}
	sender.Wait()
	check(client.Flush(ctx)) // or a batch that home has yet to turn away would be in doubt
	home.Node().Close()
	next.Stop(watched.ID)
	wantError(t, next.Wait(ctx, watched.ID), actor.ErrStopped)
	tally := must(actor.Ask(ctx, client, a, get))
	if wantAdds(t, tally, 20_000); tally.Downs != 1 || must(actor.Lookup[sample.Msg](ctx, client.System, next.addr, "t")) != a {
		t.Errorf("its monitor or its name stayed behind")
	}
}

func TestSaveAndRestore(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		a := must(tallier.Spawn(there.System, sample.Tally{}))
		check(a.Send(ctx, there, sample.Add{N: 0}))
		data := must(there.Save(ctx, a.ID))
		check(a.Send(ctx, there, sample.Add{N: 1}))
		check(a.Send(ctx, here, sample.Add{From: "here"}))
		for i := range data {
			damaged := slices.Clone(data)
			damaged[i]++
			for _, bad := range [][]byte{damaged, data[:i]} {
				if _, err := tallier.Restore(ctx, here.System, bad); err == nil {
					t.Fatalf("restored %q", bad)
				}
			}
		}
		if got := must(tallier.Restore(ctx, here.System, data)); got != a {
			t.Fatalf("got %v, want %v", got, a)
		}
		if _, err := tallier.Restore(ctx, there.System, data); err == nil || !strings.Contains(err.Error(), "running") {
			t.Fatalf("a second restore gave %v", err)
		}
		check(here.Flush(ctx))
		wantAdds(t, must(actor.Ask(ctx, there, a, get)), 3)
	})
}

func TestAMessageOverTheLimitHoldsUpNoOther(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	here, there := newSite(t, key, false), newSite(t, key, true)
	a := must(tallier.Spawn(there.System, sample.Tally{}))
	for _, msg := range []sample.Msg{sample.Add{N: 0}, sample.Blob{Data: make([]byte, messageLimit/2)}, sample.Blob{Data: make([]byte, messageLimit+1)}, sample.Add{N: 1}} {
		check(a.Send(ctx, here, msg))
	}
	wantAdds(t, must(actor.Ask(ctx, here, a, get)), 2)
	if d := here.deadLetter(ctx); rpc.CodeOf(d.Err) != rpc.ResourceExhausted || len(d.Message.(sample.Blob).Data) != messageLimit+1 {
		t.Fatalf("got %v", d.Err)
	}
}

// The question travels with the asker's monitor, from which it must be parted.
func TestAQuestionOverTheLimitFails(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	here, there := newSite(t, key, false), newSite(t, key, true)
	a := must(tallier.Spawn(there.System, sample.Tally{}))
	err := here.Node().Do(ctx, func(ctx context.Context) error {
		_, err := actor.Ask(ctx, here, a, func(actor.Ref[sample.Tally]) sample.Msg { return sample.Blob{Data: make([]byte, messageLimit+1)} })
		return err
	})
	if rpc.CodeOf(err) != rpc.ResourceExhausted {
		t.Fatalf("got %v", err)
	}
}

func TestClosingReportsWhatWasLeft(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	here, there := newSite(t, key, false), newSite(t, key, true)
	near, far := must(actor.Spawn(here.System, idle)), must(actor.Spawn(there.System, idle, actor.Mailbox(1)))
	check(far.Send(ctx, there, sample.Add{}))
	check(near.Send(ctx, here, sample.Add{N: 1}))
	check(far.Send(ctx, here, sample.Add{N: 2}))
	here.Node().Close()
	if sum := here.deadLetter(ctx).Message.(sample.Add).N + here.deadLetter(ctx).Message.(sample.Add).N; sum != 3 {
		t.Fatalf("the numbers add up to %d", sum)
	}
}

func TestAnActorMovesItselfWithItsMailbox(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	here, there := newSite(t, key, false), newSite(t, key, true)
	leaver := actor.Define("tallier", sample.TallyCodec(), func(ctx context.Context, self *self, _ *sample.Tally) error {
		quit := must(actor.ReceiveAs[sample.Quit](ctx, self, actor.Forever, nil))
		return self.Move(ctx, quit.Why)
	})
	a := must(leaver.Spawn(here.System, sample.Tally{}))
	for _, msg := range []sample.Msg{sample.Add{N: 0}, sample.Quit{Why: there.addr}, sample.Add{N: 1}} {
		check(a.Send(ctx, here, msg))
	}
	wantAdds(t, must(actor.Ask(ctx, here, a, get)), 2)
}

// The file has a state, a Down and a message in the mailbox, and a monitor on a node that is gone.
func TestTheFirstFormatStillOpens(t *testing.T) {
	ctx, s := bounded(t), newSite(t, rpc.NewKey(), false)
	a := must(tallier.Restore(ctx, s.System, must(os.ReadFile("testdata/format1.actor"))))
	if found := must(actor.Lookup[sample.Msg](ctx, s.System, "", "kept")); found != a {
		t.Fatalf("got %v, want %v", found, a)
	}
	for tally := (sample.Tally{}); tally.Downs < 2; {
		tally = must(actor.Ask(ctx, s, a, get))
		wantAdds(t, tally, 2)
	}
}

func TestADownFollowsTheLastMessageFromAnotherLoop(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	loops := []*loop.Loop{loop.New(), loop.New()}
	defer loops[0].Close()
	defer loops[1].Close()
	here, there := newSite(t, key, true, actor.Loops(loops...)), newSite(t, key, true, actor.Loops(loops...))
	for _, at := range []site{here, there} {
		watcher := must(actor.Spawn(here.System, func(ctx context.Context, self *self) error {
			self.OnDown(func(d actor.Down) sample.Msg { return sample.Quit{Why: d.Reason.Error()} })
			ignored := must(actor.Spawn(self.System(), idle))
			self.Monitor(ignored.ID)
			self.Demonitor(ignored.ID)
			here.Stop(ignored.ID)
			to := self.Ref()
			self.Monitor(must(actor.Spawn(at.System, func(ctx context.Context, self *actor.Self[sample.Msg]) error {
				for range 500 {
					check(to.Give(ctx, self, sample.Blob{Data: []byte{1}}))
				}
				panic("boom")
			})).ID)
			for count := 0; ; count++ {
				if quit, ok := must(self.Receive(ctx)).(sample.Quit); ok {
					return fmt.Errorf("%s after %d", quit.Why, count)
				}
			}
		}, actor.Mailbox(7)))
		wantError(t, here.Wait(ctx, watcher.ID), errors.New(actor.ErrPanicked.Error()+" after 500"))
	}
}

func TestAnActorThatHasMovedEnds(t *testing.T) {
	ctx, key := bounded(t), rpc.NewKey()
	home, next := newSite(t, key, true), newSite(t, key, true)
	a := must(tallier.Spawn(home.System, sample.Tally{}, actor.Named("t")))
	waiter := must(actor.Spawn(home.System, func(ctx context.Context, self *self) error {
		self.Monitor(a.ID)
		check(home.Move(ctx, a.ID, next.addr))
		check(a.TrySend(self, sample.Quit{Why: "boom"}))
		return idle(ctx, self)
	}))
	wantError(t, home.Wait(ctx, waiter.ID), errors.New("boom"))
	wantError(t, home.Wait(ctx, a.ID), errors.New("boom"))
	for err := error(nil); !errors.Is(err, actor.ErrNoActor); check(ctx.Err()) {
		_, err = actor.Lookup[sample.Msg](ctx, next.System, home.addr, "t")
	}
}

func TestALocalSendAllocatesOnlyItsCopy(t *testing.T) {
	here, ctx := newSite(t, rpc.NewKey(), false), bounded(t)
	tally := sample.Tally{Adds: make([]sample.Add, 1)}
	var allocations float64
	sender := must(actor.Spawn(here.System, func(ctx context.Context, self *actor.Self[sample.Tally]) error {
		allocations = testing.AllocsPerRun(1000, func() {
			check(self.Ref().Send(ctx, self, tally))
			must(self.Receive(ctx))
		})
		return nil
	}))
	check(here.Wait(ctx, sender.ID))
	if allocations > 1 {
		t.Errorf("a message with one slice took %v allocations", allocations)
	}
}
