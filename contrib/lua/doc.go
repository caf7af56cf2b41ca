// Package lua runs chunks of Lua 5.1 on a node's loop, to inspect and patch a
// running group, or to write one as programs that send each other code.
//
// A chunk can call the methods that the members of a group serve, send them further
// chunks, and call the Go functions that its host exposes. It runs atomically between
// its waits for calls, and its globals stay for later chunks. `rpcd console` is a prompt for it.
//
// Chunks are trusted operator code. They have no library for files, processes
// or sockets, and they have a deadline, but this is not a sandbox: a chunk has its node's
// rights, and can use up the process's memory. Nothing runs until [Register] names the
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
// must be UTF-8. A caller that gives up stops a chunk only where it waits for a call.
//
// send is a one-way call that the receiver must allow. It copies its arguments, which
// may be anything but functions and tables that hold themselves. A member that has
// joined but not yet registered refuses chunks. The receiver logs a posted chunk's
// error, and the sender logs a chunk that was not delivered. If the last argument
// is a function, send calls Run instead, and the function is a callback as for rpc.async.
// Its result is a [Result], which has the chunk's values as text.
//
// # Calls
//
// The global table rpc has these. A function or a global of that name replaces it.
//
//	rpc.call(member, method, request, items)       returns the result, or raises the error
//	rpc.broadcast(list, method, request, items)    returns {From, Value, Err} for each member, in order
//	rpc.async(to, method, request, items, done)    calls done(result, err) later
//	rpc.future(to, method, request, items)         returns f, with f:await() and f:ready()
//	rpc.stream(member, method, request, items)     returns an iterator over a stream's items
//	rpc.open(member, method, request)              returns s, with s:send(item), s:receive() and s:close()
//	rpc.timeout(seconds)                           for this chunk's later calls, and its callbacks'
//	rpc.stop()                                     ends the node's other chunks and calls
//	rpc.null                                       nil as an item, or as a value in a map
//
// The request, the items and done may be left out. If to is a list, the result is that of a
// broadcast. A method is named as for `rpcgen call`, so the member must not have
// rpc.NoReflection. Its schema is fetched again when the member restarts, and when a
// request does not fit it. A node's chunks' calls and sends to one member start in order,
// as far as stubs' do. They copy their arguments at once, and start when the chunk gives way.
//
// Items is the list to send to a method that takes a stream. A stream of results is a list,
// except from rpc.stream, whose call ends with the chunk at the latest. The timeout is for a
// whole call, with its stream: 10 seconds by default, and none if it is math.huge. A one-way
// method's result is nil once the call is queued, and the node reports one that is not delivered.
//
// rpc.open starts a method that takes a stream, and its call outlives the chunk. s:send waits
// while the member is behind, and returns false if it takes no more. s:close ends what is sent.
// s:receive waits for the next item, or for the method's one result, and returns nil after the
// last. Once the call has failed, send and receive raise its error. A call that is not closed and
// read to its end stays pending until its timeout or rpc.stop.
//
// An error is a table with Code, such as "NotFound", Message, NotExecuted and Marks. Marks has the
// errors marked //rpcgen:error that it wraps, under names such as "kv.ErrNotFound": true for a
// variable, and the value of the first of a type, whose name has no star. Each error that has
// marks takes one more round trip, for their types. An error works with
// tostring and "..", and if the chunk does not catch it then Run fails with its code. An
// unknown service or method is Unimplemented, a request that does not fit is InvalidArgument,
// and a name that is no member's is Unavailable. These errors also go to Config.Log:
//
//   - those in a broadcast's replies;
//   - that of a call whose callback has no second parameter, or that has no callback;
//   - that of a future or a stream which the chunk has not awaited or read by its end;
//   - that of a result which does not fit a table.
//
// A callback runs once, after its chunk has given way, with a deadline of its own. Its output and
// its error go to Config.Log. Async calls and futures outlive their chunk, and its caller.
//
// When Run's caller gives up or the node closes, a chunk that waits is stopped, which pcall
// cannot catch. So is every other chunk after rpc.stop, which also cancels all pending calls.
// Their callbacks still run, but are stopped if they call or wait. Shutdown waits for chunks
// and their calls as it does for any handler, so one that keeps calling holds it to its deadline.
//
// # Messages
//
// A request is a table of the method's parameters by name, and those left out are zero. The
// result of a Go method is nil if it has none, the value if it has one, and otherwise a table by
// name. The request and the result of a .proto method are its messages. Values are as for
// Go functions, below, with these additions:
//
//   - A schema does not keep a field's capitals, so tables have a guess at its Go name. Names
//     match in any case and with or without underscores, when a chunk reads a field too.
//     A field that an rpc tag renames has only the tag's name.
//   - An integer of 2^53 or more in size is a string of digits. As a number it is an error.
//   - A time.Duration is nanoseconds, or a string such as "1.5s".
//   - A nil slice or map is an empty table, which is nil again if it is passed on. Nil bytes,
//     and the zero value of a type with marshalers, are nil.
//   - A union is a table with one field, named after the member's type.
//   - A protobuf enum is its value's name, or a number. Well-known types are as in protobuf's JSON.
//   - A json.RawMessage, or a type that has only JSON methods, is a string of JSON.
//   - What remains is as in the JSON of `rpcgen call`: a map with struct keys is a list of
//     {key = k, value = v}, and an int in an any is {["@int"] = 5}.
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
//     patterns, and not that spent waiting for calls.
//   - At most 1,000 chunks and callbacks wait at once, and each pcall around a wait counts as one more.
//   - At most 10,000 calls are pending, with their callbacks, and their arguments have at most 256 MiB.
//     A broadcast counts once for each member.
//   - A chunk, what it prints, what it returns, and the arguments of one send have at
//     most 1 MiB each.
//   - A string built by .. or by a library function, such as string.format or
//     table.concat, has at most 16 MiB.
//   - The copy of a Go function's or a call's arguments has at most 64 MiB, and so do a stream
//     that is read as a list, and the gaps in the lists of a sent chunk or a result.
//   - A call's result, or an item from rpc.stream, has at most 2,097,152 fields and items in all.
//   - A pattern has at most 1,000 items and 32 captures.
//   - A value that is sent, shown or converted nests at most 64 deep.
//   - Calls nest at most 2,000 deep, and pcall at most 100 deep.
//   - A chunk's text has at most 10,000 different names, numbers and strings, 1,000
//     levels of nesting, and 25,550 items in one table constructor.
//   - unpack and string.byte return at most 1,048,576 results.
//
//rpcgen:name rpcgen.lua
package lua
