package main

import (
	"context"
	"crypto/tls"
	"net/rpc"
)

type gobService struct{}

func (gobService) Echo(request []byte, reply *[]byte) error {
	*reply = request
	return nil
}

func serveNetRPC(j job) string {
	check(rpc.RegisterName("Echo", gobService{}))
	listener := j.listenTLS()
	go rpc.Accept(listener)
	return listener.Addr().String()
}

func dialNetRPC(j job) echoFunc {
	client := rpc.NewClient(must(tls.Dial("tcp", j.Addr, j.tls())))
	return func(_ context.Context, request []byte) (reply []byte, err error) {
		err = client.Call("Echo.Echo", request, &reply)
		return reply, err
	}
}
