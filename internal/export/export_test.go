package export

import (
	"fmt"
	"log/slog"
	"slices"
	"strconv"
	"testing"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

func newService(name string, l *sched.Loop, access Access) *Service[int] {
	s := New[int](&desc.Service{Name: name}, l, access)
	s.Handle(desc.NewMethod(desc.MethodSpec{Service: s.Desc(), Name: "get", GoName: "Get"}), 7)
	return s
}

func TestWhoMayCall(t *testing.T) {
	alice, sibling := Identity{Name: "alice"}, Identity{Name: "bob", SameKey: true}
	for name, c := range map[string]struct {
		access Access
		caller Caller
		want   bool
	}{
		"anybody who dials in":         {Access{}, Caller{alice, false}, true},
		"a dialled outsider":           {Access{}, Caller{alice, true}, false},
		"a dialled holder of the key":  {Access{}, Caller{sibling, true}, true},
		"a dialled peer that is named": {Access{Allowed: []string{"alice"}}, Caller{alice, true}, true},
		"one that is not named":        {Access{Allowed: []string{"alice"}}, Caller{sibling, false}, false},
		"an empty list":                {Access{Allowed: []string{}}, Caller{alice, false}, false},
		"callbacks allowed":            {Access{Callbacks: new(true)}, Caller{alice, true}, true},
		"callbacks forbidden":          {Access{Callbacks: new(false)}, Caller{sibling, true}, false},
	} {
		e, err := newService("s", nil, c.access).Bind(c.caller, frame.Declaration{Service: "s", Method: "get"})
		if c.want && (err != nil || e.Handler != 7) || !c.want && (err == nil || err.Code != status.PermissionDenied) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestServicesOnOneLoopShareAQueue(t *testing.T) {
	var (
		table  Table[int]
		a, b   = sched.NewLoop(sched.System, slog.Default()), sched.NewLoop(sched.System, slog.Default())
		queues string
	)
	for i, l := range []*sched.Loop{nil, a, b, a} {
		s := newService(strconv.Itoa(i), l, Access{})
		isNew := table.Add(s)
		queues += fmt.Sprint(s.Queue(), isNew, ",")
	}
	if queues != "0 false,1 true,2 true,1 false," || len(table.All()) != 4 || table.Has(newService("0", nil, Access{})) {
		t.Errorf("the queues are %s", queues)
	}
}

func TestAServiceWithoutMethodsDoesNotServe(t *testing.T) {
	s := newService("s", nil, Access{})
	if s.SetWithdrawn(true, []string{"Get"}); s.Serves() || !slices.Equal(s.State().Withdrawn, []string{"get"}) {
		t.Errorf("it is %+v", s.State())
	}
	if s.SetWithdrawn(false, nil); !s.Serves() {
		t.Error("it is not restored")
	}
}
