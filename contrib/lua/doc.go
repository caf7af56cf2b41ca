// Package lua runs chunks of Lua 5.1 on a node's loop, to inspect and patch a
// running group, or to write one as programs that send each other code.
//
// A chunk runs atomically, and its globals stay for later chunks. It can send
// further chunks to the members of a group, and call the Go functions that its
// host exposes. `rpcd console` is a prompt for it.
//
// Chunks are trusted operator code. They have no library for files, processes
// or the network, and they have a deadline, but this is not a sandbox: a chunk
// can use up the process's memory. Nothing runs until [Register] names the
// identities that may send chunks. docs/lua.md is the guide.
//
// Importing this package lowers gopher-lua's MaxArrayIndex for the whole process,
// so that a list has at most 1,048,576 items. Past that length, table.insert fails
// and the operator # stops counting.
//
// # Chunks
//
// The base library lacks dofile, load, loadfile, require, module and collectgarbage,
// and there is no io, os, debug or coroutine. print shows what tables hold. A chunk may
// start with a byte order mark and with a #! line, and a file that the console loads
// must be UTF-8. A caller that gives up does not cut a running chunk short.
//
// send is a one-way call that the receiver must allow. It copies its arguments, which
// may be anything but functions and tables that hold themselves. A member that has
// joined but not yet registered refuses chunks. The receiver logs a posted chunk's
// error, and the sender logs a chunk that was not delivered.
//
// # Go functions
//
// A function may take a context.Context first, which has the chunk's deadline. It may
// return an error last, which becomes a Lua error. While it waits, other fibers may
// run, but no other chunk does. Values are copied, so changing a table changes nothing
// in Go.
//
//   - Booleans and numbers stay what they are. A value that does not fit, or an integer
//     past 2^53, is an error.
//   - Strings, byte slices and text marshalers such as time.Time are strings.
//   - Slices, arrays and maps are tables.
//   - A struct is a table of its exported fields, under their Go names.
//   - A pointer is what it points at, or nil.
//   - A parameter of type any gets a bool, a float64, a string, a []any or a
//     map[string]any.
//
// # Limits
//
// These limits catch mistakes. No single step can build a huge value, but a loop still
// can.
//
//   - A chunk runs for at most Config.Deadline, including the time spent matching
//     patterns.
//   - A chunk, what it prints, what it returns, and the arguments of one send have at
//     most 1 MiB each.
//   - A string built by .. or by a library function, such as string.format or
//     table.concat, has at most 16 MiB.
//   - The copy of a Go function's arguments, or of a sent chunk's lists with their
//     gaps, has at most 64 MiB.
//   - A pattern has at most 1,000 items and 32 captures.
//   - A value that is sent, shown or converted nests at most 64 deep.
//   - Calls nest at most 2,000 deep, and pcall at most 100 deep.
//   - A chunk's text has at most 10,000 different names, numbers and strings, 1,000
//     levels of nesting, and 25,550 items in one table constructor.
//   - unpack and string.byte return at most 1,048,576 results.
//
//rpcgen:name rpcgen.lua
package lua
