package lua

import (
	"context"
	"errors"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// callBytes is roughly what a queued call takes beside its arguments.
const callBytes = 1 << 10

// A messenger gives chunks their names for the members, and a way to send to them.
type messenger struct {
	node  *rpc.Node
	group *rpc.Group
}

// nameOf returns an address without its incarnation.
func nameOf(addr string) string {
	name, _, _ := strings.Cut(addr, "#")
	return name
}

// self prefers the group's spelling of the node's address.
func (p messenger) self(l *glua.LState) int {
	for _, peer := range p.group.Peers() {
		name := nameOf(peer.Addr())
		pinned := rpc.Member{Addr: name, Incarnation: p.node.Self().Incarnation}
		if peer.Addr() == pinned.String() || peer.Member().Incarnation == pinned.Incarnation {
			return push(l, glua.LString(name))
		}
	}
	return push(l, glua.LString(p.node.Addr()))
}

func (p messenger) members(l *glua.LState) int {
	var names []string
	for _, peer := range p.group.Peers() {
		names = append(names, nameOf(peer.Addr()))
	}
	slices.Sort(names)
	list := l.NewTable()
	for _, name := range names {
		list.Append(glua.LString(name))
	}
	return push(l, list)
}

// send is send(to, chunk, ...). It queues nothing unless all its arguments are good.
func (p messenger) send(l *glua.LState) int {
	l.CheckTypes(1, glua.LTString, glua.LTTable)
	names := []glua.LValue{l.Get(1)}
	if list, ok := l.Get(1).(*glua.LTable); ok {
		names = nil
		list.ForEach(func(_, name glua.LValue) { names = append(names, name) })
	}
	byName := map[glua.LValue]*rpc.Peer{}
	for _, peer := range p.group.Peers() {
		byName[glua.LString(nameOf(peer.Addr()))] = peer
	}
	for _, name := range names {
		if byName[name] == nil {
			l.RaiseError("%s is not a member", describe(name))
		}
	}
	chunk := l.CheckString(2)
	_, err := compile(chunk, "the chunk to send")
	raise(l, err)
	chunk = "(function(...) " + luatext.Plain(chunk) + "\nend)(" + openParcelName + "(...))"
	raise(l, checkSize(chunk))
	var parcel []byte
	for _, arg := range stack(l, 3) {
		parcel, err = pack(parcel, arg, 0)
		raise(l, err)
	}
	if repeats := len(names) - len(byName); repeats*(len(chunk)+len(parcel)+callBytes) > maxCopied {
		l.RaiseError("the list names members so often that the copies would take more than %d MiB", maxCopied>>20)
	}

	// What is sent must outlast the sender's deadline.
	ctx, arg := context.WithoutCancel(l.Context()), string(parcel)
	for _, name := range names {
		err = errors.Join(err, NewInterpreterAsync(byName[name]).Post(ctx, chunk, arg))
	}
	raise(l, err)
	return 0
}
