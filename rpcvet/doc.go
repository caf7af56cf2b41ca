// Package rpcvet is the analyzer behind `go tool rpcgen vet`, for linters to embed.
//
// It reports four mistakes: a blocking call that code on an event loop can reach,
// a wait of such code under a mutex or inside a sync.Once, a future that nobody
// awaits, and a handler's context in a goroutine that the handler does not wait for.
//
// Test files are checked only if the analyzer's flag "tests" is set.
//
// The comment //rpcvet:ignore silences the line that it ends, or else the next
// one. In a function's doc comment, it silences the function.
package rpcvet
