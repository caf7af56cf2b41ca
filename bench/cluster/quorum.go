package main

import (
	"bytes"
	"context"
	"errors"
	"slices"
	"sync/atomic"

	"golang.org/x/sync/errgroup"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var errWrongReply = errors.New("a reply differs from its request")

func majority(j rig.Job) int { return len(j.Addrs)/2 + 1 }

func driveBroadcasts(j rig.Job, slots []rig.Slot) {
	node := echo.NewNode(j)
	stub := echo.NewEchoBroadcast(node.Group(j.Addrs...))
	rig.Must(stub.Echo(context.Background(), nil).All(context.Background()))
	for i := range slots {
		var previous *rpc.Replies[[]byte]
		call := func(ctx context.Context, request []byte) ([]byte, error) {
			replies := stub.Echo(ctx, request)
			votes, err := replies.Quorum(ctx, majority(j))
			if err == nil && slices.ContainsFunc(votes, func(r rpc.Reply[[]byte]) bool { return !bytes.Equal(r.Value, request) }) {
				err = errWrongReply
			}
			if err == nil && previous != nil {
				_, err = previous.All(ctx)
			}
			previous = replies
			return request, err
		}
		echo.Start(j, node, func(context.Context) { slots[i].Repeat(j.Entry.Contexts(), call) })
	}
}

func driveErrgroups(j rig.Job, slots []rig.Slot) {
	var servers []rig.EchoFunc
	for _, j.Addr = range j.Addrs {
		call := echo.DialGRPC(j)
		rig.Must(call(context.Background(), nil))
		servers = append(servers, call)
	}
	for i := range slots {
		previous := new(errgroup.Group)
		go slots[i].Repeat(j.Entry.Contexts(), func(ctx context.Context, request []byte) ([]byte, error) {
			var (
				calls   errgroup.Group
				votes   atomic.Int64
				reached = make(chan struct{})
				sent    = slices.Clone(request) // the slower calls outlive this one
			)
			for _, call := range servers {
				calls.Go(func() error {
					reply, err := call(ctx, sent)
					if votes.Add(1) == int64(majority(j)) {
						close(reached)
					}
					if err == nil && !bytes.Equal(reply, sent) {
						err = errWrongReply
					}
					return err
				})
			}
			<-reached
			err := previous.Wait()
			previous = &calls
			return request, err
		})
	}
}
