package main

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// Two guests talk at once, and each crashes the room, perhaps while it holds the other's line.
func TestAllAgreeOnWhatWasSaid(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Node("server", func(n *sim.Node) { n.Go(openRoom) })
		w.Wait()
		var heard *pubsub.Subscription[Line]
		w.Client("listener", func(ctx context.Context, node *rpc.Node) error {
			listener, err := pubsub.Connect(ctx, node, "server", "listener")
			if err == nil {
				heard, err = lines.Subscribe(ctx, listener)
			}
			return err
		})
		w.Wait()

		var answered []Line
		talk := func(who string, texts ...string) {
			w.Client(who, func(ctx context.Context, node *rpc.Node) error {
				system := actor.NewSystem(node)
				for _, text := range texts {
					line, err := say(ctx, system, "server", who, text)
					if err == nil {
						answered = append(answered, line)
					} else if errors.Is(err, context.DeadlineExceeded) {
						return fmt.Errorf("%q is neither taken nor refused: %w", text, err)
					}
				}
				return nil
			})
		}
		talk("alice", "hello", "/me", "goodbye")
		talk("bob", "hello", "/me", "goodbye")
		w.Wait()
		talk("carol", "/me is late")
		w.Wait()

		slices.SortFunc(answered, func(a, b Line) int { return a.Number - b.Number })
		w.Client("auditor", func(ctx context.Context, node *rpc.Node) error {
			history, err := NewArchiveClient(node.Peer("server")).History(ctx)
			if err != nil {
				return err
			}
			if !slices.Equal(history, answered) || history[len(history)-1].Text != "* carol is late" {
				return fmt.Errorf("the archive has %v, and the guests were told %v", history, answered)
			}
			for _, line := range history {
				if event, err := heard.Choose(ctx); err != nil || event.Value != line {
					return fmt.Errorf("the listener hears %v (%w) in place of %v", event.Value, err, line)
				}
			}
			return nil
		})
	}, sim.Seeds(100))
}
