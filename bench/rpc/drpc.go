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
)

// drpcService is both the handler and its encoding.
type drpcService struct{}

func (s drpcService) Marshal(m drpc.Message) ([]byte, error) { return s.MarshalAppend(nil, m) }

func (drpcService) MarshalAppend(dst []byte, m drpc.Message) ([]byte, error) {
	return proto.MarshalOptions{}.MarshalAppend(dst, m.(*payload))
}

func (drpcService) Unmarshal(data []byte, m drpc.Message) error {
	return proto.Unmarshal(data, m.(*payload))
}

func (s drpcService) HandleRPC(stream drpc.Stream, _ string) error {
	var p payload
	if err := stream.MsgRecv(&p, s); err != nil {
		return err
	}
	return stream.MsgSend(&p, s)
}

// drpcOptions lift the limit on a message's size.
var drpcOptions = drpcmanager.Options{Reader: drpcwire.ReaderOptions{MaximumBufferSize: 1 << 30}}

func serveDRPC(j job) string {
	server := drpcserver.NewWithOptions(drpcService{}, drpcserver.Options{Manager: drpcOptions})
	listener := j.listenTLS()
	go func() { check(server.Serve(context.Background(), listener)) }()
	return listener.Addr().String()
}

// dialDRPC makes a pool, because a drpc connection carries one call at a time.
func dialDRPC(j job) echoFunc {
	idle, config := make(chan *drpcconn.Conn, j.Load.InFlight), j.tls()
	for range cap(idle) {
		idle <- drpcconn.NewWithOptions(must(tls.Dial("tcp", j.Addr, config)), drpcconn.Options{Manager: drpcOptions})
	}
	return func(ctx context.Context, request []byte) ([]byte, error) {
		conn := <-idle
		defer func() { idle <- conn }()
		var reply payload
		err := conn.Invoke(ctx, unaryPath, drpcService{}, &payload{Value: request}, &reply)
		return reply.Value, err
	}
}
