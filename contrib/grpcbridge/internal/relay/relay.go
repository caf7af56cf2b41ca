// Package relay joins a node to another protocol through hidden nodes, over connections in memory. So queues,
// credit, streams, failover and draining are the same code as for any peer, at the price of a second pass through the engine.
//
// For calls out, the hidden node's every handler forwards its call. For calls in, the hidden node is the caller.
package relay

import (
	"context"
	"crypto/x509"
	"io"
	"net"
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Bridge connects to a server of another protocol. It gives up by itself on one that does not answer.
type Bridge func(ctx context.Context, hostPort string, most limits.Limits, timings transport.Timings) (Foreign, error)

// A Foreign is a Bridge's connection.
type Foreign interface {
	// Server returns a number other than zero that is the same for all
	// connections to one server, and the name that the server has proved, if any.
	Server() (incarnation uint64, identity string)
	// Forward makes the call, on a goroutine of its own.
	Forward(ctx context.Context, call *Forwarded) error
	// Usable ends when new calls should take a new connection.
	Usable() context.Context
	Close()
}

// maxForwarded is how many unary calls a connection forwards at once. A bridge is
// far slower than its callers, and the rest keep their credit while they wait.
const maxForwarded = 4096

// A Relay is the hidden node at the far end of all of one node's bridged connections.
type Relay struct {
	once sync.Once
	node *engine.Node
}

// Dialer returns the dialer that connects through bridge.
func (r *Relay) Dialer(scheme string, bridge Bridge) setup.Dialer {
	return func(ctx context.Context, n *engine.Node, hostPort string) (transport.Conn, error) {
		foreign, err := bridge(ctx, hostPort, n.Limits(), n.Timings())
		if err != nil {
			return nil, err
		}
		r.once.Do(func() {
			most := n.Limits()
			r.node = hiddenNode(n, engine.Config{
				Limits:    limits.Limits{Message: most.Message, Metadata: most.Metadata, Memory: most.Memory},
				Transport: noTransport{}, Resolve: resolve,
			})
		})
		near, far := net.Pipe()
		shared := &crossing{addr: scheme + "://" + hostPort, foreign: foreign, hangUp: sync.OnceFunc(func() {
			_, _ = near.Close(), far.Close() // a pipe's cannot fail
			foreign.Close()
		})}
		incarnation, identity := foreign.Server()
		// Even a broken connection is drained, because each call knows best whether it was sent.
		r.node.Accept(&end{shared, far, engine.Local{Identity: identity, Usable: foreign.Usable(), MaxUnary: maxForwarded}})
		return &end{shared, near, engine.Local{Identity: identity, Incarnation: incarnation, Declaring: shared.note}}, nil
	}
}

// hiddenNode returns a node that closes after n. Were it first, n's calls would fail with the wrong error.
func hiddenNode(n *engine.Node, config engine.Config) *engine.Node {
	config.Host, config.Log = n.Host(), n.Log().Logger
	hidden := engine.NewNode(config)
	n.Go(func(context.Context) {
		n.Ended().Block("the node to close")
		hidden.Close()
	})
	return hidden
}

// noTransport is for a node that neither listens nor dials.
type noTransport struct{ transport.Transport }

func (noTransport) Close() {}

// A crossing is a connection between a node and its relay.
type crossing struct {
	addr    string
	foreign Foreign
	hangUp  func()
	methods sync.Map // by full name, because a declaration does not give a method's shape
}

func (x *crossing) note(m *desc.Method) { x.methods.LoadOrStore(m.FullName(), m) }

// resolve gives every method that the node declares a handler that forwards it.
func resolve(caller *engine.Peer, d frame.Declaration) *engine.Export {
	x, _ := caller.LocalConn().(*end)
	noted, _ := x.methods.Load(d.Service + "/" + d.Method)
	m, _ := noted.(*desc.Method)
	spec := m.MethodSpec
	if spec.Shape == desc.OneWay {
		spec.Shape = desc.Unary // only the server's reply shows that the call has started
	}
	forwarded := desc.NewMethod(spec)
	spec.Service = &desc.Service{Name: d.Service} // without a schema, for the server judges the messages
	return caller.Node().NewExport(spec.Service, engine.Mode{Parallel: true}, engine.ServiceOptions{}, []engine.Handler{{
		Method: desc.NewMethod(spec),
		Serve: func(ctx context.Context, in *engine.Inbound) (*buffer.Buffer, error) {
			return forward(ctx, x.foreign, &Forwarded{in: in, method: forwarded})
		},
	}})
}

// An end is the connection at one end of a crossing.
type end struct {
	*crossing
	pipe  net.Conn
	local engine.Local
}

func (e *end) Local() *engine.Local                  { return &e.local }
func (e *end) Lanes() []io.ReadWriter                { return []io.ReadWriter{e.pipe} }
func (e *end) KeepsAlive() bool                      { return true }
func (e *end) RemoteAddr() string                    { return e.addr }
func (e *end) PeerCertificates() []*x509.Certificate { return nil }
func (e *end) Close(string)                          { e.hangUp() }
