package actor_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/actor/internal/sample"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func TestDelayedMessagesComeOnTimeAndInOrder(t *testing.T) {
	simulate(t, 3, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		got, start := "", time.Now()
		r := must(actor.Spawn(a.System, func(ctx context.Context, self *self) error {
			for range 4 {
				got += fmt.Sprintf("%s %v;", must(self.Receive(ctx)).(sample.Blob).Data, time.Since(start))
			}
			return nil
		}))
		data := []byte{0}
		after := func(d time.Duration, text byte) func() bool {
			data[0] = text
			return must(r.SendAfter(a, d, sample.Blob{Data: data}))
		}
		never := after(actor.Forever, 'n')
		check(loop.Sleep(ctx, time.Second))
		sent, cancel := after(2*time.Second, 'c'), after(time.Second, 'x')
		after(2*time.Second, 'd')
		after(time.Second, 'b')
		after(-time.Second, 'a')
		got += fmt.Sprint(cancel(), cancel(), ";")
		check(a.Wait(ctx, r.ID))
		if got += fmt.Sprint(sent(), never(), a.dead); got != "true false;a 1s;b 2s;c 3s;d 3s;false true []" {
			w.Errorf("got %s", got)
		}
	})
}

func TestADelayedMessageOutlivesItsSenderAndFollowsItsReceiver(t *testing.T) {
	simulate(t, 5, func(ctx context.Context, _ *sim.World, a, _ *simSite) {
		r := must(tallier.Spawn(a.System, sample.Tally{}, actor.Mailbox(2)))
		must(actor.Spawn(a.System, func(_ context.Context, self *self) error {
			for i := range 20 {
				must(r.SendAfter(self, time.Duration(i/2)*time.Second, sample.Add{N: i}))
			}
			return nil
		}))
		check(loop.Sleep(ctx, time.Second))
		saved := must(a.Save(ctx, r.ID))
		check(loop.Sleep(ctx, 3*time.Second))
		must(tallier.Restore(ctx, a.System, saved))
		check(a.Move(ctx, r.ID, "b"))
		check(loop.Sleep(ctx, 10*time.Second))
		wantAdds(t, must(actor.Ask(ctx, a, r, get)), 20)
	})
}

func TestAFullMailboxHoldsUpOnlyItsOwnDelayedMessages(t *testing.T) {
	simulate(t, 3, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		stuck, free := must(actor.Spawn(a.System, idle, actor.Mailbox(1))), must(tallier.Spawn(a.System, sample.Tally{}, actor.Mailbox(1)))
		var cancel func() bool
		for i := range 10 {
			cancel = must(stuck.SendAfter(a, time.Second, sample.Add{N: i}))
			must(free.SendAfter(a, time.Second, sample.Add{N: i}))
		}
		check(loop.Sleep(ctx, 2*time.Second))
		wantAdds(t, must(actor.Ask(ctx, a, free, get)), 10)
		if len(a.dead) > 0 || !cancel() {
			w.Errorf("the messages did not wait: %v", a.dead)
		}
		if check(loop.Sleep(ctx, 30*time.Second)); len(a.dead) != 8 {
			w.Fatalf("the dead letters are %v", a.dead)
		}
		wantError(t, a.dead[7].Err, actor.ErrFull)
	})
}

func TestNoDelayedMessageIsLostInSilence(t *testing.T) {
	for name, end := range map[string]func(context.Context, site) error{
		"Shutdown": func(ctx context.Context, s site) error { return s.Node().Shutdown(ctx) },
		"Close":    func(_ context.Context, s site) error { return s.Node().Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s, ctx := newSite(t, rpc.NewKey(), false), bounded(t)
			r := must(actor.Spawn(s.System, idle))
			cancel := must(r.SendAfter(s, time.Hour, sample.Add{N: 7}))
			if check(end(ctx, s)); len(s.dead) != 1 || cancel() {
				t.Fatalf("%d dead letters were reported in time", len(s.dead))
			}
			if d := s.deadLetter(ctx); d.To != r.ID || d.Message != (sample.Add{N: 7}) {
				t.Errorf("got %v", d)
			}
			cancel, err := r.SendAfter(s, time.Hour, sample.Add{})
			if wantError(t, err, actor.ErrNodeLost); cancel() {
				t.Error("a failed send was cancelled")
			}
		})
	}
	simulate(t, 1, func(ctx context.Context, w *sim.World, a, _ *simSite) {
		r := must(actor.Spawn(a.System, idle))
		must(r.SendAfter(a, time.Second, sample.Add{}))
		a.Stop(r.ID)
		check(loop.Sleep(ctx, 2*time.Second))
		_, err := r.SendAfter(a, time.Second, sample.Add{})
		wantError(t, err, actor.ErrNoActor)
		if _, err := actor.Ref[int](r).SendAfter(a, 0, 1); err == nil {
			w.Errorf("a type that is not registered was sent")
		}
		if check(loop.Sleep(ctx, time.Second)); len(a.dead) != 3 {
			w.Fatalf("the dead letters are %v", a.dead)
		}
		wantError(t, a.dead[0].Err, actor.ErrNoActor)
	})
}

func TestManyDelayedMessages(t *testing.T) {
	hereAndThere(t, func(t *testing.T, ctx context.Context, here, there site) {
		const count = 10000
		r := must(tallier.Spawn(there.System, sample.Tally{}, actor.Mailbox(500)))
		for i := range count {
			must(r.SendAfter(here, 5*time.Millisecond, sample.Add{N: i}))
			must(r.SendAfter(here, time.Hour, sample.Quit{}))()
		}
		asker := must(actor.Spawn(here.System, func(ctx context.Context, self *actor.Self[sample.Tally]) error {
			must(r.SendAfter(self, 5*time.Millisecond, get(self.Ref())))
			wantAdds(t, must(self.Receive(ctx)), count)
			return nil
		}))
		check(here.Wait(ctx, asker.ID))
	})
}
