package grpcbridge

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A HandlerOption configures [NewHandler] or [Mount].
type HandlerOption struct{ apply func(*gateway) }

// MaxRequestSize limits each message from a client, both as it is sent and decompressed. For [NewHandler] the
// default is 4 MiB, as in gRPC, and for [Mount] it is the server's own limit. The node's limit applies too.
func MaxRequestSize(bytes int) HandlerOption {
	return HandlerOption{func(g *gateway) { g.maxRequest = bytes }}
}

// A gateway is what Mount and NewHandler share: some services of a node, and the clients that call them.
type gateway struct {
	node       *engine.Node
	identity   *string // of every client, if the user has set one
	maxRequest int

	exposed  map[string]*engine.Export
	services []*bridgedService
	clients  clients
}

// A bridgedService is a service of the node, as gRPC's clients see it.
type bridgedService struct {
	export     *engine.Export
	descriptor protoreflect.ServiceDescriptor
	methods    []*bridged
}

// open follows the options.
func (g *gateway) open(exports []*rpc.Export) error {
	switch {
	case g.identity != nil && *g.identity == "":
		return errors.New(emptyIdentity)
	case g.maxRequest <= 0:
		return fmt.Errorf("the size limit for requests is %d, and must be above zero", g.maxRequest)
	}
	g.maxRequest, g.exposed, g.clients.node = min(g.maxRequest, g.node.MaxMessage()), map[string]*engine.Export{}, g.node
	for i, given := range exports {
		switch e := (*engine.Export)(given); {
		case !g.node.Services().Has(e):
			return fmt.Errorf("service %d of the list is not registered on this node", i+1)
		case g.identity != nil && !admits(e, *g.identity):
			return fmt.Errorf("%s does not allow the identity %q: add it to the service's rpc.Allow", e.Desc().Name, *g.identity)
		case g.exposed[e.Desc().Name] == nil:
			g.exposed[e.Desc().Name] = e
			g.services = append(g.services, &bridgedService{export: e})
		}
	}
	files, err := reflection.Declare(context.Background(), g.descs()...)
	if err != nil {
		return err
	}
	for _, s := range g.services {
		if s.descriptor, err = find[protoreflect.ServiceDescriptor](files.Files, protoreflect.FullName(s.export.Desc().Name)); err != nil {
			return err
		}
		for _, end := range s.export.Endpoints() {
			b, err := newBridged(g, end.Method, files)
			if err != nil {
				return err
			}
			s.methods = append(s.methods, b)
		}
	}
	return nil
}

func (g *gateway) descs() (services []*desc.Service) {
	for _, s := range g.services {
		services = append(services, s.export.Desc())
	}
	return services
}

func find[D protoreflect.Descriptor](files *protoregistry.Files, name protoreflect.FullName) (D, error) {
	found, _ := files.FindDescriptorByName(name)
	d, ok := found.(D)
	if !ok {
		return d, fmt.Errorf("the stubs do not describe %s: run `go tool rpcgen` again", name)
	}
	return d, nil
}
