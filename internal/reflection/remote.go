package reflection

import (
	"context"
	"fmt"
	"strings"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// followUpTimeout bounds a question that comes up after a service has been found.
const followUpTimeout = 5 * time.Second

var builtIn = sync.OnceValues(func() (*Service, error) { return Local(catalog.Reflection, "Ping", "Describe", "Convert") })

func ask(ctx context.Context, peer *rpc.Peer, method string, request []byte) (response []byte, err error) {
	service, err := builtIn()
	if err != nil {
		return nil, err
	}
	service.Method(method).Call(ctx, peer, request, nil)(func(r []byte, failure error) bool {
		response, err = r, failure
		return true
	})
	if rpc.CodeOf(err) == rpc.Unimplemented {
		err = fmt.Errorf("%w: the node runs with rpc.NoReflection", err)
	}
	return response, err
}

func query(ctx context.Context, peer *rpc.Peer, q catalog.Query) (catalog.Catalog, error) {
	if IsGRPC(peer.Addr()) {
		return queryGRPC(ctx, peer, q)
	}
	response, err := ask(ctx, peer, "Describe", q.Encode())
	if err != nil {
		return catalog.Catalog{}, err
	}
	return catalog.ReadCatalog(response)
}

// Ping makes one round trip, which needs none of the peer's loops.
func Ping(ctx context.Context, peer *rpc.Peer) error {
	if IsGRPC(peer.Addr()) {
		return pingGRPC(ctx, peer)
	}
	_, err := ask(ctx, peer, "Ping", nil)
	return err
}

// List returns the services that the peer lets this node call, without comments and protobuf messages.
func List(ctx context.Context, peer *rpc.Peer) ([]*Service, error) {
	listed, err := query(ctx, peer, catalog.Query{})
	if err != nil {
		return nil, err
	}
	services := make([]*Service, len(listed.Services))
	for i, entry := range listed.Services {
		if services[i], err = parse(entry, nil, nil); err != nil {
			return nil, err
		}
	}
	return services, nil
}

func serviceNames(ctx context.Context, peer *rpc.Peer) (names []string, _ error) {
	if IsGRPC(peer.Addr()) {
		return grpcServiceNames(ctx, peer)
	}
	listed, err := query(ctx, peer, catalog.Query{})
	for _, entry := range listed.Services {
		names = append(names, entry.Name)
	}
	return names, err
}

// Find returns the service, and the method if any, that a person means by name:
// "kv.Store", "kv.Store/Get", "Store.Get" and the like.
func Find(ctx context.Context, peer *rpc.Peer, name string) (*Service, *Method, error) {
	names, err := serviceNames(ctx, peer)
	if err != nil {
		return nil, nil, err
	}
	serviceName, methodName, slashed := strings.Cut(strings.TrimPrefix(name, "/"), "/")
	i, err := pick("service", serviceName, names)
	if dot := strings.LastIndexByte(name, '.'); err != nil && !slashed && dot >= 0 {
		if j, other := pick("service", name[:dot], names); other == nil {
			i, methodName, err = j, name[dot+1:], nil
		}
	}
	if err != nil {
		return nil, nil, err
	}
	service, err := Fetch(ctx, peer, names[i])
	if err != nil || methodName == "" {
		return service, nil, err
	}
	if i, err = pick("method", methodName, service.MethodNames()); err != nil {
		return nil, nil, fmt.Errorf("%s has %w", service.Name, err)
	}
	return service, service.Methods[i], nil
}

// FindMethod is Find for a name that must be a method's.
func FindMethod(ctx context.Context, peer *rpc.Peer, name string) (*Method, error) {
	service, method, err := Find(ctx, peer, name)
	if err == nil && method == nil {
		err = NameError(fmt.Sprintf("%s is a service: add a slash and one of %s", service.Name, strings.Join(service.MethodNames(), ", ")))
	}
	return method, err
}

// MethodNames returns the names in the order of Methods.
func (s *Service) MethodNames() (names []string) {
	for _, m := range s.Methods {
		names = append(names, m.Name)
	}
	return names
}

func followUp(ctx context.Context, peer *rpc.Peer, q catalog.Query) catalog.Catalog {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), followUpTimeout)
	defer cancel()
	listed, _ := query(ctx, peer, q) // without an answer, the value is shown as bytes
	return listed
}

// Fetch returns the whole description of the service with the given full name.
func Fetch(ctx context.Context, peer *rpc.Peer, name string) (*Service, error) {
	listed, err := query(ctx, peer, catalog.Query{Service: name})
	if err != nil {
		return nil, err
	}
	if len(listed.Services) != 1 {
		return nil, rpc.Errorf(rpc.Unavailable, "the node no longer has %s", name)
	}
	return parse(listed.Services[0], func(inAny ...string) (set []byte) {
		for _, entry := range followUp(ctx, peer, catalog.Query{Service: name, InAny: inAny}).Services {
			set = entry.Protos
		}
		return set
	}, converterAt(ctx, peer, catalog.Batch{Service: name}))
}

// converterAt asks peer about the service or error type that batch names.
func converterAt(ctx context.Context, peer *rpc.Peer, batch catalog.Batch) converter {
	return func(values []catalog.Conversion) ([]catalog.Converted, error) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), followUpTimeout)
		defer cancel()
		response, err := ask(ctx, peer, "Convert", catalog.Batch{Service: batch.Service, Error: batch.Error, Values: values}.Encode())
		if err != nil {
			return nil, err
		}
		return catalog.ReadConverted(response)
	}
}
