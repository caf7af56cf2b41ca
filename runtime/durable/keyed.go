package durable

import (
	"cmp"
	"context"
	"fmt"
	"reflect"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Serve has the member serve a share of a service's keys. Callers reach a key through [Member.Key].
//
//	durable.Serve(member, RegisterAccount, BalanceCodec(), func(key string, state *Balance) Account {
//		return account{state}
//	})
//
// A key's instance is made by activate, from the stored state or a zero one. It takes one call at a time, as a
// fiber on the node's loop, so keys that call each other in a cycle wait until their deadline. When a method returns,
// the state is stored, and only then does the reply leave. If it returns an error or panics, its changes to the state are dropped.
//
// A method may run more than once for a call, and only one run's changes count. So it should change nothing but the
// state: a durable fiber can do the rest. The instance may be dropped and made again between any two calls.
//
// Every call, even one from this member, arrives as rpcgen.durable.Member/Call, and passes the node's incoming interceptors
// and Config.Options under that name. Each run of the method then passes the node's interceptors and inspectors under its
// own name, during the key's turn. There an inspector's error counts as the method's. An interceptor's refusal is never
// a durable fiber's outcome: the fiber tries again after rpc.Unavailable or rpc.ResourceExhausted, and stops after others.
//
// In a method, rpc.Caller is the member that called. Serve panics if the service has a stream.
func Serve[S, State any](m *Member, register func(*rpc.Node, S, rpc.Mode, ...rpc.ServiceOption) *rpc.Export, codec wire.Codec[State], activate func(key string, state *State) S) {
	s := &service{member: m, instances: map[string]*instance{}}
	bind := func(impl S) (name string, call methods) {
		register(m.node, impl, rpc.OnLoop, rpc.Detach(func(n string, c func(context.Context, string, []byte) ([]byte, error)) { name, call = n, c }))
		return name, call
	}
	var none S
	s.name, _ = bind(none)
	refuseStreams(s.name, reflect.TypeFor[S]())
	s.offer = states + s.name
	s.activate = func(r Record, key string) (*activation, error) {
		state, err := unmarshal(codec, r)
		if err != nil {
			return nil, err
		}
		_, call := bind(activate(key, &state))
		return &activation{call, func() ([]byte, error) { return codec.Marshal(state) }}, nil
	}
	m.declare("the service "+s.name, func() {
		m.services[s.name] = s
		m.roster.offer(s.offer)
		m.node.Go(s.sweep)
	})
}

// refuseStreams panics if a method has an iterator, the only function that can be among its parameters or results.
func refuseStreams(name string, service reflect.Type) {
	isStream := func(t reflect.Type) bool { return t.Kind() == reflect.Func }
	for method := range service.Methods() {
		if slices.ContainsFunc(slices.AppendSeq(slices.Collect(method.Type.Ins()), method.Type.Outs()), isStream) {
			panic(fmt.Sprintf("durable: keys cannot serve %s, because its method %s has a stream; move that to another service", name, method.Name))
		}
	}
}

// Key returns the target for the stubs of any keyed service, to call this key's instance.
//
// A call is retried until its context ends, or for 12 leases if that has no deadline, and takes effect once. If
// it fails for that reason it may have taken effect, unless rpc.NotExecuted says otherwise. Calls that are in flight
// together have no order. A key has up to 512 bytes, and a request, a response and a state up to 1 MiB. Streams are refused.
func (m *Member) Key(key string) rpc.Target {
	return rpc.Relay(m.node, func(ctx context.Context, call rpc.EncodedCall, done func([]byte, error, bool)) {
		if err := cmp.Or(checkSize("the key", len(key), maxName), checkSize("the request", len(call.Request), maxValue)); err != nil {
			done(nil, err, false)
			return
		}
		if turn, ok := ctx.Value(turnKey{}).(string); ok && turn == keyOf(states, call.Service, key) {
			done(nil, rpc.Errorf(rpc.FailedPrecondition, "a method of %s cannot call its own key %q, which takes one call at a time", call.Service, key), false)
			return
		}
		offer := states + call.Service
		try := func(ctx context.Context, claim stored.Claim) (stored.Reply, error) {
			owner := m.roster.owner(offer, key)
			if owner == nil {
				return stored.Reply{}, unattempted{rpc.Errorf(rpc.Unavailable, "no member serves %s", call.Service)}
			}
			return ask(ctx, m, owner, func(ctx context.Context, member stored.Member) (stored.Reply, error) {
				return member.Call(ctx, call.Service, key, call.Method, call.Request, claim)
			})
		}
		if r := runOf(ctx); r != nil {
			value, err := r.change(fmt.Sprintf("call of %s/%s on %q", call.Service, call.Method, key), try)
			done(value, err, true)
		} else {
			m.node.Go(func(context.Context) { done(m.once(ctx, try)) })
		}
	})
}
