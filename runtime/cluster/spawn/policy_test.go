package spawn

import (
	"fmt"
	"net"
	"slices"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestBackoffDoublesAndALongRunEarnsTheRestartsBack(t *testing.T) {
	const short, long = healthyTime - 1, healthyTime
	for want, test := range map[string]struct {
		policy restarts
		runs   []time.Duration
	}{
		"10s 20s 30s 30s no ":   {restarts{limit: 4, backoff: 10 * time.Second}, []time.Duration{short, short, 0, short, short}},
		"1s 2s 1s 2s no ":       {restarts{limit: 2, backoff: time.Second}, []time.Duration{short, short, long, short, short}},
		"1h0m0s 1h0m0s 1h0m0s ": {restarts{limit: 3, backoff: time.Hour}, []time.Duration{0, 0, 0}},
		"no ":                   {restarts{backoff: time.Second}, []time.Duration{long}},
	} {
		got := ""
		for _, lasted := range test.runs {
			if wait, ok := test.policy.next(lasted); ok {
				got += fmt.Sprint(wait, " ")
			} else {
				got += "no "
			}
		}
		if got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	}
}

func TestAJobTakesTheLowestFreeIndexesInARow(t *testing.T) {
	r := newRoster()
	r.setOthers([]protocol.Process{{Index: 7}, {Index: 2}, {Index: -1}, {Index: 3}})
	claim := func(n int) []protocol.Process {
		return r.claim(n, func(index int) protocol.Process { return protocol.Process{Index: index} })
	}
	for _, want := range []struct{ n, first int }{{3, 4}, {1, 0}, {2, 8}, {1, 1}} {
		if got := claim(want.n)[0].Index; got != want.first {
			t.Errorf("%d processes start at %d, want %d", want.n, got, want.first)
		}
	}
	own := r.share.Get().Processes
	if !slices.IsSortedFunc(own, byIndex) || !r.confirm(own) {
		t.Errorf("got %v", own)
	}
	r.remove(own...)
	if got := claim(1)[0].Index; got != 10 {
		t.Errorf("the owner gave out %d again", got)
	}
}

func TestLoopbackAndOtherMachinesDoNotMix(t *testing.T) {
	here := net.IPv4(10, 0, 0, 1)
	known := routes{
		loopback:   {from: net.IPv4(127, 0, 0, 1), loopback: true},
		"10.0.0.1": {from: here},
		"10.0.0.2": {from: here, remote: true},
	}
	for _, test := range []struct{ theirs, daemon, host, want string }{
		{loopback, "", "", loopback},
		{"10.0.0.2", "", "", "10.0.0.1"},
		{loopback, "10.0.0.1", "", "10.0.0.1"},
		{loopback, "10.0.0.2", "", rpc.FailedPrecondition.String()},
		{"10.0.0.2", "", loopback, rpc.FailedPrecondition.String()},
	} {
		var daemons []machine
		if test.daemon != "" {
			daemons = []machine{{host: test.daemon}}
		}
		machines, err := known.machines(t.Context(), daemons, test.host, []protocol.Process{{Host: test.theirs, Addr: test.theirs + ":7000"}})
		got := rpc.CodeOf(err).String()
		if err == nil {
			got = machines[0].host
		}
		if got != test.want {
			t.Errorf("%+v: got %s", test, got)
		}
	}
}
