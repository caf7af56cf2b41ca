package jetstream

import (
	"context"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/internal/check/conformance"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var sample = flag.Int("sample", 3, "how many of each conformance case's tests to run, or 0 for all")

func TestConformance(t *testing.T) {
	t.Parallel()
	b := newBroker(t)
	var dispatchers atomic.Int64
	open := func(t *testing.T, c conformance.Case) conformance.Backend {
		config := natsjs.Config{Name: fmt.Sprint(dispatchers.Add(1)), Semantics: c.Semantics}
		admin := b.admin(t)
		t.Cleanup(func() {
			for _, kind := range []string{"events", "components", "queues"} {
				_ = admin.DeleteStream(context.Background(), "rpcgen-"+kind+"-"+config.Name)
			}
		})
		links := map[string]*link{}
		return conformance.Backend{
			Connect: func(_ context.Context, name string) (*pubsub.Client, error) {
				c, err := b.dial(t, config, name)
				links[name] = c.link
				return c.Client, err
			},
			Break: func(name string) error {
				links[name].cut()
				links[name].mend()
				return nil
			},
			Cut: func(name string) (func(), error) {
				links[name].cut()
				return links[name].mend, nil
			},
		}
	}
	var sleepers sync.WaitGroup
	defer sleepers.Wait()
	for _, c := range conformance.Cases() {
		switch {
		case c.NeedsMembers, c.Backlog != 0:
			// These belong to the embedded pubsub.Dispatcher, and a Config has no way to ask for them.
		case c.Semantics.Order != pubsub.NotifyInAnyOrder:
			_, err := b.dial(t, natsjs.Config{Semantics: c.Semantics}, "")
			if rpc.CodeOf(err) != rpc.Unimplemented || !strings.Contains(err.Error(), "Semantics.Order") {
				t.Errorf("%s: %v", c.Name, err)
			}
		case c.Sleeps():
			sleepers.Go(func() { conformance.Run(t, c, *sample, open) })
		default:
			conformance.Run(t, c, *sample, open)
		}
	}
}
