// Package call gives the engine's calls their types and styles: sync, async, future, one-way and
// stream. Each style is the one asynchronous call, with a receiver of its own.
//
// Its generic types have functions in place of methods, and those do little themselves:
// Go compiles every method of a generic type for every type argument in a user's package.
package call
