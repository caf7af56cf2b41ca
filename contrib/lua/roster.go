package lua

import (
	"fmt"
	"slices"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A roster gives chunks their names for the members.
type roster struct {
	node  *rpc.Node
	group *rpc.Group
}

// nameOf returns an address without its incarnation.
func nameOf(addr string) string {
	name, _, _ := strings.Cut(addr, "#")
	return name
}

func (r roster) self(l *glua.LState) int { return push(l, glua.LString(r.ownName())) }

// ownName prefers the group's spelling of the node's address.
func (r roster) ownName() string {
	for _, peer := range r.group.Peers() {
		name := nameOf(peer.Addr())
		pinned := rpc.Member{Addr: name, Incarnation: r.node.Self().Incarnation}
		if peer.Addr() == pinned.String() || peer.Member().Incarnation == pinned.Incarnation {
			return name
		}
	}
	return r.node.Addr()
}

func (r roster) members(l *glua.LState) int {
	var names []string
	for _, peer := range r.group.Peers() {
		names = append(names, nameOf(peer.Addr()))
	}
	slices.Sort(names)
	list := l.NewTable()
	for _, name := range names {
		list.Append(glua.LString(name))
	}
	return push(l, list)
}

// find returns the peer for each name, or nil. The node itself need not be in the group.
func (r roster) find(names []string) []*rpc.Peer {
	byName := make(map[string]*rpc.Peer, len(names))
	for _, name := range names {
		byName[name] = nil
	}
	for _, peer := range r.group.Peers() {
		if _, wanted := byName[nameOf(peer.Addr())]; wanted {
			byName[nameOf(peer.Addr())] = peer
		}
	}
	peers := make([]*rpc.Peer, len(names))
	for i, name := range names {
		if peers[i] = byName[name]; peers[i] == nil && name == r.node.Addr() {
			peers[i] = r.node.Peer(name)
		}
	}
	return peers
}

// recipients reads a member, or a table of many.
func recipients(to glua.LValue) (names []string, many bool, _ error) {
	given := []glua.LValue{to}
	table, many := to.(*glua.LTable)
	if many {
		given, _ = sortedKeys(table)
		for i, key := range given {
			given[i] = table.RawGet(key)
		}
	}
	for _, v := range given {
		name, ok := v.(glua.LString)
		if !ok {
			return nil, many, fmt.Errorf("%.100s is not a member", describe(v))
		}
		names = append(names, string(name))
	}
	return names, many, nil
}
