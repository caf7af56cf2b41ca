// Package sim runs a whole cluster inside a test: unchanged services and stubs
// on the real runtime, over a simulated network, clock and disk.
//
//	sim.Run(t, func(w *sim.World) {
//		w.Node("store", func(n *sim.Node) {
//			RegisterStore(n.RPC(), newStore(n.Disk()), rpc.OnLoop)
//		})
//		w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
//			return putAndCheck(ctx, NewStoreClient(node.Peer("store")))
//		})
//		w.Chaos(sim.AllFaults)
//	})
//
// One fiber or handler runs at a time, and every choice comes from a seed, so a
// failure can be replayed, shrunk and drawn. [Run] tries many seeds. [Explore]
// tries every order, up to a bound. Package history, below this one, checks that a
// service is linearizable.
//
// The clock is that of a testing/synctest bubble: time.Now, loop.Sleep and the
// deadlines of contexts follow it, and it jumps ahead when nothing can run.
//
// Code that starts goroutines of its own needs "go tool rpcgen test" in place of "go
// test". With that, the seed also orders goroutines, locks, channels, timers, maps and
// random numbers, faults reach them, and each node has its own clock. docs/goroutines.md
// describes it. Real I/O stops the clock in either case.
//
// The package adds the flags -sim.seeds, -sim.time, -sim.first, -sim.oneprocess,
// -sim.replay, -sim.shrink and -sim.out to a test. docs/simulation.md is the guide.
//
// # Nodes and runs
//
// A node's identity, for rpc.Allow, is its name, and keys are not checked. Code that
// calls rpc.NewNode and Listen itself runs unchanged in a boot function. The nodes' own
// logs go to the trace. A trace has the last 500,000 steps, or all of a replay. The diagram
// is an HTML page with up to 250,000 events that lead to the failure.
//
// A run ends a second after the test's function and the clients have returned. Random
// faults go on for that second and then end, and the run gets one more second. Faults
// come in storms, and many are aimed at a sync, at a node's first message of a kind, at
// a change of traffic, or at a state that the test gives to [World.Aim]. Some hold up the
// answers to the busiest server until it has lost its role and got it back. After the first
// 15 seconds each storm is followed by a rest, and the rests grow, so a client that
// retries does finish.
//
// # Workers
//
// [Run] hands seeds to worker processes, one for each core, once enough are left to
// repay their start. A worker is the test binary, run for the calling test alone, with
// GOMAXPROCS=1 and a temporary folder that Run removes. There, earlier calls of Run and
// [Explore] return the reports that they gave in the test's own process, and later
// ones make no runs. A worker gets seeds only if it repeats a run of that process exactly.
//
// The test's own process makes every run that no worker has passed, so a failure is
// reported only if it happens there too. A data race is reported in any case. If a
// worker dies in a seed, that seed is named on standard error before it is run again.
//
// Each worker then runs the rest of the test, and so does one more that has been given
// no seeds. If the test fails in any of them, it may depend on what the runs leave in its
// variables, and Run repeats all the workers' seeds before it returns. [OneProcess] saves that work.
//
// # The network
//
// Between rpc nodes the network does only what QUIC does. A connection never drops, repeats or
// reorders bytes, and a short partition only delays them. After 7 to 10 seconds of silence the
// connection fails. A restarted peer resets it at the next packet. A dial to a port
// where nobody listens is refused at once, and a dial to a node that has crashed or is
// cut off fails after 5 seconds. A node's rpc.Timing changes these times, as it does on
// a real network.
//
// [Node.Listen] and [Node.DialContext] give other libraries TCP on the same network.
//
// # The disk
//
// A crash can come between any two operations. It may keep all of a file's unsynced
// writes, lose the last few, tear one, or leave a hole. A kill keeps them all, still
// unsynced. A Sync does not cover the writes that are made while it waits. After a failed
// one, the writes that it covered can still be read but are gone at the next crash, and
// each open file of that name gets the error once, as on Linux.
//
// A sync takes 0.2 to 5 ms, and so does creating, renaming or removing. On a fiber that
// holds up its loop, in a boot function the node, and elsewhere only the caller. The
// disk takes no time for the test's function, or for a boot that the test has started.
//
// Under plain go test, a wait for a sync.Mutex that is held across the disk would stop
// the clock. Run and Explore notice that, log it, and start again with each node standing
// still during its writes or, if need be, its syncs too.
//
// # Failures
//
// Failing the test's own t reports the seed too, but the faults are then not shrunk.
//
// An invariant is checked after every step, unless a fiber or a boot function is waiting
// for its disk; see [World.Invariant]. It may read any node's memory, but must make no
// calls and, under plain go test, take no locks. A run also fails in these cases:
//
//   - A handler, a fiber, a goroutine or a boot function panics.
//   - A boot function has not returned, [TimeLimit] after the run would have ended.
//   - The run deadlocks. The report lists each parked fiber, its stack and what it
//     waits for.
//   - The run has not ended after 10 minutes of simulated time ([TimeLimit]), or takes
//     a million steps in one instant. The report has the same list.
//   - One step takes 10 seconds of real time ([Watchdog]). The report shows the
//     goroutine that holds up the clock.
//   - Two runs of one seed differ. Every 20th seed is run twice ([Recheck]), and the
//     report gives the first step that differs and the likely cause.
//
// # Exploration
//
// Under [Explore], messages take no time, and a timer fires only when no message can be
// delivered. To let a timeout beat a message, inject [Delays]. A partition cuts off one
// node, or one direction of one link. The search does not vary the order in which
// connections are set up. It varies the order in which one-way calls are acknowledged
// only if something flushes or a fault can still come. A full disk has no room at all,
// a failed write gets through nothing or half, and slow syncs let timers fire.
//
// In package cluster's handshake, the search varies when each greeting arrives and when
// its answer does. Only answers that make a member count as part of a node's history. The
// other steps preempt nothing, and those that do the same at any time are taken at once. An
// interceptor or rpc.Node.Callers can tell these orders apart; [Unreduced] tries them all.
//
// Partial-order reduction counts orders as one if they differ only in which of two
// nodes went first. Invariants still see every state. [World.StateKey] merges states
// however they were reached, which also closes cycles such as heartbeats.
//
// These rest on assumptions that the search cannot check. A search that finds no failure
// is therefore followed by runs in random orders that use none. They add about a
// fifth to the work, or up to 100 runs after a small search. They can catch a wrong
// assumption, but prove nothing.
package sim
