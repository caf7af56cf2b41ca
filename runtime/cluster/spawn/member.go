package spawn

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/proc"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A process and its daemon, which may be of different releases, talk in JSON over
// two private pipes. The daemon sends a ticket, the process answers with an
// arrival, and the daemon then sends a roster after each change.
type (
	ticket struct {
		Application string `json:"application"`
		Name        string `json:"name"`
		Index       int    `json:"index"`
		Count       int    `json:"count"`
		Key         []byte `json:"key"`
		Host        string `json:"host"`
		Port        uint16 `json:"port,omitempty"`
		Members     int    `json:"members,omitempty"`
	}
	arrival struct {
		Port uint16 `json:"port"`
	}
	rosterUpdate struct {
		Addrs []string `json:"addrs"`
	}
)

// meetingTime bounds the wait of an added process for the others, of which some may end or never join.
const meetingTime = 2 * time.Second

// ErrNotSpawned is the error of [Self] in a process that was started in another way.
var ErrNotSpawned = errors.New("this process was not spawned: start it with `rpcd run`")

// A Member is a spawned process, as it sees itself.
type Member struct {
	// Node has the key that the owner chose. It listens once Join is called.
	Node *rpc.Node
	// Name is what the owner calls this process, such as "worker.0".
	Name string
	// Index numbers the application's processes from zero. Count is how many this
	// one's job has, and not the application: in a later job, Index may be Count or
	// more. A restart changes neither.
	Index, Count int

	application, host string
	port              uint16 // from before a restart
	members           int    // that it can expect to meet, itself included
	in, out           *os.File
	updates           *json.Decoder
}

// Self takes what this process was handed at its start, and makes its node. It
// works once.
func Self(options ...rpc.NodeOption) (*Member, error) {
	if !proc.HasPipes() {
		return nil, ErrNotSpawned
	}
	in, out, err := proc.Inherited()
	if err != nil {
		return nil, err
	}
	var t ticket
	updates := json.NewDecoder(in)
	if err := updates.Decode(&t); err != nil {
		return nil, fmt.Errorf("read this process's credentials: %w", err)
	}
	key, err := rpc.ParseKey(t.Key)
	if err != nil {
		return nil, err
	}
	app, err := identify(t.Application, t.Key)
	if err != nil {
		return nil, err
	}
	node, err := rpc.NewNode(key, options...)
	if err != nil {
		return nil, err
	}
	protocol.RegisterMember(node, memberName(t.Name), rpc.Parallel)
	protocol.RegisterRegistry(node, &ownRegistry{app, registry{keeper: &protocol.Process{Index: t.Index, Name: t.Name}}}, rpc.Parallel)
	return &Member{node, t.Name, t.Index, t.Count, t.Application, t.Host, t.Port, t.Members, in, out, updates}, nil
}

type memberName string

func (n memberName) Name(context.Context) (string, error) { return string(n), nil }

// NameOf asks a spawned process for its [Member.Name]. The error has the code
// rpc.Unimplemented if it was started in another way, or built with an earlier release.
func NameOf(ctx context.Context, process *rpc.Peer) (string, error) {
	return protocol.NewMemberClient(process).Name(ctx)
}

// Join listens on a free port, unless the node listens already, and joins the
// application as [cluster.Join] does. It works once. Register services first. To
// wait for the whole job, pass Count to [cluster.App.Await].
//
// Members of other jobs count towards that too. So where there are some, Join first
// waits up to two seconds until it sees them and the rest of its own job. It cannot
// under a daemon of an earlier release.
func (m *Member) Join(ctx context.Context, options ...cluster.Option) (*cluster.App, error) {
	if !(*engine.Node)(m.Node).Listens() {
		if err := m.listen(); err != nil {
			return nil, err
		}
	}
	addr, err := netip.ParseAddrPort(m.Node.Addr())
	if err == nil {
		err = errors.Join(json.NewEncoder(m.out).Encode(arrival{addr.Port()}), m.out.Close())
	}
	if err != nil {
		return nil, fmt.Errorf("tell the owner where this process listens: %w", err)
	}
	app, err := cluster.Join(ctx, m.Node, m.application, pipedRoster{m}, options...)
	if err == nil && m.members > m.Count {
		soon, cancel := context.WithTimeout(ctx, meetingTime)
		defer cancel()
		_ = app.Await(soon, m.members)
	}
	return app, err
}

// listen prefers the port from before a restart, which keeps the process's share
// of the keys, and the addresses that clients have.
func (m *Member) listen() error {
	if m.port != 0 && m.Node.Listen(net.JoinHostPort(m.host, strconv.Itoa(int(m.port)))) == nil {
		return nil
	}
	return m.Node.Listen(net.JoinHostPort(m.host, "0"))
}

type pipedRoster struct{ *Member }

func (r pipedRoster) Watch(ctx context.Context, update func([]string, error)) error {
	// Nothing can interrupt a read of an inherited pipe, so the loop does not wait for one.
	go func() {
		defer r.in.Close()
		for {
			var next rosterUpdate
			if r.updates.Decode(&next) != nil || ctx.Err() != nil {
				return
			}
			update(next.Addrs, nil)
		}
	}()
	_, _ = loop.Park(ctx, func(func(struct{}, error)) {}) // until ctx ends
	return nil
}
