// Package reflection works with services that are known only at run time: it
// describes them, converts their messages to and from JSON or a script's values, and calls them.
package reflection

import (
	"context"
	"fmt"
	"iter"
	"slices"

	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/stub"
)

// A Service is a description that has been parsed.
type Service struct {
	catalog.Entry
	Methods []*Method
	// Note, if set, is told of input that was accepted but may have been meant otherwise.
	Note func(text string)

	stub      *stub.Service
	types     *types
	forms     *forms
	spellings spellings
}

// A Method is one of a Service's.
type Method struct {
	schema.Signature
	Service               *Service
	Idempotent, Withdrawn bool

	// Call makes a call of any shape with encoded messages. It yields the response,
	// the items of the result stream, or for a one-way method nothing but a failure
	// to queue it. Items is ignored unless the method takes a stream.
	Call func(ctx context.Context, target rpc.Target, request []byte, items Stream) Stream
	// Start makes a call without waiting. It is nil for a one-way method, and for one with a stream.
	Start func(ctx context.Context, target rpc.Target, request []byte) *rpc.Future[[]byte]
}

// A Stream is a sequence of encoded messages.
type Stream = iter.Seq2[[]byte, error]

// Local returns a service that is linked into this program. Idempotent names
// the methods that may be sent again.
func Local(s *desc.Service, idempotent ...string) (*Service, error) {
	e := catalog.Entry{Name: s.Name, Schema: s.Schema, Source: schema.CutSource(s.Source, schema.ShortName(s.Name)), Idempotent: idempotent, Forms: s.Forms}
	if s.Protos != nil {
		e.Protos = s.Protos()
	}
	return parse(e, s.Protos, func(values []catalog.Conversion) (outcomes []catalog.Converted, _ error) {
		for _, c := range values {
			outcomes = append(outcomes, catalog.Convert(s.Forms, c))
		}
		return outcomes, nil
	})
}

// parse takes a function that finds the types of Any messages, and a converter. Either may be nil.
func parse(e catalog.Entry, more func(inAny ...string) []byte, convert converter) (*Service, error) {
	signatures, err := schema.Decode(e.Schema)
	if err != nil {
		return nil, fmt.Errorf("the description of %s: %w", e.Name, err)
	}
	s := &Service{Entry: e, stub: stub.NewService(stub.ServiceSpec{Name: e.Name, Schema: e.Schema})}
	if s.types, err = newTypes(e.Protos, more); err != nil {
		return nil, fmt.Errorf("the description of %s: %w", e.Name, err)
	}
	s.forms = newForms(signatures, e.Forms, convert)
	for _, signature := range signatures {
		m := &Method{Signature: signature, Service: s, Idempotent: slices.Contains(e.Idempotent, signature.Name), Withdrawn: slices.Contains(e.Withdrawn, signature.Name)}
		if !m.OneWay && m.Bodies[m.Result()] == nil {
			return nil, fmt.Errorf("the description of %s has no result", m.FullName())
		}
		m.bind()
		s.Methods = append(s.Methods, m)
	}
	return s, nil
}

// Method returns the method with the given name in the schema, or nil.
func (s *Service) Method(name string) *Method {
	if i := slices.IndexFunc(s.Methods, func(m *Method) bool { return m.Name == name }); i >= 0 {
		return s.Methods[i]
	}
	return nil
}

// FullName returns "package.Service/Method".
func (m *Method) FullName() string { return m.Service.Name + "/" + m.Name }

// Result returns the part that Call yields.
func (m *Method) Result() schema.Part {
	if m.Bodies[schema.Out] != nil {
		return schema.Out
	}
	return schema.Response
}

func (m *Method) bind() {
	type bytes = []byte
	service, raw := m.Service.stub, call.RawCodec
	switch in, out := m.Bodies[schema.In] != nil, m.Bodies[schema.Out] != nil; {
	case m.OneWay:
		method := stub.NewOneWay(service, stub.OneWaySpec[bytes]{Name: m.Name, Request: raw})
		m.Call = func(ctx context.Context, target rpc.Target, request bytes, _ Stream) Stream {
			return func(yield func(bytes, error) bool) {
				if err := method.Send(ctx, target, request); err != nil {
					yield(nil, err)
				}
			}
		}
	case in && out:
		m.Call = stub.NewBidiStream(service, stub.BidiStreamSpec[bytes, bytes, bytes]{Name: m.Name, Idempotent: m.Idempotent, Request: raw, In: raw, Out: raw}).Call
	case in:
		method := stub.NewClientStream(service, stub.ClientStreamSpec[bytes, bytes, bytes]{Name: m.Name, Idempotent: m.Idempotent, Request: raw, In: raw, Response: raw})
		m.Call = func(ctx context.Context, target rpc.Target, request bytes, items Stream) Stream {
			return func(yield func(bytes, error) bool) { yield(method.Call(ctx, target, request, items)) }
		}
	case out:
		method := stub.NewServerStream(service, stub.ServerStreamSpec[bytes, bytes]{Name: m.Name, Idempotent: m.Idempotent, Request: raw, Out: raw})
		m.Call = func(ctx context.Context, target rpc.Target, request bytes, _ Stream) Stream {
			return method.Call(ctx, target, request)
		}
	default:
		method := stub.NewUnary(service, stub.UnarySpec[bytes, bytes]{Name: m.Name, Idempotent: m.Idempotent, Request: raw, Response: raw})
		m.Start = method.Future
		m.Call = func(ctx context.Context, target rpc.Target, request bytes, _ Stream) Stream {
			return func(yield func(bytes, error) bool) { yield(method.Call(ctx, target, request)) }
		}
	}
}
