// Package upstream carries a node's calls to a gRPC server, through grpc-go.
package upstream

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net/url"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/backoff"
	"google.golang.org/grpc/connectivity"
	grpcstatus "google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/transport"
)

const (
	// streamWindow is how much of one response grpc-go holds for a slow reader. A
	// fixed window also turns off the pings with which grpc-go would measure the path.
	streamWindow = 1 << 20
	// grpc-go returns the connection's credit as bytes arrive, so this holds no memory.
	connWindow = 1 << 30
	// statusRoom is what a response's headers may hold beyond its metadata.
	statusRoom = 2 << 20
)

// Config says how to connect.
type Config struct {
	TLS     *tls.Config // nil for plain text
	Options []grpc.DialOption
}

// A client is the engine's connection to a server. When the server sends it away, or it breaks, the engine
// dials afresh, and grpc-go makes a spare connection for the few calls that were already on their way here.
type client struct {
	conn        *grpc.ClientConn
	tracker     *tracker
	maxMetadata int
}

func (*client) Protocol() string { return "gRPC" }
func (c *client) Close()         { _ = c.conn.Close() } // only a second Close fails

// Dial waits for the server's settings. Only they show that it speaks HTTP/2 and
// has accepted the client's certificate, and no call is at stake until then.
func Dial(ctx context.Context, n *engine.Node, a Address, config Config) (transport.Conn, error) {
	limit := 2 * n.Timings().Dial // as a node has for its handshake and its greeting together
	ctx, cancel := context.WithTimeoutCause(ctx, limit, fmt.Errorf("no answer within %v", limit))
	defer cancel()
	via := newConnector(a, config.TLS, n.Timings(), transport.Resolver(ctx))
	c := &client{tracker: &tracker{connector: via}, maxMetadata: n.Limits().Metadata}
	options := []grpc.DialOption{
		grpc.WithContextDialer(via.dial), grpc.WithTransportCredentials(via), grpc.WithStatsHandler(c.tracker),
		grpc.WithDisableRetry(), grpc.WithIdleTimeout(0), grpc.WithNoProxy(),
		grpc.WithConnectParams(grpc.ConnectParams{Backoff: backoff.DefaultConfig, MinConnectTimeout: limit}),
		grpc.WithInitialWindowSize(streamWindow), grpc.WithInitialConnWindowSize(connWindow),
		grpc.WithMaxHeaderListSize(uint32(n.Limits().Metadata + statusRoom)),
		grpc.WithDefaultCallOptions(grpc.MaxCallRecvMsgSize(n.Limits().Message)),
	}
	if a.authority != "" || a.socket != "" {
		options = append(options, grpc.WithAuthority(cmp.Or(a.authority, "localhost")))
	}
	target := url.URL{Scheme: "passthrough", Path: "/" + a.place}
	options = append(append(options, config.Options...), grpc.WithDefaultCallOptions(grpc.ForceCodec(passThrough{})))
	conn, err := grpc.NewClient(target.String(), options...)
	if err != nil {
		return nil, err
	}
	c.conn = conn
	if err := c.connect(ctx, via); err != nil {
		c.Close()
		return nil, err
	}
	usable, retire := context.WithCancel(context.Background())
	go func() {
		conn.WaitForStateChange(usable, connectivity.Ready)
		retire()
	}()
	seen := via.seen()
	return n.UpstreamConn(c, engine.UpstreamInfo{Identity: seen.identity, Incarnation: a.incarnation(seen.remote), Usable: usable}), nil
}

func (c *client) connect(ctx context.Context, via *connector) error {
	c.conn.Connect()
	for {
		switch state := c.conn.GetState(); {
		case ctx.Err() != nil:
			return context.Cause(ctx)
		case state == connectivity.TransientFailure:
			return c.whyDown(ctx, via)
		case state == connectivity.Ready, state == connectivity.Idle && via.seen().remote != nil: // it has come and gone
			return nil
		default:
			c.conn.WaitForStateChange(ctx, state)
		}
	}
}

func (c *client) whyDown(ctx context.Context, via *connector) error {
	if deadline, _ := ctx.Deadline(); time.Until(deadline) <= 0 {
		<-ctx.Done() // grpc-go's timer was the quicker
		return context.Cause(ctx)
	}
	if err := via.seen().err; err != nil {
		return err
	}
	// The program's own dialer or credentials have failed. Only a call is told why, and this one has no request.
	_, err := c.conn.NewStream(&attempts{Context: ctx}, new(grpc.StreamDesc), "/grpc.health.v1.Health/Check", grpc.WaitForReady(false))
	if err == nil {
		return nil // a second try has got through
	}
	return errors.New(grpcstatus.Convert(err).Message())
}
