// Package pubsubmodel is an executable model of a dispatcher: what the
// documentation of package pubsub promises, as a plain value and the rules that
// change it. It takes pubsub's parameters and errors, and runs none of its code.
//
// A [World] is used inside the actions of a [model.Model]. Its calls are atomic
// at the dispatcher. What then travels to subscribers does so in the steps of
// [World.Advance], or all at once in [World.Settle].
//
// The model leaves out restarts of the dispatcher, anonymous components, and all
// limits but a pool's size and the backlog. It has one [Queue], whose workers never lose their connections.
package pubsubmodel
