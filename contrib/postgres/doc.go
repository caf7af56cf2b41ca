// Package postgres keeps the records of package durable in PostgreSQL, so that they are as
// available as the database is. It is tested with PostgreSQL 15, and does not run in package sim.
//
// # Tables
//
// [Connect] creates its tables and functions, whose names begin with rpcgen_, in the first schema of the
// search_path. Applications that share a database each need a schema of their own: create
// it, and add search_path=NAME to the connection string. The table rpcgen_format has the number
// of the stored format.
//
// # Faults
//
// A commit is one round trip, and runs wholly in the server. So a member that freezes or dies holds
// up no other. While the server is away, calls fail with Unavailable. They work again once it is back.
// A commit waits for the disk, whatever the session's synchronous_commit and isolation level are.
// The server must run with fsync on.
//
// # Failovers
//
// Name every host in the connection string. After an error, the store looks among them for the primary.
// It promotes none: that is for you, or for a manager such as Patroni.
//
// If the primary has synchronous_standby_names, every call waits for those standbys, even a read. So no call
// shows what they lack, a wait that is cancelled fails, and a primary that has been replaced answers nothing.
// To lose nothing, promote a standby that the old primary waited for, and never clear that setting on the old primary.
//
// An asynchronous standby lacks the last commits, so promoting it loses calls that were acknowledged, and steps may
// run again. The same goes for restoring a backup. What remains is a state that the application once had, and nobody can
// build on a lost commit: a version is at least the server's time in microseconds, so none is used again. Leaders' tokens keep
// rising unless the new server's clock is behind by more than the failover took. A leader whose election was lost
// goes on beside the next until it calls a key or a fiber. Stop the old primary first, because nothing else keeps members from using it.
//
// # Limits
//
// A commit must pass [durable.Validate]. A schema's commits are made one at a time.
package postgres
