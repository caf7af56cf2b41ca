package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// nameTimeout is how long a member that does not answer may hold up the list.
	nameTimeout    = 3 * time.Second
	followInterval = time.Second
)

// A member is a node that the console can talk to.
type member struct {
	addr     string
	name     string // as rpcd has it, or empty
	number   string // its index or, if no member has one, its place in the list
	namesake bool   // another member has its name
}

func unpinned(addr string) string {
	addr, _, _ = strings.Cut(addr, "#")
	return addr
}

// label returns what a person calls the member.
func (m member) label() string {
	if m.name == "" || m.namesake {
		return m.describe()
	}
	return m.name
}

func (m member) describe() string {
	if m.name == "" {
		return unpinned(m.addr)
	}
	return m.name + " at " + unpinned(m.addr)
}

// answersTo reports whether which is the member's number, name or address.
func (m member) answersTo(which string) bool {
	return which != "" && slices.Contains([]string{m.number, m.name, m.describe(), m.addr, unpinned(m.addr)}, which)
}

// indexIn returns the number at the end of a process's name.
func indexIn(name string) string { return name[strings.LastIndexByte(name, '.')+1:] }

// arrange sorts members, and numbers them as rpcd does.
func arrange(members []member) []member {
	uses := map[string]int{}
	for i, m := range members {
		members[i].number = indexIn(m.name)
		uses[m.name]++
	}
	// By length first, so that 10 follows 9.
	natural := func(a, b string) int { return cmp.Or(cmp.Compare(len(a), len(b)), cmp.Compare(a, b)) }
	slices.SortFunc(members, func(a, b member) int { return cmp.Or(natural(a.number, b.number), natural(a.describe(), b.describe())) })
	for i, m := range members {
		members[i].namesake = m.name != "" && uses[m.name] > 1
		if uses[""] == len(members) {
			members[i].number = strconv.Itoa(i + 1)
		}
	}
	return members
}

// find returns the one member that has this number, name or address.
func find(members []member, which string) (member, error) {
	var found []member
	var candidates []string
	for _, m := range members {
		if m.answersTo(which) {
			found, candidates = append(found, m), append(candidates, m.describe())
		}
	}
	switch len(found) {
	case 0:
		return member{}, fmt.Errorf("%q is not a member: \":members\" lists them", which)
	case 1:
		return found[0], nil
	}
	return member{}, fmt.Errorf("%q is ambiguous: it may be %s", which, strings.Join(candidates, " or "))
}

// A directory finds out who the members are, and what they are called.
type directory struct {
	node *rpc.Node
	// These are set before the first use. With an application, the seeds do not count.
	seeds []string
	app   *spawn.Application

	names map[string]string // by the address of one run of a node; only list uses it

	mu    sync.Mutex
	known []string // the last members' addresses
}

// addrs asks who the members are. If the nodes are in no group, the seeds are the members.
func (d *directory) addrs(ctx context.Context) ([]string, error) {
	seeds := d.seeds
	if d.app != nil {
		if seeds = slices.Collect(maps.Keys(d.app.Names())); len(seeds) == 0 {
			return nil, errors.New("the application has no members")
		}
	}
	asked := slices.Clone(seeds)
	d.mu.Lock()
	for _, addr := range d.known {
		asked = append(asked, unpinned(addr)) // it may have restarted there
	}
	d.mu.Unlock()

	reply, err := d.ask(ctx, asked)
	if err != nil {
		return nil, err
	}
	d.mu.Lock()
	d.known = reply.Value
	d.mu.Unlock()
	if len(reply.Value) > 0 {
		seeds = reply.Value
	}
	return slices.Compact(slices.Sorted(slices.Values(seeds))), nil
}

// ask returns the members as the first node to answer sees them.
func (d *directory) ask(ctx context.Context, addrs []string) (rpc.Reply[[]string], error) {
	ctx, cancel := context.WithTimeout(ctx, memberTimeout)
	defer cancel()
	group := lua.NewInterpreterBroadcast(d.node.Group(addrs...))
	replies := group.Members(ctx)
	reply, err := replies.First(ctx)
	if err != nil {
		// Only a call shows that a connection led to a process that has since restarted.
		all, _ := replies.All(ctx)
		if slices.ContainsFunc(all, func(r rpc.Reply[[]string]) bool { return !rpc.NotExecuted(r.Err) }) {
			reply, err = group.Members(ctx).First(ctx)
		}
	}
	if err != nil {
		err = fmt.Errorf("no member serves Lua to this key: %w", err)
	}
	return reply, err
}

// follow keeps in touch with a group whose members are all replaced while nobody types.
func (d *directory) follow(ctx context.Context) {
	for loop.Sleep(ctx, followInterval) == nil {
		_, _ = d.addrs(ctx)
	}
}

// list returns the members of the moment, in order.
func (d *directory) list(ctx context.Context) ([]member, error) {
	addrs, err := d.addrs(ctx)
	if err != nil {
		return nil, err
	}
	var owned map[string]string // an owner also knows programs that are too old to be asked
	if d.app != nil {
		owned = d.app.Names()
	}
	ctx, cancel := context.WithTimeout(ctx, nameTimeout)
	defer cancel()
	members, failures := make([]member, len(addrs)), make([]error, len(addrs))
	var asking sync.WaitGroup
	for i, addr := range addrs {
		name, known := d.names[addr]
		if members[i] = (member{addr: addr, name: cmp.Or(owned[unpinned(addr)], name)}); !known && members[i].name == "" {
			asking.Go(func() { members[i].name, failures[i] = spawn.NameOf(ctx, d.node.Peer(addr)) })
		}
	}
	asking.Wait()

	d.names = map[string]string{}
	for i, m := range members {
		if m.addr != unpinned(m.addr) && (failures[i] == nil || rpc.CodeOf(failures[i]) == rpc.Unimplemented) {
			d.names[m.addr] = m.name
		}
	}
	return arrange(members), nil
}
