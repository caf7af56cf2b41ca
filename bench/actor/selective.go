package main

import (
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/rpc"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// Mail is what the selective receiver gets.
//
//rpcgen:union
//rpcgen:message
type Mail interface{ isMail() }

// A Letter is wanted, unless its number is negative.
type Letter struct{ Number int }

// A Leaflet is never wanted.
type Leaflet struct{ Number int }

func (Letter) isMail()  {}
func (Leaflet) isMail() {}

func init() { actor.Register("bench.Mail", MailCodec()) }

const (
	skipped = 10_000
	// slowdownTarget is far below the factor of hundreds that a scan for each arrival would cost.
	slowdownTarget = 2
)

// A selection is one way to wait for letters past other mail.
type selection struct {
	name     string
	unwanted func(n int) Mail
	// receive passes wanted letters to take until that returns false.
	receive func(ctx context.Context, self *actor.Self[Mail], take func(Letter) bool)
}

var selections = []selection{
	{"by type", func(n int) Mail { return Leaflet{n} }, func(ctx context.Context, self *actor.Self[Mail], take func(Letter) bool) {
		for take(rig.Must(actor.ReceiveAs[Letter](ctx, self, actor.Forever, nil))) {
		}
	}},
	{"by guard", func(n int) Mail { return Letter{-1 - n} }, func(ctx context.Context, self *actor.Self[Mail], take func(Letter) bool) {
		for letter, err := range actor.Select(ctx, self, actor.Forever, func(l Letter) bool { return l.Number >= 0 }) {
			if !take(rig.Must(letter, err)) {
				return
			}
		}
	}},
}

// sample returns the time for each letter, when each is sent only once the last was received.
func (s selection) sample(ctx context.Context, system *actor.System, unwanted, letters int) (each float64, _ error) {
	receiver, err := actor.Spawn(system, func(ctx context.Context, self *actor.Self[Mail]) error {
		for n := range unwanted {
			rig.Check(self.Ref().Send(ctx, self, s.unwanted(n)))
		}
		postman := rig.Must(actor.Spawn(system, func(ctx context.Context, postman *actor.Self[Mail]) error {
			for n := range letters {
				rig.Must(postman.Receive(ctx))
				rig.Check(self.Ref().Send(ctx, postman, Letter{n}))
			}
			return nil
		}))

		start, received := time.Now(), 0
		rig.Check(postman.Send(ctx, self, Leaflet{}))
		s.receive(ctx, self, func(l Letter) bool {
			if l.Number != received {
				return false
			}
			received++
			return received < letters && postman.Send(ctx, self, Leaflet{}) == nil
		})
		each = float64(time.Since(start)) / float64(letters)
		if received < letters {
			return fmt.Errorf("letter %d did not come in its turn", received)
		}

		for n := range unwanted {
			if rig.Must(self.Receive(ctx)) != s.unwanted(n) {
				return errors.New("the skipped messages have lost their order")
			}
		}
		return nil
	}, actor.Mailbox(unwanted+1))
	if err == nil {
		err = system.Wait(ctx, receiver.ID)
	}
	return each, err
}

func compareSelections(ctx context.Context, w io.Writer, letters, rounds int) error {
	node, err := rpc.NewNode(rpc.NewKey())
	if err != nil {
		return err
	}
	defer node.Close()
	system := actor.NewSystem(node)

	fmt.Fprintf(w, "\n| selective receive | ns past none | ns past %d | ratio | under %dx |\n|---|--:|--:|--:|---|\n", skipped, slowdownTarget)
	for _, s := range selections {
		var times [2][]float64
		for range rounds {
			for i, unwanted := range []int{0, skipped} {
				if err := node.Do(ctx, func(ctx context.Context) error {
					each, err := s.sample(ctx, system, unwanted, letters)
					times[i] = append(times[i], each)
					return err
				}); err != nil {
					return fmt.Errorf("selective receive %s: %w", s.name, err)
				}
			}
		}
		none, many, verdict := rig.Median(times[0]), rig.Median(times[1]), "yes"
		if many >= slowdownTarget*none {
			verdict = "NO"
		}
		fmt.Fprintf(w, "| %s | %.0f | %.0f | %.2fx | %s |\n", s.name, none, many, many/none, verdict)
	}
	return nil
}
