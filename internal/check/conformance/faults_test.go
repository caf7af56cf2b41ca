package conformance_test

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/conformance"
	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

func caseNamed(t *testing.T, name string) conformance.Case {
	t.Helper()
	cases := conformance.Cases()
	i := slices.IndexFunc(cases, func(c conformance.Case) bool { return c.Name == name })
	if i < 0 {
		t.Fatalf("no case is named %s", name)
	}
	return cases[i]
}

// wantCaught runs the tests of a case on a dispatcher with the given parameters,
// until one fails.
func wantCaught(t *testing.T, c, given conformance.Case, spoil func(*conformance.Backend), want string) {
	t.Helper()
	var failure error
	for _, test := range testsOf(t, c, 0) {
		simulate(t, given, func(ctx context.Context, b conformance.Backend) error {
			spoil(&b)
			failure = test.Run(ctx, b)
			return nil
		})
		if failure != nil {
			break
		}
	}
	if failure == nil || !strings.Contains(failure.Error(), want) {
		t.Errorf("want a failure with %q, got: %v", want, failure)
	}
}

func TestOtherParametersAreCaught(t *testing.T) {
	t.Parallel()
	const outcome, order = "wrong outcome", "unexpected event Woken"
	swaps := []struct{ model, given, want string }{
		{"order/arrival", "order/priority", order},
		{"order/arrival", "order/random", order},
		{"order/priority", "order/arrival", order},
		{"order/priority", "order/random", order},
		{"order/random", "order/arrival", "not random"},
		{"order/random", "order/priority", "not random"},
		{"pool/fifo/kept", "pool/fifo/best-effort", outcome},
		{"pool/fifo/best-effort", "pool/fifo/kept", outcome},
		{"reconnect/fifo/kept", "reconnect/fifo/best-effort", outcome},
		{"outage/best-effort", "outage/kept", outcome},
		{"absence/kept", "absence/best-effort", outcome},
		{"racing/kept", "racing/best-effort", outcome},
		{"backlog/kept", "pool/fifo/kept", outcome},
		{"pool/fifo/kept", "backlog/kept", outcome},
		{"idle/either/kept", "join/either/kept", outcome},
		{"join/subscribing/kept", "idle/subscribing/kept", outcome},
	}
	joins := []string{"join/either/best-effort", "join/subscribing/best-effort", "join/publishing/best-effort"}
	for _, model := range joins {
		for _, given := range joins {
			if model != given {
				swaps = append(swaps, struct{ model, given, want string }{model, given, outcome})
			}
		}
	}
	for _, swap := range swaps {
		t.Run(swap.model+" on "+swap.given, func(t *testing.T) {
			wantCaught(t, caseNamed(t, swap.model), caseNamed(t, swap.given), func(*conformance.Backend) {}, swap.want)
		})
	}
}

// A faulty back end changes what it is asked before it does it.
type faulty struct {
	events.Backend
	// publish returns how many times to do so.
	publish          func(*events.Publication) int
	subscribe        func(*events.Spec)
	keepsSubscribers bool
}

func (f faulty) Publish(ctx context.Context, p events.Publication, wait bool) (err error) {
	times := 1
	if f.publish != nil {
		times = f.publish(&p)
	}
	for range times {
		err = cmp.Or(err, f.Backend.Publish(ctx, p, wait))
	}
	return err
}

func (f faulty) Subscribe(ctx context.Context, spec events.Spec) (*events.Inbox, error) {
	if f.subscribe != nil {
		f.subscribe(&spec)
	}
	return f.Backend.Subscribe(ctx, spec)
}

func (f faulty) Unsubscribe(ctx context.Context, inbox *events.Inbox) error {
	if f.keepsSubscribers {
		inbox.End(events.ErrClosed)
		return nil
	}
	return f.Backend.Unsubscribe(ctx, inbox)
}

func (f faulty) plant(b *conformance.Backend) {
	connect := b.Connect
	b.Connect = func(ctx context.Context, component string) (*pubsub.Client, error) {
		c, err := connect(ctx, component)
		if err != nil {
			return nil, err
		}
		f.Backend = opaque.Open[events.Backend](c)
		return opaque.New[pubsub.Client](events.Backend(f)), nil
	}
}

func TestPlantedFaultsAreCaught(t *testing.T) {
	t.Parallel()
	publishing := func(change func(*events.Publication)) faulty {
		return faulty{publish: func(p *events.Publication) int {
			change(p)
			return 1
		}}
	}
	subscribing := func(change func(*events.Spec)) faulty { return faulty{subscribe: change} }
	const outcome = "wrong outcome"
	for _, planted := range []struct {
		name, in, want string
		faulty
	}{
		{"urgent events vanish", "pool/priority/kept", outcome, faulty{publish: func(p *events.Publication) int { return 1 - p.Priority }}},
		{"urgent events come twice", "pool/priority/kept", outcome, faulty{publish: func(p *events.Publication) int { return 1 + p.Priority }}},
		{"a waiting subscriber hears nothing", "order/any", "an event is missing", faulty{publish: func(*events.Publication) int { return 0 }}},
		{"priority is dropped", "pool/priority/best-effort", outcome, publishing(func(p *events.Publication) { p.Priority = 0 })},
		{"time is dropped", "slow/kept", "has the time", publishing(func(p *events.Publication) { p.Time = 0 })},
		{"types are mixed up", "wildcards/kept", outcome, publishing(func(p *events.Publication) { p.Type = "conformance.Note" })},
		{"a pool is one too large", "pool/fifo/best-effort", outcome, subscribing(func(s *events.Spec) { s.PoolSize++ })},
		{"a pool is one too small", "pool/fifo/kept", outcome, subscribing(func(s *events.Spec) { s.PoolSize-- })},
		{"a stack is a queue", "pool/stack/kept", outcome, subscribing(func(s *events.Spec) { s.PoolOrder = events.FIFO })},
		{"a priority pool is a stack", "pool/priority/kept", outcome, subscribing(func(s *events.Spec) { s.PoolOrder = events.Stack })},
		{"rank is ignored", "order/priority", "unexpected event", subscribing(func(s *events.Spec) { s.Priority = 0 })},
		{"filters are ignored", "filters/kept", outcome, subscribing(func(s *events.Spec) { s.Filter = nil })},
		{"a last star takes many words", "wildcards/best-effort", outcome, subscribing(func(s *events.Spec) {
			if rest, found := strings.CutSuffix(s.Pattern, "*"); found {
				s.Pattern = rest + ">"
			}
		})},
		{"a queue gives a try too many", "queue/working/kept", "TakeDeadLetter() did not return", subscribing(func(s *events.Spec) {
			if s.Queue != nil && !s.Queue.Dead {
				s.Queue.Tries++
			}
		})},
		{"a rule ignores the pool's order", "rule/stack/kept", outcome, subscribing(func(s *events.Spec) { s.PoolOrder = events.FIFO })},
		{"unsubscribing does not leave", "join/subscribing/best-effort", outcome, faulty{keepsSubscribers: true}},
	} {
		t.Run(planted.name, func(t *testing.T) {
			c := caseNamed(t, planted.in)
			wantCaught(t, c, c, planted.plant, planted.want)
		})
	}
}
