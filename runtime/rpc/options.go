package rpc

import (
	"errors"
	"fmt"
	"log/slog"
	"math"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/limits"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/setup"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A NodeOption configures [NewNode].
type NodeOption struct {
	box[func(*setup.Settings) error]
}

func nodeOption(apply func(*setup.Settings)) NodeOption {
	return NodeOption{opaque.Of(func(s *setup.Settings) error {
		apply(s)
		return nil
	})}
}

// Logger sets where the node reports panics, stalls, refused connections and
// undelivered one-way calls. The default is [slog.Default].
func Logger(log *slog.Logger) NodeOption {
	return nodeOption(func(s *setup.Settings) { s.Log = log })
}

// Advertise sets what [Node.Addr] returns, for a node that others reach at
// another address than it listens at.
func Advertise(addr string) NodeOption {
	return nodeOption(func(s *setup.Settings) { s.Advertise = addr })
}

// MaxConnectionAge makes callers connect afresh after about this long, so that
// they spread over the servers behind one name. No call fails because of it,
// but the [Caller] peers of the old connection end.
func MaxConnectionAge(age time.Duration) NodeOption {
	return nodeOption(func(s *setup.Settings) { s.MaxConnectionAge = age })
}

// Timings say how patient a node is with its peers. A zero field keeps its
// default, and none may be over 24 hours. Peers need not agree on them.
type Timings struct {
	// Silence is how long a peer, the network or this process may pause without
	// ending a connection. A vanished peer is noticed at most 3 s later than that.
	// The default is 7 s, and the least 1 s.
	Silence time.Duration
	// Dial is how long a dial waits for an answer. The default is 5 s, and the least 1 ms.
	Dial time.Duration
	// Backoff is the longest wait between two dials of a peer. The waits double
	// from 50 ms up to it. The default is 2 s, and the least 1 ms.
	Backoff time.Duration
}

// Timing sets the node's timings.
func Timing(timings Timings) NodeOption {
	check := func(name string, d, least time.Duration) error {
		if d != 0 && (d < least || d > transport.MaxTiming) {
			return fmt.Errorf("rpc.Timing: %s is %v, and must be from %v to %v, or zero for the default", name, d, least, transport.MaxTiming)
		}
		return nil
	}
	return NodeOption{opaque.Of(func(s *setup.Settings) error {
		s.Timings = transport.Timings(timings)
		return errors.Join(
			check("Silence", timings.Silence, time.Second),
			check("Dial", timings.Dial, time.Millisecond),
			check("Backoff", timings.Backoff, time.Millisecond))
	})}
}

// An Undelivered is a one-way call that was queued and never acknowledged.
type Undelivered struct {
	To Member
	// Method is the full name, such as "kv.Store/Touch".
	Method string
	// Err tells, through [NotExecuted], a call that did not run from one that may have.
	Err error
}

// OnUndelivered runs hook on the node's loop for each [Undelivered] call, in
// place of the log entry.
func OnUndelivered(hook func(Undelivered)) NodeOption {
	return nodeOption(func(s *setup.Settings) {
		s.Undelivered = func(to engine.Member, method string, err error) { hook(Undelivered{Member(to), method, err}) }
	})
}

// Limits bound what a node takes on. A zero field keeps its default. At Handlers,
// ConnectionHandlers, QueuedBytes and Memory, senders that can wait are slowed. Going
// over any other limit fails one call with [ResourceExhausted].
type Limits struct {
	// Message is the size of one encoded request, response or stream item. The default is 64 MiB.
	Message int
	// Metadata is the encoded size of one request's or response's. The default is 16 KiB, the most 1 MiB.
	Metadata int
	// Handlers is how many run at once, parked ones included. The default is 131,072.
	// It is at most one for each KiB of Memory.
	Handlers int
	// ConnectionHandlers is how many of those one connection can have. The default is 32,768.
	ConnectionHandlers int
	// ConnectionStreams is how many streaming calls one connection can have served. The default is 16,384.
	ConnectionStreams int
	// QueuedBytes is how much may wait to be sent to one loop of one peer, with
	// 256 bytes added for each call. The default is 64 MiB.
	QueuedBytes int
	// Connections is how many the node accepts. The default is 32,768.
	Connections int
	// Memory is how many bytes of messages the node holds for all peers. One peer
	// gets at most half of what the others leave. The default is 1 GiB, or 8
	// times Message if that is more.
	Memory int
}

// Limit sets the node's limits.
func Limit(l Limits) NodeOption {
	return NodeOption{opaque.Of(func(s *setup.Settings) error {
		switch {
		case min(l.Message, l.Metadata, l.Handlers, l.ConnectionHandlers, l.ConnectionStreams, l.QueuedBytes, l.Connections, l.Memory) < 0:
			return fmt.Errorf("rpc.Limit: a limit is negative in %+v", l)
		case l.Message > math.MaxInt32/2:
			return fmt.Errorf("rpc.Limit: Message is %d, and can be at most %d", l.Message, math.MaxInt32/2)
		case l.Metadata > limits.MaxMetadata:
			return fmt.Errorf("rpc.Limit: Metadata is %d, and can be at most %d", l.Metadata, limits.MaxMetadata)
		}
		s.Limits = limits.Limits(l)
		return nil
	})}
}
