package main

import (
	"bytes"
	"context"
	"log"
	"strconv"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/actor"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

//go:generate go tool rpcgen .

// A Note is an event, or an actor's message.
//
//rpcgen:message
type Note int

func init() { actor.Register("bench.Note", NoteCodec()) }

// A job builds n units, uses them and takes them down, in a process of its own.
type job struct {
	name string
	size int // the usual one
	run  func(ctx context.Context, m gauge, n int)
}

// A gauge is told when a job's preparations are over, and when all its units exist.
type gauge interface {
	start()
	peak()
}

var jobs = []job{
	{"calls in flight", 1000, callsInFlight},
	{"peers", 20, peers},
	{"group members", 30, groupMembers},
	{"application members", 30, applicationMembers},
	{"subscribers", 200, subscribers},
	{"actors", 1000, actors},
	{"message length", 2 << 20, messageLength},
}

var key = rpc.NewKey()

type handler func(context.Context, []byte) ([]byte, error)

func (h handler) Echo(ctx context.Context, payload []byte) ([]byte, error) { return h(ctx, payload) }

func mirror(_ context.Context, payload []byte) ([]byte, error) { return payload, nil }

func newNode() *rpc.Node { return rig.Must(rpc.NewNode(key)) }

func newServer(h handler) *rpc.Node {
	node := newNode()
	echo.RegisterEcho(node, h, rpc.OnLoop)
	rig.Check(node.Listen(rig.AnyLocalPort))
	return node
}

func newServers(n int) (nodes []*rpc.Node, addrs []string) {
	for i := range n {
		nodes = append(nodes, newServer(mirror))
		addrs = append(addrs, nodes[i].Addr())
	}
	return nodes, addrs
}

func connect(ctx context.Context, server *rpc.Node) *rpc.Peer {
	peer := newNode().Peer(server.Addr())
	rig.Check(peer.Connect(ctx))
	return peer
}

func expect(holds bool, what string) {
	if !holds {
		log.Fatal("expected ", what)
	}
}

// parked makes n calls, each with a deadline, whose handlers wait until all have begun.
func parked(ctx context.Context, m gauge, n int, request []byte) {
	var begun sync.WaitGroup
	begun.Add(n)
	gate, open := loop.NewFuture[struct{}]()
	stub := echo.NewEchoFuture(connect(ctx, newServer(func(ctx context.Context, payload []byte) ([]byte, error) {
		begun.Done()
		_, err := gate.Await(ctx)
		return payload, err
	})))
	m.start()
	replies := make([]*rpc.Future[[]byte], n)
	for i := range replies {
		ctx, cancel := context.WithTimeout(ctx, time.Minute)
		defer cancel()
		replies[i] = stub.Echo(ctx, request)
	}
	begun.Wait()
	m.peak()
	open(struct{}{}, nil)
	for _, reply := range replies {
		expect(bytes.Equal(rig.Must(reply.Await(ctx)), request), "the request as the reply")
	}
}

func callsInFlight(ctx context.Context, m gauge, n int) { parked(ctx, m, n, make([]byte, 64)) }
func messageLength(ctx context.Context, m gauge, n int) {
	parked(ctx, m, 1, bytes.Repeat([]byte{1}, n))
}

func peers(ctx context.Context, m gauge, n int) {
	server := newServer(mirror)
	m.start()
	nodes := make([]*rpc.Node, n)
	for i := range nodes {
		nodes[i] = newNode()
		rig.Must(echo.NewEchoClient(nodes[i].Peer(server.Addr())).Echo(ctx, nil))
	}
	m.peak()
	for _, node := range nodes {
		rig.Check(node.Close())
	}
}

// groupMembers leaves out the handshakes' time, which would hide the group's.
func groupMembers(ctx context.Context, m gauge, n int) {
	_, addrs := newServers(n)
	group := newNode().Group(addrs...)
	all, one := echo.NewEchoBroadcast(group), echo.NewEchoClient(group)
	rig.Must(all.Echo(ctx, nil).All(ctx))
	m.start()
	var broadcasts []*rpc.Replies[[]byte]
	for range 100 {
		broadcasts = append(broadcasts, all.Echo(ctx, nil))
	}
	for _, replies := range broadcasts {
		rig.Must(replies.Quorum(ctx, n/2+1))
		expect(len(rig.Must(replies.All(ctx))) == n, "a reply from each member")
	}
	m.peak()
	for _, member := range group.Peers() {
		rig.Must(one.Echo(ctx, nil))
		group.Remove(member)
	}
	expect(len(rig.Must(broadcasts[0].All(ctx))) == n, "a broadcast to outlast its members")
}

// applicationMembers is one member's share of the work: the others list only themselves.
func applicationMembers(ctx context.Context, m gauge, n int) {
	nodes, addrs := newServers(n)
	for _, node := range nodes[1:] {
		rig.Must(cluster.Join(ctx, node, "scale", cluster.Fixed(node.Addr())))
	}
	m.start()
	app := rig.Must(cluster.Join(ctx, nodes[0], "scale", cluster.Fixed(addrs...)))
	rig.Check(app.Await(ctx, n))
	m.peak()
	rig.Check(app.Leave(ctx))
}

// subscribers has ten subscriptions to a client, and the clients on one node.
func subscribers(ctx context.Context, m gauge, n int) {
	server, node := newServer(mirror), newNode()
	rig.Must(pubsub.Serve(server, pubsub.Semantics{}))
	notes := pubsub.NewTopic("notes", NoteCodec())
	publisher := rig.Must(pubsub.Connect(ctx, node, server.Addr(), ""))
	m.start()
	var client *pubsub.Client
	subscriptions := make([]*pubsub.Subscription[Note], n)
	for i := range subscriptions {
		if i%10 == 0 {
			client = rig.Must(pubsub.Connect(ctx, node, server.Addr(), ""))
		}
		subscriptions[i] = rig.Must(notes.Subscribe(ctx, client, pubsub.Named(strconv.Itoa(i))))
	}
	for note := range Note(10) {
		rig.Check(notes.Publish(ctx, publisher, note))
		for _, s := range subscriptions {
			event := rig.Must(s.Choose(ctx))
			expect(event.Value == note, "the events in order")
			event.Ack()
		}
	}
	m.peak()
	for _, s := range subscriptions {
		rig.Check(s.Unsubscribe(ctx))
	}
}

// actors each get a message from another node, and then one that ends them.
func actors(ctx context.Context, m gauge, n int) {
	home, away := actor.NewSystem(newServer(mirror)), actor.NewSystem(newServer(mirror))
	var reached, ended sync.WaitGroup
	reached.Add(n)
	ended.Add(n)
	m.start()
	refs := make([]actor.Ref[Note], n)
	for i := range refs {
		refs[i] = rig.Must(actor.Spawn(home, func(ctx context.Context, self *actor.Self[Note]) error {
			for _, step := range []*sync.WaitGroup{&reached, &ended} {
				expect(rig.Must(self.Receive(ctx)) == Note(i), "the actor's own message")
				step.Done()
			}
			return nil
		}))
	}
	tellAll := func() {
		for i, ref := range refs {
			rig.Check(ref.Send(ctx, away, Note(i)))
		}
	}
	tellAll()
	reached.Wait()
	m.peak()
	tellAll()
	ended.Wait()
}
