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
//
// # Jobs
//
// A job starts all its processes or none. Job.Output takes their lines, and Job.Key
// gives one job a named key. [Application.Join] makes the owner a member too, and
// [Application.Source] lists the members for cluster.Follow.
// `go -C bench run ./workers` times examples/workers with two workers against one.
//
// Processes have no standard input. Their output comes a line at a time, in order
// within each stream, and they wait if it is read slowly. On the owner's machine they
// get its folder and environment, and listen at Job.Host, which is usually loopback.
// `rpcd run` builds a Go folder into the folder rpcd under the user's cache folder.
//
// Processes on other machines reach each other at the hosts by which their owner
// reached the daemons, so use names that work on every machine. Their environment is
// the settings that the daemon allows, and the daemon's PATH, HOME, USER, LANG, LC_ALL,
// TZ and TMPDIR, with their Windows counterparts.
//
// # Restarts
//
// With Job.Restarts, a process is started again if it ends with a code other than zero
// or by a signal, or if its daemon is lost or shuts down. A restart that cannot start
// uses up one of the tries. Nothing is restarted after Stop, Kill or Close, once its
// output could not be written, or if it could not start the first time.
//
// A restarted process listens at its old port if that is free, unless the program or its
// daemon is of an earlier release. To the other members it is a new member.
//
// A process never moves to another daemon. After a lost daemon, the wait is at least
// Job.Grace. A daemon that was only cut off may still be stopping the old process when
// the new one starts.
//
// # Several owners
//
// Owners that call [Application.Share] with the same name and key have one application:
// each tells its processes of all the others'. Each owner stops and restarts only its
// own, and the rest go on when any of them ends. Two keys are the same if they are
// copies of one file; two that were issued for the same name are not.
//
// Owners meet in three ways.
//
//   - Those on one machine find each other, whatever their users and folders. Each holds
//     a Unix socket whose name has its port, and a digest that takes the key to make. On
//     Linux that is an abstract socket, so a network namespace counts as a machine. Elsewhere
//     it is in /tmp, or on Windows in the user's temporary folder, so that users there need
//     an address. If such an owner does not answer, as when it is suspended, a notice says
//     so, and they meet once it does.
//   - Those that start jobs on the same daemon meet there. A daemon of an earlier release
//     cannot do this, and a notice says so.
//   - Share takes the address of any member that was built with this release or a later
//     one. The owner needs that member's key, or the cluster key.
//
// An owner that meets no other's processes says in a notice that it starts a new application.
//
// An owner keeps a TCP connection to each member, so Share cannot take the address
// of one with rpc.OverQUIC. It is not among the member's rpc.Node.Callers, except
// for a moment in a program of an earlier release. Nothing has to dial an owner from
// another machine. Programs of earlier releases are members like any other, but owners
// cannot meet at them. Owners of earlier releases always stay apart.
//
// Owners that lose touch, in a partition or because all their members restart at once,
// go on trying each other's members for an hour.
//
// A job takes the lowest free indexes in a row, above all that its owner has given out
// before. A process keeps its index while it waits for a restart. Owners that cannot reach
// each other, or a member or daemon in common, may give out the same index. Start fails
// rather than mix processes on loopback with members on another machine.
//
// # Who can do what
//
// A caller can run only the listed programs, and control only its own processes. Batch
// files are refused on Windows.
//
// A process gets only the key that its owner supplies, over an inherited pipe. The key
// is in no argument, variable, file or log. A new key, which is the default, opens
// nothing but the application. A key that was handed over does not follow its file, so
// restart the processes to rotate it or to revoke a name.
//
// A daemon sees the keys that it hands on. An owner therefore talks only to a node that
// proves the identity rpcd, or the identity in an address such as rpcd-7@10.0.0.7:7100.
// Processes run as the daemon's user, so a program that can be made to read files can
// read the daemon's key and pose as that daemon. Callers that do not trust each other
// need daemons with separate users and names.
//
// The daemon logs each start, exit and refusal with its caller, but never arguments or
// values. A caller whose identity is not allowed is turned away earlier, and is not
// logged.
//
// # How processes end
//
// Stopping sends SIGTERM, or Ctrl-Break on Windows, to a process and its descendants.
// Whatever is left is killed after the grace period, or sooner if the process has
// exited and nothing holds its output open.
//
//   - When a process exits, any descendants that it leaves behind are stopped.
//   - When the owner stops or the daemon gets SIGTERM, their processes are stopped. The
//     daemon waits up to 30 s for them.
//   - When an owner on another machine is killed or cut off, its processes are stopped
//     once the daemon notices, within about 10 s.
//   - When the daemon, or an owner on the same machine, is killed, its processes are
//     killed at once.
//
// On Unix this needs /bin/sh, because an idle shell accompanies each process. A
// descendant that leaves its process group, as with setsid, cannot be stopped.
package spawn
