// Package rpcvet is the analyzer behind `go tool rpcgen vet`, for linters to embed.
//
// It reports three mistakes: a blocking call that code on an event loop can reach,
// a sync.Mutex or sync.RWMutex that such code holds across a wait, and a future
// that nobody awaits.
//
// Test files are checked only if the analyzer's flag "tests" is set.
//
// The comment //rpcvet:ignore silences the line that it ends, or else the next
// one. In a function's doc comment, it silences the function.
package rpcvet
