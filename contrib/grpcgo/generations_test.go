package grpcgo_test

import (
	"bytes"
	"compress/gzip"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"slices"
	"sync"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/encoding"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	pb "google.golang.org/grpc/interop/grpc_testing"
	"google.golang.org/grpc/mem"
	"google.golang.org/grpc/metadata"
	grpcreflection "google.golang.org/grpc/reflection"
	reflectionpb "google.golang.org/grpc/reflection/grpc_reflection_v1"
	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/contrib/grpcgo"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

// A note is a message as gogo/protobuf generates one: it encodes itself, and its file is in no registry that we can see.
type note struct {
	Text string `protobuf:"bytes,1,opt,name=text,proto3"`
}

func (n *note) Reset()                    { *n = note{} }
func (n *note) String() string            { return n.Text }
func (*note) ProtoMessage()               {}
func (*note) Descriptor() ([]byte, []int) { return noteFile(), []int{0} }
func (n *note) Marshal() ([]byte, error)  { return proto.Marshal(wrapperspb.String(n.Text)) }

func (n *note) Unmarshal(data []byte) error {
	var s wrapperspb.StringValue
	err := proto.Unmarshal(data, &s)
	n.Text += s.Value
	return err
}

var noteFile = sync.OnceValue(func() []byte {
	var file descriptorpb.FileDescriptorProto
	check(prototext.Unmarshal([]byte(`name: "notes.proto" package: "old" syntax: "proto3" dependency: "gogo.proto"
		message_type { name: "Note" field { name: "text" number: 1 type: TYPE_STRING label: LABEL_OPTIONAL } }
		service { name: "Notes" method { name: "Shout" input_type: ".old.Note" output_type: ".old.Note" }
			method { name: "Repeat" input_type: ".old.Note" output_type: ".old.Note" server_streaming: true } }`), &file))
	var zipped bytes.Buffer
	w := gzip.NewWriter(&zipped)
	must(w.Write(must(proto.Marshal(&file))))
	check(w.Close())
	return zipped.Bytes()
})

type notesServer interface {
	Shout(context.Context, *note) (*note, error)
}

type notes struct{}

func (notes) Shout(_ context.Context, n *note) (*note, error) { return &note{n.Text + "!"}, nil }

var notesDesc = grpc.ServiceDesc{
	ServiceName: "old.Notes", HandlerType: (*notesServer)(nil), Metadata: "notes.proto",
	Methods: []grpc.MethodDesc{{MethodName: "Shout", Handler: func(impl any, ctx context.Context, decode func(any) error, intercept grpc.UnaryServerInterceptor) (any, error) {
		n := new(note)
		if err := decode(n); err != nil {
			return nil, err
		}
		return intercept(ctx, n, new(grpc.UnaryServerInfo), func(ctx context.Context, n any) (any, error) { return impl.(notesServer).Shout(ctx, n.(*note)) })
	}}},
	Streams: []grpc.StreamDesc{{StreamName: "Repeat", ServerStreams: true, Handler: func(_ any, s grpc.ServerStream) error {
		n := new(note)
		return errors.Join(s.RecvMsg(n), s.SendMsg(n), s.SendMsg((*note)(nil)))
	}}},
}

func TestCodeFromOlderGenerators(t *testing.T) {
	network := rpctest.NewNetwork(t)
	server := network.Node("server")
	registrar := grpcgo.NewRegistrar(server, grpc.UnaryInterceptor(func(ctx context.Context, n any, _ *grpc.UnaryServerInfo, next grpc.UnaryHandler) (any, error) {
		return next(ctx, &note{n.(*note).Text + "?"})
	}))
	registrar.RegisterWith(func(s *grpc.Server) { s.RegisterService(&notesDesc, notes{}) })
	cc := grpcgo.NewConn(network.Node("client").Peer(server.Addr())).ClientConn()

	reply := &note{"stale"}
	if err := cc.Invoke(t.Context(), "/old.Notes/Shout", &note{"tea"}, reply); err != nil || reply.Text != "tea?!" {
		t.Errorf("got %v, %v", reply, err)
	}
	s := must(cc.NewStream(t.Context(), &notesDesc.Streams[0], "/old.Notes/Repeat"))
	check(s.SendMsg(&note{"tea"}))
	for _, want := range []string{"tea", ""} {
		if check(s.RecvMsg(reply)); reply.Text != want {
			t.Errorf("got %q, want %q", reply, want)
		}
	}
	if err := s.RecvMsg(reply); !errors.Is(err, io.EOF) {
		t.Error(err)
	}
	// Even with no descriptor at the caller, a wrong shape is noticed.
	wantCode(t, cc.Invoke(t.Context(), "/old.Notes/Repeat", reply, reply), codes.FailedPrecondition)

	var described descriptorpb.FileDescriptorSet
	check(proto.Unmarshal((*engine.Export)(registrar.Exports()[0]).Desc().Protos(), &described))
	if len(described.File) != 1 || described.File[0].GetName() != "notes.proto" {
		t.Errorf("tools are shown %v", &described)
	}
}

type jsonCodec struct{ name string }

func (c jsonCodec) Name() string                     { return c.name }
func (jsonCodec) Marshal(v any) ([]byte, error)      { return json.Marshal(v) }
func (jsonCodec) Unmarshal(data []byte, v any) error { return json.Unmarshal(data, v) }

func init() {
	encoding.RegisterCodec(jsonCodec{"json"})
	encoding.RegisterCodecV2(textCodec{encoding.GetCodecV2("proto"), "text"})
}

func TestCodecsAreChosenAsOnGRPC(t *testing.T) {
	for name, options := range map[string]struct {
		server []grpc.ServerOption
		call   grpc.CallOption
	}{
		"registered": {nil, grpc.CallContentSubtype("json")},
		"forced":     {[]grpc.ServerOption{grpc.ForceServerCodec(jsonCodec{"own"})}, grpc.ForceCodec(jsonCodec{"Own"})},
	} {
		t.Run(name, func(t *testing.T) {
			compare(t, func(r *trial) {
				r.serverOptions, r.unmountable = options.server, true
				r.unary = func(ctx context.Context, q *request) (*response, error) {
					return &response{Username: fmt.Sprint(q.ResponseSize, metadata.ValueFromIncomingContext(ctx, "content-type"))}, nil
				}
				r.start()
				var reply map[string]string
				r.note("client", r.conn.Invoke(r.ctx, unaryPath, map[string]int{"response_size": 3}, &reply, options.call), reply)
			})
		})
	}
}

func TestGRPCsHealthAndReflectionServices(t *testing.T) {
	network := rpctest.NewNetwork(t)
	server, checker := network.Node("server"), health.NewServer()
	registrar := grpcgo.NewRegistrar(server)
	healthpb.RegisterHealthServer(registrar, checker)
	grpcreflection.RegisterV1(registrar)
	conn := grpcgo.NewConn(network.Node("client").Peer(server.Addr()))

	watch := must(healthpb.NewHealthClient(conn).Watch(t.Context(), new(healthpb.HealthCheckRequest)))
	before := must(watch.Recv()).Status
	checker.Shutdown()
	if after := must(watch.Recv()).Status; before != healthpb.HealthCheckResponse_SERVING || after != healthpb.HealthCheckResponse_NOT_SERVING {
		t.Errorf("the status went from %v to %v", before, after)
	}

	info := must(reflectionpb.NewServerReflectionClient(conn).ServerReflectionInfo(t.Context()))
	check(info.Send(&reflectionpb.ServerReflectionRequest{MessageRequest: new(reflectionpb.ServerReflectionRequest_ListServices)}))
	if services := must(info.Recv()).GetListServicesResponse().GetService(); len(services) != 2 || services[0].Name != "grpc.health.v1.Health" {
		t.Errorf("the services are %v", services)
	}
}

func TestInspectorsSeeTheMessages(t *testing.T) {
	var (
		mu   sync.Mutex
		seen []string
	)
	show := func(message any) error {
		mu.Lock()
		defer mu.Unlock()
		if seen = append(seen, fmt.Sprintf("%T", message)); len(message.(interface{ GetPayload() *pb.Payload }).GetPayload().GetBody()) > 0 {
			return rpc.Errorf(rpc.InvalidArgument, "too long")
		}
		return nil
	}
	c := newCluster(t)
	server := c.serve(&script{unary: mirror, both: echo}, grpcgo.ServiceOptions(rpc.Inspect(func(context.Context, rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{Request: show}
	})))
	client := pb.NewTestServiceClient(grpcgo.NewConn(c.node(rpc.InspectOutgoing(func(context.Context, rpc.CallInfo) rpc.Inspection {
		return rpc.Inspection{Response: show}
	})).Peer(server.Addr())))
	must(client.UnaryCall(t.Context(), nil))
	s := must(client.FullDuplexCall(t.Context()))
	check(s.Send(new(ask)))
	must(s.Recv())
	check(s.Send(&ask{Payload: payload(1)}))
	_, err := s.Recv()
	wantCode(t, err, codes.InvalidArgument)
	var want []string
	for _, m := range []any{new(request), new(response), new(ask), new(item), new(ask)} {
		want = append(want, fmt.Sprintf("%T", m))
	}
	mu.Lock()
	defer mu.Unlock()
	if !slices.Equal(seen, want) {
		t.Errorf("they saw %v", seen)
	}
}

// A textCodec carries strings as they are, and passes other messages on, as the OpenTelemetry Collector's codec does with its own.
type textCodec struct {
	encoding.CodecV2
	name string
}

func (c textCodec) Name() string { return c.name }

func (c textCodec) Marshal(v any) (mem.BufferSlice, error) {
	if text, ok := v.(string); ok {
		return mem.BufferSlice{mem.SliceBuffer(text[:1]), mem.SliceBuffer(text[1:])}, nil
	}
	return c.CodecV2.Marshal(v)
}

func (c textCodec) Unmarshal(data mem.BufferSlice, v any) error {
	if q, ok := v.(*request); ok {
		q.Payload = &pb.Payload{Body: data.Materialize()}
		return nil
	}
	return c.CodecV2.Unmarshal(data, v)
}

// compareText sends a string as the request.
func compareText(t *testing.T, server grpc.ServerOption, call grpc.CallOption) {
	compare(t, func(r *trial) {
		r.serverOptions, r.unmountable = []grpc.ServerOption{server}, true
		r.start()
		reply := new(response)
		check(r.conn.Invoke(r.ctx, unaryPath, "text", reply, call))
		r.note("client", string(reply.Payload.Body))
	})
}

func TestCodecsOfTheSecondGeneration(t *testing.T) {
	forced := textCodec{encoding.GetCodecV2("proto"), "forced"}
	compareText(t, grpc.ForceServerCodecV2(forced), grpc.ForceCodecV2(forced))
	compareText(t, grpc.EmptyServerOption{}, grpc.CallContentSubtype("text"))
}
