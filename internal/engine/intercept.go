package engine

import (
	"context"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/handlerctx"
	"github.com/rpcgen/rpcgen/internal/intercept"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// CallInfo tells an interceptor about a call.
type CallInfo struct {
	Method   *desc.Method
	Peer     *Peer // nil for a call to a group
	Incoming bool
}

// A Chain is the interceptors and inspectors of one side.
type Chain = intercept.Chain[CallInfo]

// inspect shows i the request, and has it shown the items of the stream, if there is one.
func (n *Node) inspect(i *intercept.Inspection, call CallInfo, request []byte, s *Stream) error {
	if s != nil {
		s.CheckSent = func(item []byte) error { return n.show(i, call.Method, schema.In, item) }
		s.CheckReceived = func(item []byte) error { return n.show(i, call.Method, schema.Out, item) }
		if call.Incoming {
			s.CheckSent, s.CheckReceived = s.CheckReceived, s.CheckSent
		}
	}
	return n.show(i, call.Method, schema.Request, request)
}

// inspectEnd shows i the reply, unless the call has failed, and returns the outcome that it settles on.
func (n *Node) inspectEnd(i *intercept.Inspection, m *desc.Method, reply *buffer.Buffer, err error) error {
	if err == nil {
		err = n.show(i, m, schema.Response, reply.Data())
	}
	return i.End(n.log, err)
}

func (n *Node) show(i *intercept.Inspection, m *desc.Method, part schema.Part, encoded []byte) error {
	return i.Show(n.log, m, part, encoded, n.limits.Message)
}

// intercept begins the node's chain for an outgoing call. Encoded says that the call has a request.
func (c *Call) intercept(encoded bool) (err error) {
	var run intercept.Run
	returned := false
	defer func() {
		switch {
		case !run.Pending():
		case returned:
			c.receiver = &intercepted{run, c.receiver}
		default:
			run.End(c.node.log, status.Errorf(status.Internal, "an interceptor panicked"))
		}
	}()
	info := CallInfo{Method: c.method, Peer: c.peer}
	if c.ctx, err = c.node.config.Outgoing.Begin(c.ctx, info, &run); run.Inspection != nil && encoded {
		c.inspected = true
		err = c.node.inspect(run.Inspection, info, c.body.Data(), c.stream)
	}
	returned = true
	return err
}

type intercepted struct {
	run  intercept.Run
	next Receiver
}

func (i *intercepted) Receive(c *Call) {
	if inspection := i.run.Inspection; inspection != nil {
		// Whether the call started is for the engine to say, never an inspector.
		if err := c.node.inspectEnd(inspection, c.method, c.reply, c.Err()); err != c.Err() { //nolint:errorlint // it is the same unless it was replaced
			c.err = status.Failure(err, c.err != nil && c.err.Unstarted)
		}
	}
	i.run.End(c.node.log, c.Err())
	i.next.Receive(c)
}

// intercept serves the call inside its service's chain. Run.End must follow.
func (in *Inbound) intercept(chain *Chain, run *intercept.Run) (reply *buffer.Buffer, err error) {
	n, end := in.conn.node, in.binding.endpoint
	info := CallInfo{Method: end.Method, Peer: in.conn.caller, Incoming: true}
	ctx, err := chain.Begin(in.ctx, info, run)
	if run.Inspection != nil {
		err = n.inspect(run.Inspection, info, in.request, in.stream)
	}
	if err == nil {
		reply, err = end.Handler.Serve(ctx, in)
	}
	if run.Inspection != nil {
		if err = n.inspectEnd(run.Inspection, end.Method, reply, err); err != nil {
			reply.Release()
			return nil, err
		}
	}
	return reply, err
}

// ServeDetached serves an encoded call inside the node's incoming chain and the service's own. Its peer is the caller of the handler that has ctx.
// Its error is NotExecuted only if an interceptor has refused the call, and never because the method passes on that of another call.
func (n *Node) ServeDetached(ctx context.Context, own Chain, m *desc.Method, request []byte, serve func(context.Context, []byte) ([]byte, error)) (response []byte, err error) {
	chain, info := n.config.Incoming.Then(own), CallInfo{Method: m, Incoming: true}
	refused := false
	defer func() {
		if err != nil && status.NotExecuted(err) != refused {
			err = status.Failure(err, refused)
		}
	}()
	if chain.Empty() {
		return serve(ctx, request)
	}
	if h := handlerctx.Of(ctx); h != nil {
		info.Peer = CallerOf(h)
	}
	var run intercept.Run
	outcome := error(status.Errorf(status.Internal, "the handler of %s panicked", m.FullName()))
	defer func() { run.End(n.log, outcome) }()
	ctx, err = chain.Begin(ctx, info, &run)
	if refused = err != nil; run.Inspection != nil {
		err = n.inspect(run.Inspection, info, request, nil)
	}
	if err == nil {
		response, err = serve(ctx, request)
	}
	if run.Inspection != nil {
		if err == nil {
			err = n.show(run.Inspection, m, schema.Response, response)
		}
		err = run.Inspection.End(n.log, err)
	}
	outcome = err
	return response, err
}
