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
// so that a list has at most 1,048,576 items.
//
//rpcgen:name rpcgen.lua
package lua
