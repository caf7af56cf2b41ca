package grpcbridge

import (
	"context"
	"errors"
	"fmt"
	"net/http"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// DefaultIdentity is who a handler's clients are to the node. No key can be issued for it.
const DefaultIdentity = "gRPC"

// A HandlerOption configures [NewHandler].
type HandlerOption struct{ apply func(*handler) }

// Identity replaces [DefaultIdentity]. The handler checks nothing: every request
// that reaches it has this identity, so put it behind whatever proves that.
func Identity(name string) HandlerOption {
	return HandlerOption{func(h *handler) { h.identity = name }}
}

// MaxRequestSize limits each message from a client, both as it is sent and
// decompressed. The default is 4 MiB, as in gRPC. The node's own limit applies too.
func MaxRequestSize(bytes int) HandlerOption {
	return HandlerOption{func(h *handler) { h.maxRequest = bytes }}
}

type handler struct {
	node       *engine.Node
	identity   string
	maxRequest int

	exposed map[string]*engine.Export
	ways    entrances
	paths   map[string]*mounted
	errors  *connect.ErrorWriter
}

// NewHandler serves the given services of node, and no others, to clients of
// gRPC, gRPC-Web and Connect. It adds gRPC's health service, and its reflection
// unless the node has none.
//
// Calls enter the node as a peer's do, under [DefaultIdentity]. The handler
// authenticates nobody, and its server needs HTTP/2 for gRPC. Make it once: it
// holds connections to the node until that closes.
func NewHandler(node *rpc.Node, services []*rpc.Export, options ...HandlerOption) (http.Handler, error) {
	h := &handler{
		node: (*engine.Node)(node), identity: DefaultIdentity, maxRequest: 4 << 20,
		exposed: map[string]*engine.Export{}, paths: map[string]*mounted{}, errors: connect.NewErrorWriter(),
	}
	for _, option := range options {
		option.apply(h)
	}
	if err := h.setUp(services); err != nil {
		return nil, fmt.Errorf("grpcbridge: %w", err)
	}
	return serveWebText(h.route), nil
}

func (h *handler) setUp(exports []*rpc.Export) error {
	switch {
	case h.identity == "":
		return errors.New("the identity cannot be empty, which stands for the holder of the cluster's key")
	case h.maxRequest <= 0:
		return fmt.Errorf("the size limit for requests is %d, and must be above zero", h.maxRequest)
	}
	h.maxRequest = min(h.maxRequest, h.node.Limits().Message)

	var (
		services []*desc.Service
		methods  []*desc.Method
	)
	for i, given := range exports {
		e := (*engine.Export)(given)
		if !h.node.Services().Has(e) {
			return fmt.Errorf("service %d of the list is not registered on this node", i+1)
		}
		switch service := e.Desc(); {
		case e.Admit(export.Caller{Identity: export.Identity{Name: h.identity}}) != nil:
			return fmt.Errorf("%s does not allow the identity %q: add it to the service's rpc.Allow", service.Name, h.identity)
		case h.exposed[service.Name] == nil:
			h.exposed[service.Name] = e
			services = append(services, service)
			for _, end := range e.Endpoints() {
				methods = append(methods, end.Method)
			}
		}
	}
	files, err := reflection.Declare(context.Background(), services...)
	if err != nil {
		return err
	}
	described := newCatalog()
	for _, service := range services {
		d, err := find[protoreflect.ServiceDescriptor](files.Files, protoreflect.FullName(service.Name))
		if err != nil {
			return err
		}
		described.add(d)
	}
	for _, method := range methods {
		b, err := newBridged(h, method, files)
		if err != nil {
			return err
		}
		if b.parameters != nil {
			described.add(b.parameters)
		}
		h.mount(b.descriptor, b.serve)
	}
	if err := h.mountStandard(described); err != nil {
		return err
	}
	return h.ways.open(h.node, h.identity)
}

func find[D protoreflect.Descriptor](files *protoregistry.Files, name protoreflect.FullName) (D, error) {
	found, _ := files.FindDescriptorByName(name)
	d, ok := found.(D)
	if !ok {
		return d, fmt.Errorf("the stubs do not describe %s: run `go tool rpcgen` again", name)
	}
	return d, nil
}

func (h *handler) route(w http.ResponseWriter, r *http.Request) {
	sched.GrowStack[sched.HTTPStack]()
	method := h.paths[r.URL.Path]
	switch {
	case method == nil && (r.Method != http.MethodPost || !h.errors.IsSupported(r)):
		http.NotFound(w, r)
	case method == nil:
		h.refuse(w, r, status.Errorf(status.Unimplemented, "the server has no method %.200q", r.URL.Path))
	case !enveloped(r) && r.ContentLength > int64(h.maxRequest):
		h.refuse(w, r, tooLarge(h.maxRequest))
	default:
		h.exchange(method, w, r)
	}
}

func (h *handler) refuse(w http.ResponseWriter, r *http.Request, why error) {
	_ = h.errors.Write(w, r, toConnect(why)) // fails only if the client has gone
}
