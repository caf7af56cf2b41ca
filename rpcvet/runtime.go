package rpcvet

import (
	"go/types"
	"strings"
)

// What the analyzer knows of rpcgen's own API.

const (
	modulePath  = "github.com/rpcgen/rpcgen/"
	runtimePath = modulePath + "runtime/"
	loopPath    = runtimePath + "loop"
	rpcPath     = runtimePath + "rpc"
	stubPath    = runtimePath + "stub"

	modeType     = rpcPath + ".Mode"
	callInfoType = rpcPath + ".CallInfo"
	serveInTest  = runtimePath + "rpctest.Serve"
)

// isRuntime reports whether a package, or a name in one, is known by its API and not by its code.
func isRuntime(name string) bool {
	rest, ours := strings.CutPrefix(name, modulePath)
	folder, _, _ := strings.Cut(rest, "/")
	return ours && (folder == "runtime" || folder == "contrib" || folder == "internal")
}

// A place is where a function runs the functions that it is given.
type place uint8

const (
	elsewhere place = iota // later, and on no loop that we know of
	inline                 // as part of the caller
	beside                 // as another fiber if the caller is one, and else as a goroutine
	onLoop
)

var runtimePlaces = byName(runtimePath, map[place]string{
	onLoop: `loop.Loop.{Go,Do} rpc.Node.{Go,Do,OnConnect} rpc.{OnUndelivered} rpc.Peer.{OnEnd} rpc.Replies.{Each} stub.Unary.{Async}
		actor.{Spawn,Define,OnDeadLetter} actor.Self.{OnDown} cluster.{OnError} cluster.App.{OnChange} cluster.Mutex.{Request}
		sim.Node.{Go} sim.World.{Client}`,
	beside: `loop.{Then,Pull,Pull2} loop.Scope.{Go} stub.ClientStream.{Call} stub.BidiStream.{Call}`,
	inline: `loop.{Park,Derive,OnReady,OnRecvFrom,OnSendTo,Timeout,Default} loop.Chan.{OnRecv,OnSend} loop.Timer.{OnFire} rpc.Replies.{QuorumFunc}
		actor.{Ask,ReceiveAs,Select} actor.Self.{ReceiveFunc,OnReceive}`,
})

// supervisedStart is a field whose functions run as fibers.
const supervisedStart = runtimePath + "actor.Child.Start"

var (
	// waitsAnyway lists what suspends a fiber though it takes no context.
	waitsAnyway = names(runtimePath, `loop.{Blocking,Yield} loop.Scope.{Wait,Close} rpc.Sender.{Send}`)
	// neverWaits lists what takes a context and does not suspend a fiber.
	neverWaits = names(runtimePath, `loop.{NewScope} rpc.{AddResponseMetadata,ResponseMetadata,RequestMetadata,UntilDraining,WithMetadata,Caller,NewSender}
		rpc.Node.{UntilDraining} stub.Unary.{Async,Future,Broadcast} stub.OneWay.{Send,Broadcast} cluster.Mutex.{Request}`)
	// returnsWaiter lists what returns a function that suspends a fiber.
	returnsWaiter = names(runtimePath, `loop.{Pull,Pull2} loop.Chan.{All} loop.Observable.{Watch} rpc.Replies.{Seq} rpc.Sender.{Seq}
		stub.ServerStream.{Call} stub.BidiStream.{Call} actor.{Select}`)
)

// suspends reports whether a function of the runtime may suspend the calling fiber.
func suspends(f *types.Func) bool {
	if f.Pkg() == nil || !f.Exported() || !strings.HasPrefix(f.Pkg().Path(), runtimePath) {
		return false
	}
	name := objectName(f.Origin())
	return waitsAnyway[name] || takesContext(f.Signature()) && !neverWaits[name] && !returnsWaiter[name]
}

// names expands a list like "os.{Open,Create} os.File.{Read}".
func names(prefix, list string) map[string]bool {
	set := map[string]bool{}
	for group := range strings.FieldsSeq(list) {
		owner, members, _ := strings.Cut(strings.TrimSuffix(group, "}"), "{")
		for member := range strings.SplitSeq(members, ",") {
			set[prefix+owner+member] = true
		}
	}
	return set
}

// byName turns lists of names inside out.
func byName[T comparable](prefix string, lists map[T]string) map[string]T {
	index := map[string]T{}
	for key, list := range lists {
		for name := range names(prefix, list) {
			index[name] = key
		}
	}
	return index
}
