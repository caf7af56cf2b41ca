// Package model tests an implementation against a small Go model of what it
// may do.
//
// A [Model] is a state and guarded actions. A test calls the [Controllable]
// ones, the implementation emits the [Observable] ones, and [Hidden] ones
// happen unseen. [Model.Explore] finds every state within the parameter
// domains and a [Scenario]; the [Graph] that it returns reports broken
// invariants and dead ends, draws itself, and generates a [Suite] of tests that
// cover its transitions.
//
// A [Harness] connects the actions to one instance of the implementation, real
// or simulated. [Test.Run] accepts whatever some path of the model explains,
// and steers back to its own transitions when the implementation takes another.
//
// # Values
//
// States, arguments, results and observations are plain values: booleans,
// numbers, strings, arrays, slices, maps, structs (with unexported fields too),
// pointers, interfaces other than error, times and protobuf messages. They are
// compared by content and copied deeply, so an action changes its state in
// place, and no two parts of a state share memory. Nil and empty are equal, and
// the maps that an action is given are never nil.
package model
