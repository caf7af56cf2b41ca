package raft

import "time"

// A Config is the same for all the servers of a cluster.
type Config struct {
	Servers []string
	// An election starts after a silence of one to two times Election.
	Heartbeat, Election time.Duration
	// MaxBatch bounds the entries of one message.
	MaxBatch int
	// NoOp makes a new leader append an empty entry.
	NoOp bool
	// OneMethod sends everything through Exchange, so that a method's name tells nothing.
	OneMethod bool
	Bug       Bug
}

// A Bug is a mistake for the servers to make.
type Bug string

// The bugs. The sections are those of "In Search of an Understandable Consensus Algorithm".
const (
	NoBug Bug = ""
	// CommitsEarlierTerm counts the replicas of an earlier term's entry (5.4.2, figure 8).
	CommitsEarlierTerm Bug = "CommitsEarlierTerm"
	// VoteNotPersisted saves the term, and leaves out the vote.
	VoteNotPersisted Bug = "VoteNotPersisted"
	// TermNotSynced writes the term and the vote, and leaves them to the log's next sync.
	TermNotSynced Bug = "TermNotSynced"
	// AcknowledgesBeforeSync has a follower sync its entries only when the next batch comes.
	AcknowledgesBeforeSync Bug = "AcknowledgesBeforeSync"
	// CountsStaleVote counts a vote that was granted in an earlier election.
	CountsStaleVote Bug = "CountsStaleVote"
	// TruncatesOnLateBatch drops the entries after a batch, even if none conflicts (5.3).
	TruncatesOnLateBatch Bug = "TruncatesOnLateBatch"
	// LongerLogWins votes for a longer log, even if it ends in an earlier term (5.4.1).
	LongerLogWins Bug = "LongerLogWins"
	// ReadsWithoutQuorum answers a read from memory, on a leader that may have been deposed (8).
	ReadsWithoutQuorum Bug = "ReadsWithoutQuorum"
	// CommitsPastBatch has a follower commit entries that the leader's batch has not vouched for.
	CommitsPastBatch Bug = "CommitsPastBatch"
	// TakesStaleAnswer has a leader count the acceptance of a batch that it sent in an earlier term.
	TakesStaleAnswer Bug = "TakesStaleAnswer"
)
