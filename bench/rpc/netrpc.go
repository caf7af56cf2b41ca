package main

import (
	"context"
	"crypto/tls"
	"net/rpc"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

type gobService struct{}

func (gobService) Echo(request []byte, reply *[]byte) error {
	*reply = request
	return nil
}

func serveNetRPC(j rig.Job) string {
	rig.Check(rpc.RegisterName("Echo", gobService{}))
	listener := j.ListenTLS()
	go rpc.Accept(listener)
	return listener.Addr().String()
}

func dialNetRPC(j rig.Job) rig.EchoFunc {
	client := rpc.NewClient(rig.Must(tls.Dial("tcp", j.Addr, j.TLS())))
	return func(_ context.Context, request []byte) (reply []byte, err error) {
		err = client.Call("Echo.Echo", request, &reply)
		return reply, err
	}
}
