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
//
// # Actions
//
// The body of a controllable action returns what the service must return, and that of
// an observable action returns what is seen. Use a struct for several arguments, and
// [None] for none.
//
// [Step.Require] is a guard. Tests make no call that may be disabled, so a call that
// the service must refuse should return an error instead. [Step.Choose] lets the
// service take any of several branches, whether or not the result shows which. An event
// or a hidden step that is enabled is owed, which means that it must happen, unless
// [Step.Optional] says that it need not, as for a loss or a duplicate.
//
// A test may end only in an accepting state, which is one where nothing is owed and the
// scenario is complete. [Model.Accepting] narrows that further. [Model.Invariant] must
// hold in every state.
//
// An error from a body matches by errors.Is or by its text, and [Code] matches any
// error with that code. This is a call that may fail, whether or not it ran:
//
//	if step.Choose(2) == 1 {
//		*sum += n * step.Choose(2)
//		return 0, model.Code(rpc.Unavailable)
//	}
//
// A body must depend only on its arguments, so sort a map's keys before choosing among
// them. Explore runs the first 2,000 states twice, and refuses a model whose runs
// differ.
//
// # Exploring
//
// Explore returns an error only for a model that cannot be run, such as one that
// panics. [Graph.Check] fails if exploration did not finish, an invariant is broken, or
// there is a dead end, which is a state from which no accepting state can be reached
// within the bounds. It shows a shortest path to each kind of fault.
// [Graph.Violations], [Graph.DeadEnds] and [Graph.Find] yield such paths as values.
//
// [Graph.WriteDOT] draws the graph for Graphviz. Calls are solid, events dashed and
// hidden steps dotted. Accepting states have a double border, and faults are red.
//
// These bounds make an infinite model finite. They limit what tests do, and never what
// the service may do.
//
//   - [Call.Over] and [Call.OverFunc] give the arguments to try, fixed or computed from
//     the state.
//   - [Model.Within] explores only the states for which a function holds.
//   - [Following] makes only the calls of a scenario. Build one from calls,
//     [Call.With], [AnyCall], [Sequence], [OneOf], [Interleave], [Repeat] and [Loop].
//   - [MaxStates] stops the search, unfinished, at n states (250,000 by default), or
//     when the states take 64 MB or 256 bytes times n, whichever is more.
//
// For example:
//
//	graph, err := m.Explore(model.Following(model.Sequence(
//		submit.With("a"),
//		model.Repeat(model.AnyCall(), 0, 3),
//	)))
//
// # Running tests
//
// [Graph.Suite] generates tests that together take every transition, except those into
// dead ends. The same model gives the same tests, and the first ones are short. A call
// that returns the right result but leaves the wrong state may pass. To check the state
// too, end the scenario with a call that reads all of it.
//
// Calls are made one at a time. To test calls that overlap, model the start of one as a
// call and its reply as an event.
//
// An event that arrived before a call began happened before the call. One that arrived
// later may have happened before or after it. Events are in order among themselves. If
// they come by several routes, such as a stream for each subscriber, report each with
// [Event.EmitFrom], and only the events of one source are taken to be in order.
//
// Harness.Timeout (5 s) is how long a call may take and an owed event may be missing. A
// run also waits that long before a call that only a hidden step enables, and may do so
// before it fails, in case a late event explains what it saw. Harness.Quiet (50 ms, or
// Timeout in the simulator) is how long a run listens for an optional event, and for
// unexpected events at its end. Both times are virtual in the simulator and under
// testing/synctest.
//
// A run is inconclusive if the service went where no accepting state can be reached
// within the bounds, or if an event overtook a call and disabled it. To avoid the
// second case, give the call an outcome in place of its guard. Inconclusive runs do not
// fail and add no coverage, and the coverage report lists them.
//
// # Coverage
//
// [Suite.Run] logs what the passing runs reached, and [Suite.Coverage] returns it. A
// transition is covered if every path that explains a run takes it, and possibly
// covered if only some do, as when nothing shows when a hidden step happened. A missed
// transition is not a failure, since a service need not make every choice that its
// model allows.
package model
