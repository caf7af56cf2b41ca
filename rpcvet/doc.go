// Package rpcvet is the analyzer behind `go tool rpcgen vet`, for linters to embed.
//
// It reports five mistakes: a blocking call that code on an event loop can reach,
// a wait of such code under a mutex or inside a sync.Once, a future that nobody
// awaits, a handler's context in a goroutine that the handler does not wait for, and a
// use of grpc-go that does nothing with rpcgen's own stubs.
//
// Test files are checked only if the analyzer's flag "tests" is set.
//
// The comment //rpcvet:ignore silences the line that it ends, or else the next
// one. In a function's doc comment, it silences the function.
//
// The comment also works on any call along a finding's path. Words after it are for the
// reader.
//
// `rpcgen vet` reads your packages and the libraries that they import on every run. As
// a -vettool, it also reads the standard library and the runtime's dependencies, so the
// first run is much slower. The go command caches that work.
//
// # Code on a loop
//
// The analyzer takes this code to run on a loop:
//
//   - the handlers, stream iterators and rpc.Intercept interceptors of a service that
//     is registered with rpc.OnLoop or rpc.On;
//   - the functions given to Go and Do on a node or a loop, actors, and the simulator's
//     clients;
//   - the callbacks of async stubs, Replies.Each, OnConnect, OnEnd, OnChange and the
//     other hooks that run as fibers;
//   - a scope's functions, loop.Then, loop.Pull and request streams, if a fiber starts
//     them.
//
// # Blocking calls
//
// These calls block a loop:
//
//   - time.Sleep. Use loop.Sleep.
//   - File, network, database and process I/O, including package disk. Use
//     loop.Blocking, or register the service with rpc.Parallel.
//   - A send, a receive or a range on a Go channel, and a select without a default. Use
//     loop.SendTo, RecvFrom, Chan or Select.
//   - Wait on a sync.WaitGroup, a sync.Cond or an errgroup.Group. Use loop.WaitGroup,
//     Cond or Scope.
//   - iter.Pull. Use loop.Pull.
//
// If the call is in another package, the finding is at the line that leads there, such
// as the Register call.
//
// The analyzer says nothing about parallel services, code inside loop.Blocking and go
// statements, logging, printing, or a mutex that is held briefly. It accepts a send to
// a buffered channel that was made for the job, such as one for a reply, but not to a
// queue that a struct or a global variable keeps. It accepts a receive after the same
// function has closed the channel, sent on it or compared its length. It accepts a
// range only after the function has closed the channel.
//
// # Waits under a mutex or a once
//
// While a fiber waits with a sync.Mutex locked, the next fiber that locks it blocks the
// loop, so the first never runs again. Unlock before the wait, or use a loop.Mutex.
//
// A once blocks its other callers until its function returns, so it stalls a loop in
// the same way. The analyzer knows sync.Once, sync.OnceFunc, OnceValue, OnceValues, and
// Do in singleflight packages. Guard the first load with a loop.Mutex, or keep a
// loop.Future that later callers await.
//
// # Goroutines that outlive a handler
//
// A unary handler's context does not wait for goroutines, so the work of one that still
// uses the context is cancelled. Give it context.WithoutCancel(ctx), or wait for it.
//
// The analyzer checks the handlers and interceptors of every registered service,
// including parallel ones. It follows their context through derived contexts, helpers,
// closures, structs, slices and HTTP requests. It reports a context that reaches a go
// statement, time.AfterFunc, the Go method of a sync.WaitGroup or an errgroup.Group, or
// a send on a channel. It accepts these cases:
//
//   - The handler goes on to wait for the goroutine through a channel, a group, a pipe
//     or loop.Park, or it stops the timer.
//   - The goroutine only watches ctx.Done or ctx.Err, reads the context's values, or
//     logs.
//   - The goroutine watches the context, and the function that starts it defers a
//     cancel to stop it.
//
// # Futures that nobody awaits
//
// The call is made, but its error is lost. Await the future, or use an async stub or a
// one-way method. A future that is returned, passed on or stored in a field counts as
// awaited. One that is only printed or assigned to _ does not.
//
// # Leftovers of gRPC
//
// The analyzer follows the context of each handler and incoming interceptor to these
// calls, which find nothing in it unless the call came through grpcbridge.Mount:
//
//   - metadata.FromIncomingContext and ValueFromIncomingContext, and go-grpc-middleware's
//     AuthFromMD and ExtractIncoming. Use rpc.RequestMetadata.
//   - grpc.SetHeader, SendHeader and SetTrailer. Use rpc.AddResponseMetadata and
//     rpc.SendResponseMetadata.
//   - peer.FromContext. Use rpc.Caller.
//   - grpc.Method and ServerTransportStreamFromContext. Use an interceptor's rpc.CallInfo.
//   - grpc.SetSendCompressor and ClientSupportedCompressors. Use rpc.Compress at the caller.
//
// It follows a context from metadata.AppendToOutgoingContext or NewOutgoingContext to
// rpcgen's stubs, or out of an outgoing interceptor. That metadata is not sent: use
// rpc.WithMetadata. It also reports an Unimplemented...Server that a registered
// implementation embeds. It accepts these cases:
//
//   - The code is reached only from a gRPC server or from package grpcgo.
//   - The outgoing metadata may also reach a gRPC client, or code that the analyzer cannot see.
//   - A helper also calls rpcgen's equivalent, or a handler does in a program that serves gRPC too.
//   - The program puts the value in the context itself, as with metadata.NewIncomingContext,
//     or has an interceptor that calls metadata.FromOutgoingContext.
//   - The type that embeds is also registered with a gRPC server or with grpcgo.
//
// For an interceptor or a second registration to count, it must be in the package that
// has the finding, or in one that this imports.
//
// # Limits
//
// The analyzer follows functions, interfaces and modes through arguments, results,
// fields, closures, slices and maps, across packages. A loop's stall log catches at run
// time the blocking calls that it misses.
//
//   - It does not follow a value that comes through a channel or from reflection, as in
//     some dependency injectors.
//   - In a dependency that does not use rpcgen, it follows only direct calls. It knows
//     the clients of gRPC, go-redis, pgx, MongoDB, etcd, the AWS SDK, GORM and bbolt by
//     name.
//   - A wait on any path counts as waiting for a goroutine. So does a wait on a channel
//     that the analyzer cannot tell from the goroutine's.
//   - It does not follow a context that is stored for later calls, or into the
//     goroutines of a dependency.
//   - It does not follow a mutex that was taken with TryLock.
//   - It does not know which branch is taken. A mode that may be rpc.OnLoop counts as
//     OnLoop, unless the same Register call may also get several implementations.
//   - In a very large program it stops telling apart the calls of one function, and may
//     miss what depends on their arguments.
//   - It follows at most 32 functions or implementations behind one value.
package rpcvet
