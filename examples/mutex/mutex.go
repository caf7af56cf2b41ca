package main

import (
	"context"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// Voter has the two messages of Ricart and Agrawala's mutual exclusion.
//
//rpcgen:service
type Voter interface {
	//rpcgen:oneway
	Request(ctx context.Context, from rpc.Member, time uint64) error
	//rpcgen:oneway
	Reply(ctx context.Context) error
}

// A mutex is the textbook's: one waiter in each process, and members that stay.
// Its methods run on the node's loop, one at a time, so it has no locks itself.
type mutex struct {
	app      *cluster.App
	clock    cluster.Clock
	asked    uint64 // the time of this process's request, until it leaves the section
	missing  int    // replies
	enter    func(struct{}, error)
	deferred []rpc.Member
}

// lock asks all the others, and parks the calling fiber until they have replied.
func (m *mutex) lock(ctx context.Context) error {
	_, err := loop.Park(ctx, func(resume func(struct{}, error)) {
		m.asked, m.missing, m.enter = m.clock.Tick(), m.app.Others().Len(), resume
		err := NewVoterBroadcast(m.app.Others()).Request(ctx, m.app.Self(), m.asked)
		if err != nil || m.missing == 0 {
			resume(struct{}{}, err)
		}
	})
	return err
}

// Request gets its reply at once, unless this process asked first.
func (m *mutex) Request(ctx context.Context, from rpc.Member, time uint64) error {
	m.clock.Observe(time)
	if m.asked != 0 && (m.asked < time || m.asked == time && m.app.Self().Incarnation < from.Incarnation) {
		m.deferred = append(m.deferred, from)
		return nil
	}
	return NewVoterClient(m.app.Peer(from)).Reply(ctx)
}

// Reply lets this process in, if it is the last.
func (m *mutex) Reply(context.Context) error {
	if m.missing--; m.missing == 0 {
		m.enter(struct{}{}, nil)
	}
	return nil
}

// unlock sends the replies that were held back.
func (m *mutex) unlock(ctx context.Context) error {
	waiting := m.app.Group(m.deferred...)
	m.asked, m.deferred = 0, nil
	return NewVoterBroadcast(waiting).Reply(ctx)
}
