package main

import (
	"context"
	"crypto/tls"

	"google.golang.org/protobuf/proto"
	"storj.io/drpc"
	"storj.io/drpc/drpcconn"
	"storj.io/drpc/drpcmanager"
	"storj.io/drpc/drpcserver"
	"storj.io/drpc/drpcwire"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// drpcService is both the handler and its encoding.
type drpcService struct{}

func (s drpcService) Marshal(m drpc.Message) ([]byte, error) { return s.MarshalAppend(nil, m) }

func (drpcService) MarshalAppend(dst []byte, m drpc.Message) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(dst, m.(*echo.Payload))
}

func (drpcService) Unmarshal(data []byte, m drpc.Message) error {
	return proto.Unmarshal(data, m.(*echo.Payload))
}

func (s drpcService) HandleRPC(stream drpc.Stream, _ string) error {
	var p echo.Payload
	if err := stream.MsgRecv(&p, s); err != nil {
		return err
	}
	return stream.MsgSend(&p, s)
}

// drpcOptions lift the limit on a message's size.
var drpcOptions = drpcmanager.Options{Reader: drpcwire.ReaderOptions{MaximumBufferSize: 1 << 30}}

func serveDRPC(j rig.Job) string {
	server := drpcserver.NewWithOptions(drpcService{}, drpcserver.Options{Manager: drpcOptions})
	listener := j.ListenTLS()
	go func() { rig.Check(server.Serve(context.Background(), listener)) }()
	return listener.Addr().String()
}

// dialDRPC makes a pool, because a drpc connection carries one call at a time.
func dialDRPC(j rig.Job) rig.EchoFunc {
	idle, config := make(chan *drpcconn.Conn, j.Load.InFlight), j.TLS()
	for range cap(idle) {
		idle <- drpcconn.NewWithOptions(rig.Must(tls.Dial("tcp", j.Addr, config)), drpcconn.Options{Manager: drpcOptions})
	}
	return func(ctx context.Context, request []byte) ([]byte, error) {
		conn := <-idle
		defer func() { idle <- conn }()
		var reply echo.Payload
		err := conn.Invoke(ctx, echo.UnaryPath, drpcService{}, &echo.Payload{Value: request}, &reply)
		return reply.Value, err
	}
}
