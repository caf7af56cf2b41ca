// Package postgres keeps the records of package durable in PostgreSQL, so that they are as
// available as the database is. It is tested with PostgreSQL 15, and does not run in package sim.
//
// # Tables
//
// [Open] creates its tables and functions, whose names begin with rpcgen_, in the first schema of the
// pool's search_path. Applications that share a database each need a schema of their own: create
// it, and add search_path=NAME to the connection string. The table rpcgen_format has the number
// of the stored format.
//
// # Faults
//
// A commit is one round trip, and runs wholly in the server. So a member that freezes or dies holds
// up no other. While the server is away, calls fail with Unavailable. They work again once it is back.
//
// A commit waits for the disk and for any synchronous standbys, whatever the session's
// synchronous_commit and isolation level are. The server must run with fsync on. To lose nothing
// in a failover, it needs a synchronous standby. A standby refuses all calls, so give
// a connection string with several hosts target_session_attrs=read-write.
//
// # Limits
//
// A key has up to 2 KiB and a value up to 4 MiB. A commit has up to 32,768 changes and 32 MiB.
// A schema's commits are made one at a time.
package postgres
