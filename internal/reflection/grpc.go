package reflection

import (
	"context"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/hostfile"
	"github.com/rpcgen/rpcgen/internal/protofield"
	"github.com/rpcgen/rpcgen/internal/protoschema"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/stub"
)

// The fields of gRPC's ServerReflectionRequest and ServerReflectionResponse.
const (
	askFile, askSymbol, askServices            = 3, 4, 7
	answerFiles, answerServices, answerFailure = 4, 6, 7
)

// maxFiles bounds the imports that a server can have followed.
const maxFiles = 4096

// IsGRPC reports whether an address is that of a gRPC server.
func IsGRPC(addr string) bool {
	a, _ := dial.ParseAddress(addr) // a dial reports what is wrong with it
	return hostfile.IsGRPC(a.Scheme)
}

var (
	healthCheck = stub.NewUnary(stub.NewService(stub.ServiceSpec{Name: "grpc.health.v1.Health"}),
		stub.UnarySpec[[]byte, []byte]{Name: "Check", Request: call.RawCodec, Response: call.RawCodec})
	reflectionV1      = reflectionOf("v1")
	reflectionV1Alpha = reflectionOf("v1alpha")
)

func reflectionOf(version string) func(context.Context, rpc.Target, []byte, Stream) Stream {
	return stub.NewBidiStream(stub.NewService(stub.ServiceSpec{Name: "grpc.reflection." + version + ".ServerReflection"}),
		stub.BidiStreamSpec[[]byte, []byte, []byte]{Name: "ServerReflectionInfo", Request: call.RawCodec, In: call.RawCodec, Out: call.RawCodec}).Call
}

// pingGRPC takes it for an answer too that the server has no health service.
func pingGRPC(ctx context.Context, peer *rpc.Peer) error {
	if _, err := healthCheck.Call(ctx, peer, nil); rpc.CodeOf(err) != rpc.Unimplemented {
		return err
	}
	return nil
}

// askGRPC puts one question to a server's reflection, and returns the list in the wanted field of the answer.
func askGRPC(ctx context.Context, peer *rpc.Peer, question byte, about string, wanted uint32) (list [][]byte, err error) {
	var answer []byte
	request := func(yield func([]byte, error) bool) { yield(frame.AppendBytes(nil, question, about), nil) }
	for _, version := range []func(context.Context, rpc.Target, []byte, Stream) Stream{reflectionV1, reflectionV1Alpha} {
		for answer, err = range version(ctx, peer, nil, request) {
			break
		}
		if rpc.CodeOf(err) != rpc.Unimplemented {
			break
		}
	}
	switch failure := protofield.Last(answer, answerFailure).Data; {
	case rpc.CodeOf(err) == rpc.Unimplemented:
		return nil, fmt.Errorf("%w: the server has no gRPC reflection", err)
	case err != nil:
		return nil, err
	case len(failure) > 0:
		return nil, rpc.Errorf(rpc.Code(protofield.Last(failure, 1).Bits), "the server cannot describe %.200q: %s", about, protofield.Last(failure, 2).Data)
	}
	err = frame.Fields(protofield.Last(answer, wanted).Data, func(f frame.Field) {
		if f.Number == 1 {
			list = append(list, f.Bytes)
		}
	})
	return list, err
}

func grpcServiceNames(ctx context.Context, peer *rpc.Peer) (names []string, _ error) {
	services, err := askGRPC(ctx, peer, askServices, "*", answerServices)
	for _, service := range services {
		names = append(names, string(protofield.Last(service, 1).Data))
	}
	slices.Sort(names)
	return slices.Compact(names), err
}

// queryGRPC answers a query as a node would.
func queryGRPC(ctx context.Context, peer *rpc.Peer, q catalog.Query) (listed catalog.Catalog, err error) {
	names := []string{q.Service}
	if q.Service == "" {
		if names, err = grpcServiceNames(ctx, peer); err != nil {
			return listed, err
		}
	}
	for _, name := range names {
		entry, err := describeGRPC(ctx, peer, name, q.InAny)
		if q.Service == "" && rpc.CodeOf(err) == rpc.NotFound {
			entry = catalog.Entry{Name: name, Schema: schema.Encode(nil)} // the others can still be listed
		} else if err != nil {
			return listed, err
		}
		listed.Services = append(listed.Services, entry)
	}
	return listed, nil
}

func describeGRPC(ctx context.Context, peer *rpc.Peer, name string, inAny []string) (e catalog.Entry, err error) {
	f := fetcher{peer: peer, fetched: map[string]*descriptorpb.FileDescriptorProto{}, visited: map[string]bool{}}
	for _, symbol := range append([]string{name}, inAny...) {
		if err := f.fetch(ctx, askSymbol, symbol); err != nil {
			return e, err
		}
	}
	found, _ := f.linked.FindDescriptorByName(protoreflect.FullName(name))
	service, ok := found.(protoreflect.ServiceDescriptor)
	if !ok {
		return e, rpc.Errorf(rpc.NotFound, "the server's files do not declare the service %.200q", name)
	}
	e = catalog.Entry{Name: name, Schema: schema.Encode(protoschema.Signatures(service))}
	for i := range service.Methods().Len() {
		if m := service.Methods().Get(i); protoschema.Idempotent(m) {
			e.Idempotent = append(e.Idempotent, string(m.Name()))
		}
	}
	e.Protos, err = proto.MarshalOptions{AllowPartial: true}.Marshal(&f.ordered)
	return e, err
}

// A fetcher gathers files with their imports, which some servers send only when asked.
type fetcher struct {
	peer    *rpc.Peer
	fetched map[string]*descriptorpb.FileDescriptorProto
	visited map[string]bool
	ordered descriptorpb.FileDescriptorSet // each after its imports
	linked  protoregistry.Files
}

func (f *fetcher) fetch(ctx context.Context, question byte, about string) error {
	files, err := askGRPC(ctx, f.peer, question, about, answerFiles)
	if err != nil {
		return err
	}
	paths := make([]string, len(files))
	for i, encoded := range files {
		file := new(descriptorpb.FileDescriptorProto)
		if err := (proto.UnmarshalOptions{AllowPartial: true}).Unmarshal(encoded, file); err != nil {
			return fmt.Errorf("the server's description of %.200q: %w", about, err)
		}
		paths[i], f.fetched[file.GetName()] = file.GetName(), file
	}
	return f.link(ctx, paths)
}

func (f *fetcher) link(ctx context.Context, paths []string) error {
	for _, path := range paths {
		file := f.fetched[path]
		switch {
		case f.visited[path]:
		case len(f.visited) == maxFiles:
			return fmt.Errorf("the server's description has over %d files", maxFiles)
		case file == nil:
			// Servers often lack an import that only options use.
			if err := f.fetch(ctx, askFile, path); err != nil && rpc.CodeOf(err) != rpc.NotFound {
				return err
			}
			f.visited[path] = true
		default:
			f.visited[path] = true
			if err := f.link(ctx, file.Dependency); err != nil {
				return err
			}
			if err := addFile(&f.linked, file); err != nil {
				return fmt.Errorf("the server's file %.200q: %w", path, err)
			}
			f.ordered.File = append(f.ordered.File, file)
		}
	}
	return nil
}

// details shows those of a gRPC status, as bytes if the server cannot describe them.
func (s *Service) details(err error) (marks []Mark) {
	for _, d := range status.Details(err) {
		shown, _ := json.Marshal(d.Value) // bytes always can be
		if t, err := s.types.FindMessageByURL(d.TypeURL); err == nil {
			if m := t.New().Interface(); proto.Unmarshal(d.Value, m) == nil {
				if text, err := (protojson.MarshalOptions{Resolver: s.types}).Marshal(m); err == nil {
					shown, _ = json.Marshal(json.RawMessage(text)) // without protojson's random spaces
				}
			}
		}
		marks = append(marks, Mark{strings.TrimPrefix(d.TypeURL, status.TypeHost), shown})
	}
	return marks
}
