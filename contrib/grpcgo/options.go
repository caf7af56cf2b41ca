package grpcgo

import (
	"fmt"
	"math"
	"net/url"
	"reflect"
	"slices"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/tap"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// limits are the largest messages that one side takes and sends. The node's limit applies too.
type limits struct{ receive, send int }

// defaultLimits are grpc-go's.
var defaultLimits = limits{receive: 4 << 20, send: math.MaxInt32}

// warn tells of a limit that the node's own makes moot. One that no node could reach only means "any size".
func (l limits) warn(n *engine.Node) {
	for _, size := range []int{l.receive, l.send} {
		if size > n.MaxMessage() && size <= math.MaxInt32/2 {
			n.Log().Warn("grpcgo: an option allows larger messages than the node does; raise Message with rpc.Limit", "option", size, "node", n.MaxMessage())
		}
	}
}

type serviceOptions struct {
	grpc.EmptyServerOption
	options []rpc.ServiceOption
}

// ServiceOptions returns an option of [NewRegistrar] that gives each of its
// services these options of rpcgen's, such as [rpc.Allow].
func ServiceOptions(options ...rpc.ServiceOption) grpc.ServerOption {
	return serviceOptions{options: slices.Clone(options)}
}

const (
	useCredentials = "the node secures its connections; remove it, and give rpc.NewNode a key or rpc.TLS"
	noTuning       = "it tunes HTTP/2, and a node sizes its own buffers and windows; remove it"
	useTimings     = "connections belong to the node; see rpc.Timing and rpc.MaxConnectionAge"
	useMetadata    = "set Metadata with rpc.Limit on the node"
)

type serverSettings struct {
	unary  grpc.UnaryServerInterceptor
	stream grpc.StreamServerInterceptor
	tap    tap.ServerInHandle
	stats  statsHandlers
	codec  codec // nil unless one is forced
	limits limits
}

var serverRefusals = []refusal{
	{"creds", "grpc.Creds", useCredentials},
	{"cp", "grpc.RPCCompressor", "a response is compressed if its caller asks; give the client grpc.UseCompressor"},
	{"keepaliveParams keepalivePolicy connectionTimeout", "grpc.KeepaliveParams, KeepaliveEnforcementPolicy or ConnectionTimeout", useTimings},
	{"maxConcurrentStreams", "grpc.MaxConcurrentStreams", "set ConnectionHandlers with rpc.Limit on the node"},
	{"maxHeaderListSize", "grpc.MaxHeaderListSize", useMetadata},
	{"unknownStreamDesc", "grpc.UnknownServiceHandler", "a node serves only the services that are registered"},
	{"waitForHandlers", "grpc.WaitForHandlers", "Node.Shutdown waits for handlers"},
	{"numServerWorkers", "grpc.NumStreamWorkers", "a node runs its own goroutines; remove it"},
	{"initialWindowSize initialConnWindowSize staticWindowSize", "an option for a window's size", noTuning},
	{"writeBufferSize readBufferSize sharedWriteBuffer headerTableSize bufferPool", "an option for buffers", noTuning},
}

// stoppedServer returns a server that holds the options, and has no goroutines.
func stoppedServer(options ...grpc.ServerOption) *grpc.Server {
	s := grpc.NewServer(options...)
	s.Stop()
	return s
}

func readServerOptions(options []grpc.ServerOption) (serverSettings, error) {
	s, c := serverSettings{limits: defaultLimits}, changes{}
	c.compare(private(stoppedServer(), "opts", reflect.Struct), private(stoppedServer(options...), "opts", reflect.Struct))
	c.drop("chainUnaryInts", "chainStreamInts") // grpc-go has joined them into the next two
	c.drop("dc")                                // a node always inflates
	take(c, "unaryInt", &s.unary)
	take(c, "streamInt", &s.stream)
	take(c, "inTapHandle", &s.tap)
	take(c, "statsHandlers", &s.stats.all)
	take(c, "maxReceiveMessageSize", &s.limits.receive)
	take(c, "maxSendMessageSize", &s.limits.send)
	take(c, "codec", &s.codec)
	return s, c.refuse(serverRefusals)
}

type dialSettings struct {
	credentials          []credentials.PerRPCCredentials
	stats                statsHandlers
	userAgent, authority string
	noRetries, compress  bool
}

var dialRefusals = []refusal{
	{"TransportCredentials CredsBundle", "grpc.WithTransportCredentials or WithInsecure", useCredentials},
	{"KeepaliveParams bs minConnectTimeout idleTimeout", "grpc.WithKeepaliveParams, WithConnectParams or WithIdleTimeout", useTimings},
	{"block returnLastError timeout FailOnNonTempDialError", "grpc.WithBlock and its like", "call Peer.Connect, or use grpc.WaitForReady"},
	{"defaultServiceConfig defaultServiceConfigRawJSON maxCallAttempts", "a service config", "a group balances calls, rpc.With sets a timeout, and an interceptor can retry"},
	{"resolvers Dialer", "grpc.WithResolvers or WithContextDialer", "the target says where calls go; see cluster.DNS, and package rpctest for tests"},
	{"MaxHeaderListSize", "grpc.WithMaxHeaderListSize", useMetadata},
	{"InitialWindowSize InitialConnWindowSize StaticWindowSize", "an option for a window's size", noTuning},
	{"WriteBufferSize ReadBufferSize SharedWriteBuffer BufferPool", "an option for buffers", noTuning},
}

// unusedCredentials satisfy grpc.NewClient, and differ from any that a program can have.
type unusedCredentials struct {
	credentials.TransportCredentials
}

// closedClient returns a connection that holds the options and runs its interceptors, but has no goroutines and never dials.
func closedClient(addr string, options ...grpc.DialOption) (*grpc.ClientConn, error) {
	target := url.URL{Scheme: "passthrough", Path: "/" + addr} // which escapes an IPv6 zone
	unused := grpc.WithTransportCredentials(unusedCredentials{credentials.NewTLS(nil)})
	cc, err := grpc.NewClient(target.String(), append([]grpc.DialOption{unused}, options...)...)
	if err != nil {
		return nil, err
	}
	return cc, cc.Close()
}

func readDialOptions(n *engine.Node, cc *grpc.ClientConn) (s dialSettings, _ error) {
	defaults, err := closedClient(groupName)
	if err != nil {
		return s, err
	}
	c := changes{}
	c.compare(private(defaults, "dopts", reflect.Struct), private(cc, "dopts", reflect.Struct))
	c.drop("unaryInt", "streamInt", "chainUnaryInts", "chainStreamInts")                         // cc runs them
	c.drop("disableServiceConfig", "disableHealthCheck", "useProxy", "enableLocalDNSResolution") // a node works that way
	s.compress = c["cp"] != nil || c["compressorV0"] != nil
	c.drop("cp", "compressorV0", "dc")
	var perCall []grpc.CallOption
	take(c, "callOptions", &perCall)
	take(c, "PerRPCCredentials", &s.credentials)
	take(c, "StatsHandlers", &s.stats.all)
	take(c, "UserAgent", &s.userAgent)
	take(c, "authority", &s.authority)
	take(c, "disableRetry", &s.noRetries)
	var tried callSettings
	if err := tried.read(perCall); err != nil {
		return s, err
	}
	tried.limits.warn(n)
	return s, c.refuse(dialRefusals)
}

func mustAccept(function string, err error) {
	if err != nil {
		panic(fmt.Sprintf("grpcgo.%s: %v", function, err))
	}
}
