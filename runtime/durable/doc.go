// Package durable keeps services alive when their nodes die. It has leaders, services with
// a stored state for each key, and fibers that resume on another node. docs/durable.md is the guide.
//
// Nodes [Join] an application by sharing a [Store]. Only the store must survive:
// members can be killed, paused, cut off and replaced, and nothing that they have acknowledged is lost.
//
// # How it stays right
//
// Each member renews a lease in the store, and the leases say who owns which keys and fibers. That only
// routes the work. Every write has conditions on what it was worked out from, so nothing but a leader's
// context depends on clocks, or on the members agreeing.
//
// A call's receipt is committed with its effect, on the condition that no other attempt has left one. A
// fiber's receipts are its history, so its calls to keys and to other fibers happen exactly once.
//
// # What is stored
//
// The record "format" holds 1. A member refuses a store with another. The keys of the other records
// are listed in layout.go, and their values are the messages of internal/stored, or the program's own.
package durable
