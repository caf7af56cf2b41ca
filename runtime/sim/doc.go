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
// tries every order, up to a bound.
//
// The clock is that of a testing/synctest bubble: time.Now, loop.Sleep and the
// deadlines of contexts follow it, and it jumps ahead when nothing can run.
//
// The go statement, time.AfterFunc, time.Sleep and channels work, but outside
// the guarantees: the seed does not order them, and a crash or a pause does not
// stop them. Use rpc.Node.Go and package loop in their place. A sync.Mutex that is
// held across a wait, and real I/O, stop the clock.
//
// The package adds the flags -sim.seeds, -sim.first, -sim.replay and -sim.out to
// a test. docs/simulation.md is the guide.
package sim
