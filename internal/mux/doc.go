// Package mux holds the parts that put many calls on one connection. They have no lock, socket
// or goroutine, and know frames but not calls: each tells its owner, the engine, what to do next.
package mux
