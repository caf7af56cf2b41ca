package durable

import (
	"bytes"
	"context"
	"errors"
	"time"

	"github.com/rpcgen/rpcgen/runtime/durable/internal/stored"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type methods = func(ctx context.Context, method string, request []byte) ([]byte, error)

// A service has the instances of one keyed service that are in memory.
type service struct {
	member      *Member
	name, offer string
	activate    func(r Record, key string) (*activation, error)
	instances   map[string]*instance
}

type instance struct {
	turn    loop.Mutex
	callers int
	used    bool // since the last sweep
	// stored is what the store had when last asked, unless its Key is empty.
	stored Record
	active *activation // nil unless its state is that
}

// An activation is the user's side of an instance.
type activation struct {
	call  methods
	state func() ([]byte, error)
}

func (s *service) call(ctx context.Context, key, method string, request []byte, claim stored.Claim) (stored.Reply, error) {
	if err := checkSize("the key", len(key), maxName); err != nil {
		return stored.Reply{}, err
	}
	in := s.instances[key]
	if in == nil {
		in = new(instance)
		s.instances[key] = in
	}
	in.callers++
	defer func() { in.callers, in.used = in.callers-1, true }()
	if err := in.turn.Lock(ctx); err != nil {
		return stored.Reply{}, err
	}
	defer in.turn.Unlock()

	// The instance is emptied while it is ahead of the store, and filled again once that has caught up.
	var (
		ahead  instance
		change Change
	)
	reply, committed, err := s.member.perform(ctx, claim, func() (_ []Change, outcome stored.Entry, err error) {
		ahead.stored, ahead.active = in.stored, in.active
		in.stored, in.active = Record{}, nil
		if !s.member.roster.owns(s.offer, key) {
			return nil, outcome, errMoved
		}
		change, outcome, err = s.run(ctx, &ahead, key, method, request)
		return []Change{change}, outcome, err
	})
	if committed {
		if in.stored, in.active = ahead.stored, ahead.active; change.Action == Put {
			in.stored.Value, in.stored.Version = change.Value, reply.Version
		} else if change.Action == Delete {
			in.stored.Value, in.stored.Version = nil, Absent
		}
	}
	if errors.Is(err, errMoved) {
		return stored.Reply{Verdict: stored.Moved}, nil
	}
	return reply, err
}

// turnKey gives a method's context the record of the instance whose turn it has.
type turnKey struct{}

var errMoved = errors.New("the key has moved")

// run calls a method. Its change has the state's version as a condition, even if
// it changes nothing, so that an owner which has been replaced can neither write nor answer.
func (s *service) run(ctx context.Context, in *instance, key, method string, request []byte) (change Change, outcome stored.Entry, err error) {
	if in.stored.Key == "" {
		if in.stored, err = s.member.store.get(ctx, keyOf(states, s.name, key)); err != nil {
			return change, outcome, err
		}
	}
	var response, state []byte
	err = s.member.survive(func() (err error) {
		if in.active == nil {
			if in.active, err = s.activate(in.stored, key); err != nil {
				return err
			}
		}
		if response, err = in.active.call(context.WithValue(ctx, turnKey{}, in.stored.Key), method, request); err != nil {
			return err
		}
		if state, err = in.active.state(); err != nil {
			return rpc.Errorf(rpc.Internal, "cannot encode the state of %q: %w", key, err)
		}
		return checkSize("the state", len(state), maxValue)
	})
	if _, ok := errors.AsType[panicked](err); ok {
		err = rpc.Errorf(rpc.Internal, "the handler of %s/%s panicked; the server's log has the details", s.name, method)
	}
	// Another member's code may have the method or read the state, and an interceptor may relent, so none of these is the call's outcome.
	if code := rpc.CodeOf(err); in.active == nil && code == rpc.DataLoss || code == rpc.Unimplemented || rpc.NotExecuted(err) {
		return change, outcome, err
	}
	if err != nil && ctx.Err() != nil {
		return change, outcome, ctx.Err() // the attempt was given up, which is not the call's outcome
	}
	change, outcome = Change{Key: in.stored.Key, If: in.stored.Version}, entryOf(response, err)
	switch {
	case len(outcome.Failure) > 0:
		in.active = nil
	case bytes.Equal(state, in.stored.Value):
	case len(state) == 0:
		change.Action = Delete
	default:
		change.Action, change.Value = Put, state
	}
	return change, outcome, nil
}

// sweep drops the instances that are idle, or have another owner.
func (s *service) sweep(ctx context.Context) {
	m := s.member
	for swept := time.Now(); m.roster.changed.wait(ctx, m.config.Idle-time.Since(swept)) == nil; {
		due := time.Since(swept) >= m.config.Idle
		kept := map[string]*instance{} // a map never gives memory back
		for key, in := range s.instances {
			if in.callers > 0 || (in.used || !due) && m.roster.owns(s.offer, key) {
				kept[key], in.used = in, in.used && !due
			}
		}
		if s.instances = kept; due {
			swept = time.Now()
		}
	}
}
