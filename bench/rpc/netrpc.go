package main

import (
	"context"
	"crypto/tls"
	"net/rpc"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

type gobService struct{ handle rig.EchoFunc }

func (s gobService) Echo(request []byte, reply *[]byte) (err error) {
	*reply, err = s.handle(context.Background(), request)
	return err
}

func serveNetRPC(j rig.Job) string { return startNetRPC(j, echo.Mirror) }

func startNetRPC(j rig.Job, handle rig.EchoFunc) string {
	rig.Check(rpc.RegisterName("Echo", gobService{handle}))
	listener := j.ListenTLS()
	go rpc.Accept(listener)
	return listener.Addr().String()
}

func connectNetRPC(j rig.Job, config *tls.Config) *rpc.Client {
	return rpc.NewClient(rig.Must(tls.Dial("tcp", j.Addr, config)))
}

func dialNetRPC(j rig.Job) rig.EchoFunc { return callNetRPC(connectNetRPC(j, j.TLS())) }

func callNetRPC(client *rpc.Client) rig.EchoFunc {
	return func(_ context.Context, request []byte) (reply []byte, err error) {
		err = client.Call("Echo.Echo", request, &reply)
		return reply, err
	}
}
