package grpcbridge

import (
	"fmt"
	"net/http"

	"connectrpc.com/connect"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type handler struct {
	gateway
	paths  map[string]*httpMethod
	errors *connect.ErrorWriter
}

// NewHandler serves the given services of node, and no others, to clients of Connect, gRPC-Web and
// gRPC, in binary or JSON. It adds gRPC's health service, and its reflection unless the node has none.
//
// Calls enter the node as a peer's do. A client has the identity in its verified certificate, or
// else [DefaultIdentity]. Serve the handler with [NewServer]. For gRPC alone, [Mount] is faster.
func NewHandler(node *rpc.Node, services []*rpc.Export, options ...HandlerOption) (http.Handler, error) {
	h := &handler{gateway: gateway{node: (*engine.Node)(node), maxRequest: 4 << 20}, paths: map[string]*httpMethod{}, errors: connect.NewErrorWriter()}
	for _, option := range options {
		option.apply(&h.gateway)
	}
	if err := h.setUp(services); err != nil {
		return nil, fmt.Errorf("grpcbridge: %w", err)
	}
	return serveWebText(h.route), nil
}

func (h *handler) setUp(exports []*rpc.Export) error {
	if err := h.open(exports); err != nil {
		return err
	}
	described := newCatalog()
	for _, s := range h.services {
		described.add(s.descriptor)
		for _, b := range s.methods {
			if b.parameters != nil {
				described.add(b.parameters)
			}
			h.handle(b.descriptor, b.serveHTTP)
		}
	}
	return h.handleStandard(described)
}

func (h *handler) route(w http.ResponseWriter, r *http.Request) {
	sched.GrowStack[sched.HTTPStack]()
	out := newResponseWriter(w, r)
	defer out.finish()
	method := h.paths[r.URL.Path]
	var refusal error
	switch {
	case method == nil && (r.Method != http.MethodPost || !h.errors.IsSupported(r)):
		http.NotFound(w, r)
	case method == nil:
		refusal = status.Errorf(status.Unimplemented, "the server has no method %.200q", r.URL.Path)
	case !enveloped(r) && r.ContentLength > int64(h.maxRequest):
		refusal = tooLarge(h.maxRequest)
	default:
		refusal = h.exchange(method, out, r)
	}
	if refusal != nil {
		_ = h.errors.Write(out, r, toConnect(refusal)) // fails only if the client has gone
	}
}
