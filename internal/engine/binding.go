package engine

import (
	"slices"
	"sync/atomic"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A binding is a method that the peer has declared.
type binding struct {
	conn            *conn
	service, method string
	schema          []byte
	// Once the service exists, either endpoint and inbox or refusal is set for good.
	endpoint *endpoint
	inbox    *inbox
	refusal  *status.Error
	// largeReply is the size of the method's last large one, if any. Such a method
	// waits while large replies are backed up.
	largeReply atomic.Int32
	paused     atomic.Bool // by the peer
}

func (c *conn) onDeclare(f *frame.Frame) error {
	d, err := frame.ReadDeclaration(f.Payload)
	if err != nil || f.Method != uint64(len(c.bindings)) {
		return frame.ErrMalformed
	}
	b := &binding{conn: c, service: d.Service, method: d.Method, schema: d.Schema}
	c.bindings = append(c.bindings, b)
	return c.remember(len(f.Payload))
}

// resolve finds b's handler, and compares the two sides' schemas once.
func (c *conn) resolve(b *binding) *status.Error {
	if b.endpoint != nil || b.refusal != nil {
		return b.refusal
	}
	e := c.node.Exports()[b.service]
	if resolve := c.node.config.Resolve; e == nil && resolve != nil {
		e = resolve(c.caller, frame.Declaration{Service: b.service, Method: b.method, Schema: b.schema})
	}
	if e == nil {
		return status.Errorf(status.Unimplemented, "the peer has no service %.200q", b.service)
	}
	theirs := b.schema
	c.declared -= len(theirs)
	b.schema = nil
	if b.refusal = e.admit(c); b.refusal != nil {
		return b.refusal
	}
	end := e.endpoints[b.method]
	if end == nil {
		b.refusal = status.Errorf(status.Unimplemented, "the peer's %s has no method %.200q", b.service, b.method)
		return b.refusal
	}
	if ours := end.Method.schema(); e.service.Schema != "" && !slices.Equal(theirs, ours) {
		if err := schema.Compatible(theirs, ours); err != nil {
			b.refusal = status.Errorf(status.FailedPrecondition, "the two sides' versions of %s are incompatible: %w", end.Method.fullName, err)
			return b.refusal
		}
	}
	b.endpoint, b.inbox = end, c.inbox(e.loop)
	return nil
}
