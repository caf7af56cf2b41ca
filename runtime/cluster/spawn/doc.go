// Package spawn starts processes, on this machine or through the rpcd daemons of
// others, and hands them an application to join and the key to do it with.
//
// The owner of the processes makes an [Application] and starts a [Job]:
//
//	shop := spawn.NewApplication("shop", rpc.NewKey())
//	defer shop.Close()
//	processes, err := shop.Start(ctx, spawn.Job{Program: "./worker", Count: 4})
//
// Each of them registers its services between two calls:
//
//	self, err := spawn.Self()
//	RegisterWorker(self.Node, impl, rpc.OnLoop)
//	app, err := self.Join(ctx)
//
// Processes, and those that they start, outlive neither their owner nor their
// daemon. [Serve] is the daemon. docs/rpcd.md is the guide.
package spawn
