package embedded

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/events"
)

func TestANameComesBackUnderANewNumber(t *testing.T) {
	r := newRoster()
	add := func(name string) *subscriber {
		spec := events.Spec{Name: name, PoolSize: 1}
		s := r.add(spec)
		s.inbox = events.NewInbox(spec, false, nil)
		return s
	}
	old, other := add("a"), add("b")
	r.drop(old, events.ErrClosed)
	again := add("a")
	if r.numbered(old.number) != nil || r.named("a") != again {
		t.Error("a dropped subscriber is still found")
	}
	if got := r.positions(); len(got) != 2 || got[0].Subscription != other.number || got[1].Subscription != again.number {
		t.Errorf("the positions are %+v", got)
	}
}
