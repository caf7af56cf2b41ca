// Package export holds a node's registered services: where each runs, who may call it, and
// which of its methods are withdrawn. H is the type of a method's handler.
package export

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/observe"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// An Identity is who a peer has proved to be.
type Identity struct {
	Name string
	// SameKey means that the peer holds the very secret that this node holds.
	SameKey bool
}

// A Caller is the other end of a connection.
type Caller struct {
	Identity
	// Dialled says that this node made the connection.
	Dialled bool
}

// Access says who may call a service.
type Access struct {
	// Allowed, unless nil, lists the only identities that may call.
	Allowed []string
	// Callbacks, if set, decides whether peers that this node dialled may call.
	Callbacks *bool
}

// A Service is one that a node serves.
type Service[H any] struct {
	desc      *desc.Service
	loop      *sched.Loop
	queue     uint64
	access    Access
	endpoints map[string]*Endpoint[H]
}

// An Endpoint is a method of a Service.
type Endpoint[H any] struct {
	Method    *desc.Method
	Handler   H
	Service   *Service[H]
	withdrawn atomic.Bool
}

// Withdrawn reports whether the method's calls are to be refused.
func (e *Endpoint[H]) Withdrawn() bool { return e.withdrawn.Load() }

// New returns a service without methods.
func New[H any](described *desc.Service, l *sched.Loop, access Access) *Service[H] {
	return &Service[H]{desc: described, loop: l, access: access, endpoints: map[string]*Endpoint[H]{}}
}

// Desc returns what s serves.
func (s *Service[H]) Desc() *desc.Service { return s.desc }

// Loop is nil for a parallel service.
func (s *Service[H]) Loop() *sched.Loop { return s.loop }

// Queue numbers the loop for peers. It is 0 for a parallel service.
func (s *Service[H]) Queue() uint64 { return s.queue }

// Handle adds a method, before the service is used.
func (s *Service[H]) Handle(m *desc.Method, handler H) {
	s.endpoints[m.Name] = &Endpoint[H]{Method: m, Handler: handler, Service: s}
}

// Endpoints returns the methods in the order of their names.
func (s *Service[H]) Endpoints() []*Endpoint[H] {
	return slices.SortedFunc(maps.Values(s.endpoints), func(a, b *Endpoint[H]) int { return cmp.Compare(a.Method.Name, b.Method.Name) })
}

// SetWithdrawn applies to the methods with the given Go names, or to all.
func (s *Service[H]) SetWithdrawn(withdrawn bool, goNames []string) {
	all := s.Endpoints()
	for _, name := range goNames {
		if !slices.ContainsFunc(all, func(e *Endpoint[H]) bool { return e.Method.GoName == name }) {
			panic(fmt.Sprintf("rpcgen: the service %s has no method %q", s.desc.Name, name))
		}
	}
	for _, e := range all {
		if len(goNames) == 0 || slices.Contains(goNames, e.Method.GoName) {
			e.withdrawn.Store(withdrawn)
		}
	}
}

// Serves reports whether some method takes calls.
func (s *Service[H]) Serves() bool {
	stopped := s.loop != nil && (s.loop.Closed() || s.loop.Stuck())
	return !stopped && slices.ContainsFunc(s.Endpoints(), func(e *Endpoint[H]) bool { return !e.Withdrawn() })
}

// Admit returns why c may not call the service, or nil.
func (s *Service[H]) Admit(c Caller) *status.Error {
	named := slices.Contains(s.access.Allowed, c.Name)
	if s.access.Allowed != nil && !named {
		return status.Errorf(status.PermissionDenied, "%s does not allow the identity %q", s.desc.Name, c.Name)
	}
	// A holder of this node's own secret could pose as anyone, so it is no outsider.
	callbacks := named || c.SameKey
	if s.access.Callbacks != nil {
		callbacks = *s.access.Callbacks
	}
	if c.Dialled && !callbacks {
		return status.Errorf(status.PermissionDenied, "%s takes no calls over connections that its node made; register it with rpc.Callbacks(true) or rpc.Allow", s.desc.Name)
	}
	return nil
}

// Bind returns the method that c has declared, if c may call it and the two sides' schemas fit.
func (s *Service[H]) Bind(c Caller, d frame.Declaration) (*Endpoint[H], *status.Error) {
	if err := s.Admit(c); err != nil {
		return nil, err
	}
	e := s.endpoints[d.Method]
	if e == nil {
		return nil, status.Errorf(status.Unimplemented, "the peer's %s has no method %.200q", d.Service, d.Method)
	}
	if ours := e.Method.Schema(); s.desc.Schema != "" && !slices.Equal(d.Schema, ours) {
		if err := schema.Compatible(d.Schema, ours); err != nil {
			return nil, status.Errorf(status.FailedPrecondition, "the two sides' versions of %s are incompatible: %w", e.Method.FullName(), err)
		}
	}
	return e, nil
}

// RouteFor returns the service's queue, if c needs to know it and may.
func (s *Service[H]) RouteFor(c Caller) (_ frame.ServiceRoute, ok bool) {
	return frame.ServiceRoute{Service: s.desc.Name, Queue: s.queue}, s.queue != 0 && s.Admit(c) == nil
}

// State describes the service.
func (s *Service[H]) State() observe.ServiceState {
	state := observe.ServiceState{Name: s.desc.Name, Loop: s.loop, Allowed: s.access.Allowed}
	for _, e := range s.Endpoints() {
		if e.Withdrawn() {
			state.Withdrawn = append(state.Withdrawn, e.Method.Name)
		} else {
			state.Methods = append(state.Methods, e.Method.Name)
		}
	}
	return state
}
