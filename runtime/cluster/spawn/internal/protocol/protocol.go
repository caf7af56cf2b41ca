// Package protocol is what owners and daemons say to each other.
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
