package raft

import (
	"context"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var errNotLeader = rpc.Errorf(rpc.FailedPrecondition, "this server does not lead")

// A leadership is one server's time in office.
type leadership struct {
	followers []*follower
	changed   event // the commit index has moved, or the leadership has ended
}

type follower struct {
	name        string
	next, match int
	inFlight    int
}

// maxInFlight bounds the batches that one follower has yet to answer.
const maxInFlight = 4

// An event wakes the fibers that wait for it.
type event struct{ waiters []func(struct{}, error) }

func (e *event) wait(ctx context.Context) error {
	_, err := loop.Park(ctx, func(resume func(struct{}, error)) { e.waiters = append(e.waiters, resume) })
	return err
}

func (e *event) broadcast() {
	for _, resume := range e.waiters {
		resume(struct{}{}, nil)
	}
	e.waiters = nil
}

func (s *Server) takeOffice() {
	lead := new(leadership)
	for _, name := range s.peers() {
		lead.followers = append(lead.followers, &follower{name: name, next: s.last() + 1})
	}
	if s.config.NoOp {
		s.put(s.last()+1, Entry{Term: s.term})
		s.must(s.sync())
	}
	s.lead, s.votes = lead, 0
	s.host.Node.Go(func(ctx context.Context) {
		for s.lead == lead {
			s.replicateToAll()
			if loop.Sleep(ctx, s.config.Heartbeat) != nil {
				return
			}
		}
	})
}

func (s *Server) replicateToAll() {
	for _, f := range s.lead.followers {
		s.replicate(f)
	}
}

// replicate sends a follower its next batch, without waiting for those before.
func (s *Server) replicate(f *follower) {
	if f.inFlight == maxInFlight {
		return
	}
	lead, prev := s.lead, f.next-1
	batch := Batch{s.term, prev, s.log[prev].Term, slices.Clone(s.log[f.next:min(len(s.log), f.next+s.config.MaxBatch)]), s.commit}
	f.next += len(batch.Entries)
	f.inFlight++
	s.host.Node.Go(func(ctx context.Context) {
		answer, err := s.send(ctx, f.name, nil, &batch)
		if err != nil && loop.Sleep(ctx, s.config.Heartbeat) == nil && s.lead == lead {
			answer, err = s.send(ctx, f.name, nil, &batch) // which later batches may have overtaken
		}
		f.inFlight--
		if s.has(TakesStaleAnswer) && answer.OK && s.lead != nil {
			lead, f = s.lead, s.lead.followers[slices.Index(s.peers(), f.name)]
		}
		if s.observe(answer.Term); err != nil || s.lead != lead {
			return
		}
		if answer.OK {
			f.match = max(f.match, prev+len(batch.Entries))
			f.next = max(f.next, f.match+1)
			s.advanceCommit()
		} else {
			f.next = min(f.next, answer.Next)
		}
		if f.inFlight == 0 && f.next <= s.last() {
			s.replicate(f)
		}
	})
}

func (s *Server) advanceCommit() {
	matches := []int{s.last()}
	for _, f := range s.lead.followers {
		matches = append(matches, f.match)
	}
	slices.Sort(matches)
	index := matches[len(matches)-s.majority()]
	if index > s.commit && (s.log[index].Term == s.term || s.has(CommitsEarlierTerm)) {
		s.commit = index
		s.lead.changed.broadcast()
	}
}

// Add implements [Journal].
func (s *Server) Add(ctx context.Context, command string) (int, error) {
	lead, index := s.lead, s.last()+1
	if lead == nil {
		return 0, errNotLeader
	}
	s.put(index, Entry{s.term, command})
	s.must(s.sync())
	s.replicateToAll()
	for s.lead == lead {
		if s.commit >= index {
			return index, nil
		}
		if err := lead.changed.wait(ctx); err != nil {
			return 0, err
		}
	}
	return 0, errNotLeader
}

// Length implements [Journal]. It goes through the log, to prove that this server still leads.
func (s *Server) Length(ctx context.Context) (int, error) {
	if s.has(ReadsWithoutQuorum) && s.lead != nil && s.log[s.commit].Term == s.term {
		return s.commit, nil
	}
	return s.Add(ctx, "")
}
