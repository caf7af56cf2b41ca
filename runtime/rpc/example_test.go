package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// listening returns a node that serves service. The names that start with
// testsvc are generated from an interface called Probe.
func listening(key *rpc.Key, service testsvc.Probe) *rpc.Node {
	node, err := rpc.NewNode(key)
	if err != nil {
		log.Fatal(err)
	}
	testsvc.RegisterProbe(node, service, rpc.OnLoop)
	if err := node.Listen("127.0.0.1:0"); err != nil {
		log.Fatal(err)
	}
	return node
}

func Example() {
	ctx, key := context.Background(), rpc.NewKey()
	server := listening(key, testsvc.Funcs{})
	defer server.Close()

	client, err := rpc.NewNode(key)
	if err != nil {
		log.Fatal(err)
	}
	defer client.Close()
	peer := client.Peer(server.Addr())

	future := testsvc.NewProbeFuture(peer).Echo(ctx, []byte("later"))
	now, err := testsvc.NewProbeClient(peer).Echo(ctx, []byte("now"))
	fmt.Println(string(now), err)
	later, err := future.Await(ctx)
	fmt.Println(string(later), err)
	// Output:
	// now <nil>
	// later <nil>
}

func ExampleReplies_Quorum() {
	ctx, key := context.Background(), rpc.NewKey()
	a, b := listening(key, testsvc.Funcs{}), listening(key, testsvc.Funcs{})
	defer a.Close()
	defer b.Close()
	down := listening(key, testsvc.Funcs{})
	group := a.Group(a.Addr(), b.Addr(), down.Addr())
	down.Close()

	votes, err := testsvc.NewProbeBroadcast(group).Echo(ctx, []byte("yes")).Quorum(ctx, 2)
	fmt.Println(len(votes), err)
	// Output: 2 <nil>
}

func ExampleErrorf() {
	node := listening(rpc.NewKey(), testsvc.Funcs{Call: func(context.Context, []byte) ([]byte, error) {
		return nil, rpc.Errorf(rpc.NotFound, "the key is %w", testsvc.ErrMissing)
	}})
	defer node.Close()

	_, err := testsvc.NewProbeClient(node.Peer(node.Addr())).Echo(context.Background(), nil)
	fmt.Println(err)
	fmt.Println(rpc.CodeOf(err), errors.Is(err, testsvc.ErrMissing), rpc.NotExecuted(err))
	// Output:
	// NotFound: the key is missing
	// NotFound true false
}

func ExampleSender() {
	ctx := context.Background()
	node := listening(rpc.NewKey(), testsvc.Funcs{})
	defer node.Close()

	sender := rpc.NewSender[[]byte](ctx)
	go func() {
		defer sender.Close()
		for _, word := range []string{"one ", "by ", "one"} {
			if sender.Send([]byte(word)) != nil {
				return
			}
		}
	}()
	joined, err := testsvc.NewProbeClient(node.Peer(node.Addr())).Upload(ctx, sender.Seq())
	fmt.Println(string(joined), err)
	// Output: one by one <nil>
}
