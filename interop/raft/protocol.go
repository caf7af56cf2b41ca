// Package raft is a small Raft with subtle bugs that can be switched on, one at
// a time. Its tests show that the simulator's random faults find each of them
// with no help, and shrink it to a few faults.
package raft

import "context"

//go:generate go tool rpcgen .

// Peer is what the servers call on each other.
//
//rpcgen:service
type Peer interface {
	RequestVote(ctx context.Context, request Candidacy) (Answer, error)
	AppendEntries(ctx context.Context, request Batch) (Answer, error)
	// Exchange stands for both of the others, if [Config] says OneMethod.
	Exchange(ctx context.Context, candidacy *Candidacy, batch *Batch) (Answer, error)
}

// Journal is what clients call. Only the leader answers.
//
//rpcgen:service
type Journal interface {
	// Add returns the command's index, once it is committed.
	Add(ctx context.Context, command string) (index int, err error)
	// Length returns an index that is at least that of every Add that has returned.
	Length(ctx context.Context) (index int, err error)
}

// An Entry is one place in the log.
type Entry struct {
	Term    int
	Command string
}

// A Candidacy asks for a vote.
type Candidacy struct {
	Term                int
	Candidate           string
	LastIndex, LastTerm int
}

// A Batch has the entries that follow the one at PrevIndex.
type Batch struct {
	Term                int
	PrevIndex, PrevTerm int
	Entries             []Entry
	Commit              int
}

// An Answer grants a vote or accepts a batch, or else refuses.
type Answer struct {
	Term int
	OK   bool
	// Next is where the leader should go on after a refusal.
	Next int
}
