package raft

import (
	"context"
	"math/rand/v2"
	"time"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Host is what a server needs from its machine.
type Host struct {
	Name   string
	Node   *rpc.Node
	Files  disk.FS
	Random *rand.Rand
	// Halt stops the machine after an error of its disk. It does not return.
	Halt func(error)
}

// A Server is one member of a cluster. It runs on its node's loop.
type Server struct {
	config Config
	host   Host
	*store
	commit   int
	deadline time.Time   // of the next election
	votes    int         // for this server, while it is a candidate
	lead     *leadership // nil unless it leads
}

// Start recovers a server from its files, and has it serve.
func Start(config Config, host Host) *Server {
	saved, err := openStore(host.Files)
	s := &Server{config: config, host: host, store: saved}
	s.must(err)
	s.postponeElection()
	RegisterPeer(host.Node, s, rpc.OnLoop)
	RegisterJournal(host.Node, s, rpc.OnLoop)
	host.Node.Go(func(ctx context.Context) {
		for loop.Sleep(ctx, min(time.Until(s.deadline), config.Election)) == nil {
			if s.lead != nil {
				s.postponeElection()
			} else if !time.Now().Before(s.deadline) {
				s.campaign()
			}
		}
	})
	return s
}

func (s *Server) has(bug Bug) bool { return s.config.Bug == bug }

func (s *Server) must(err error) {
	if err != nil {
		s.host.Halt(err)
	}
}

func (s *Server) majority() int { return len(s.config.Servers)/2 + 1 }

func (s *Server) peers() (names []string) {
	for _, name := range s.config.Servers {
		if name != s.host.Name {
			names = append(names, name)
		}
	}
	return names
}

func (s *Server) postponeElection() {
	s.deadline = time.Now().Add(s.config.Election + time.Duration(s.host.Random.Int64N(int64(s.config.Election))))
}

func (s *Server) vote(term int, candidate string) {
	s.term, s.votedFor = term, candidate
	if s.has(VoteNotPersisted) {
		candidate = ""
	}
	s.noteVote(term, candidate)
	if s.has(TermNotSynced) {
		s.must(s.write())
	} else {
		s.must(s.sync())
	}
}

// observe steps down if another server has seen a later term.
func (s *Server) observe(term int) {
	if term > s.term {
		s.resign()
		s.vote(term, "")
	}
}

func (s *Server) resign() {
	if s.lead != nil {
		s.lead.changed.broadcast()
	}
	s.lead, s.votes = nil, 0
}

func (s *Server) campaign() {
	s.vote(s.term+1, s.host.Name)
	s.votes = 1
	s.postponeElection()
	request := Candidacy{s.term, s.host.Name, s.last(), s.log[s.last()].Term}
	for _, peer := range s.peers() {
		s.host.Node.Go(func(ctx context.Context) {
			answer, err := s.send(ctx, peer, &request, nil)
			if err != nil {
				return
			}
			s.observe(answer.Term)
			if answer.OK && s.votes > 0 && (s.term == request.Term || s.has(CountsStaleVote)) {
				if s.votes++; s.votes == s.majority() {
					s.takeOffice()
				}
			}
		})
	}
}

func (s *Server) send(ctx context.Context, peer string, candidacy *Candidacy, batch *Batch) (Answer, error) {
	client := NewPeerClient(s.host.Node.Peer(peer))
	switch {
	case s.config.OneMethod:
		return client.Exchange(ctx, candidacy, batch)
	case candidacy != nil:
		return client.RequestVote(ctx, *candidacy)
	}
	return client.AppendEntries(ctx, *batch)
}

// Exchange implements [Peer].
func (s *Server) Exchange(ctx context.Context, candidacy *Candidacy, batch *Batch) (Answer, error) {
	if candidacy != nil {
		return s.RequestVote(ctx, *candidacy)
	}
	return s.AppendEntries(ctx, *batch)
}

// RequestVote implements [Peer].
func (s *Server) RequestVote(_ context.Context, c Candidacy) (Answer, error) {
	s.observe(c.Term)
	lastTerm := s.log[s.last()].Term
	upToDate := c.LastTerm > lastTerm || (c.LastTerm == lastTerm || s.has(LongerLogWins)) && c.LastIndex >= s.last()
	if c.Term < s.term || !upToDate || s.votedFor != "" && s.votedFor != c.Candidate {
		return Answer{Term: s.term}, nil
	}
	s.vote(c.Term, c.Candidate)
	s.postponeElection()
	return Answer{Term: s.term, OK: true}, nil
}

// AppendEntries implements [Peer].
func (s *Server) AppendEntries(_ context.Context, b Batch) (Answer, error) {
	if s.observe(b.Term); b.Term < s.term {
		return Answer{Term: s.term}, nil
	}
	s.resign()
	s.postponeElection()
	if s.has(AcknowledgesBeforeSync) {
		s.must(s.sync())
	}
	if b.PrevIndex > s.last() {
		return Answer{Term: s.term, Next: s.last() + 1}, nil
	}
	if conflicting := s.log[b.PrevIndex].Term; conflicting != b.PrevTerm {
		next := b.PrevIndex
		for s.log[next-1].Term == conflicting {
			next--
		}
		return Answer{Term: s.term, Next: next}, nil
	}
	for i, e := range b.Entries {
		if index := b.PrevIndex + 1 + i; index > s.last() || s.log[index].Term != e.Term || s.has(TruncatesOnLateBatch) {
			s.put(index, e)
		}
	}
	if s.has(AcknowledgesBeforeSync) {
		s.must(s.write())
	} else if len(s.pending) > 0 {
		s.must(s.sync())
	}
	vouched := b.PrevIndex + len(b.Entries)
	if s.has(CommitsPastBatch) {
		vouched = s.last()
	}
	s.commit = max(s.commit, min(b.Commit, vouched))
	return Answer{Term: s.term, OK: true}, nil
}
