// Package protocol is what owners, daemons and members say to each other.
//
//rpcgen:name rpcgen.spawn
package protocol

import (
	"context"
	"iter"
	"time"
)

//go:generate go tool rpcgen .

// Daemon runs processes.
//
//rpcgen:service
type Daemon interface {
	// Run runs one process for as long as the call lasts. The first event is its
	// start and the last its exit.
	Run(ctx context.Context, launch Launch, orders iter.Seq2[Order, error]) iter.Seq2[Event, error]
	// Post is [Registry.Post], for any application.
	Post(ctx context.Context, app Application, shares iter.Seq2[Share, error]) iter.Seq2[Listing, error]
}

// Registry is where the owners of one application learn of each other's processes.
//
//rpcgen:service
type Registry interface {
	// Post lists the caller's latest share for as long as the call lasts, and
	// answers with the other callers' shares after each change.
	Post(ctx context.Context, app Application, shares iter.Seq2[Share, error]) iter.Seq2[Listing, error]
}

// Member is a spawned process.
//
//rpcgen:service
type Member interface {
	// Name returns what its owner calls it.
	//
	//rpcgen:idempotent
	Name(ctx context.Context) (string, error)
}

// An Application is a name and a key.
type Application struct {
	Name string
	// Proof is a digest of both, which only a holder of the key can make.
	Proof string
}

// A Share is one owner's part of an application.
type Share struct {
	// Owner is a random number, and Version rises with each change.
	Owner, Version uint64
	Processes      []Process
}

// A Process holds its index from before it starts until it has ended for good.
type Process struct {
	// Index is negative for an owner that is a member itself.
	Index int
	Name  string
	// Host is where it is reached. Addr is empty unless it has joined and runs.
	Host, Addr string
}

// A Listing is what a registry holds.
type Listing struct {
	// Version is that of the caller's share.
	Version uint64
	Others  []Share
	// Keeper has the name and index of the process whose registry this is, if it is a member's.
	Keeper *Process
}

// A Launch describes one process.
type Launch struct {
	Program   string
	Args, Env []string
	Grace     time.Duration

	Application, Name string
	Index, Count      int
	// Key is the text of the process's key.
	Key []byte
	// Port is where the process listened before a restart.
	Port uint16
	// Members is the number of processes that have joined, and that are starting with this one.
	Members int
}

// An Order does one of three things.
type Order struct {
	Stop, Kill bool
	// Roster lists the addresses of the application's processes.
	Roster []string
}

// An Event has one of its fields set.
type Event struct {
	PID            int
	Stdout, Stderr []byte
	// Port is where the process listens, once it has asked to join.
	Port uint16
	Exit *Exit
}

// An Exit is how a process ended.
type Exit struct {
	Code   int
	Signal string
}
