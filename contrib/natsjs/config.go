package natsjs

import (
	"cmp"
	"context"
	"log/slog"
	"regexp"
	"time"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Config describes a dispatcher on JetStream. The first client makes its streams.
// A later one is refused, with FailedPrecondition, if it has other Semantics or
// sets a limit or Replicas to something else.
type Config struct {
	// URL is the server's, or several with commas between them. It is required.
	URL string
	// Options are for the connection: credentials and TLS, for example.
	Options []nats.Option
	// Name tells the dispatcher from the others of its NATS account. It is up to 64
	// lower-case letters, digits, "-" and "_". The default is "default".
	Name string
	// Semantics cannot have an Order, because subscribers read independently.
	Semantics pubsub.Semantics

	// Past MaxBytes, MaxEvents or MaxAge, the stream drops its oldest events, and
	// subscriptions that had not got to them report a [pubsub.Loss] of unknown size.
	// MaxBytes is at least 2 MiB, and by default 1 GiB. The others have no default.
	MaxBytes  int64
	MaxEvents int64
	MaxAge    time.Duration
	// Replicas is how many servers of a cluster hold the streams. The default is 1.
	Replicas int

	// Log gets the connection's outages and errors, unless Options has handlers for
	// them, and the events that this client makes dead letters. The default is [slog.Default].
	Log *slog.Logger
}

const (
	defaultMaxBytes = 1 << 30
	// leastMaxBytes leaves room for the largest event.
	leastMaxBytes = 2 * events.MaxEvent
)

// The name becomes a folder on the server, whose file system may ignore case.
var dispatcherName = regexp.MustCompile(`^[a-z0-9_-]{1,64}$`)

func (c *Config) check() error {
	switch err := c.Semantics.Check(); {
	case err != nil:
		return err
	case c.Semantics.Order != pubsub.NotifyInAnyOrder:
		return rpc.Errorf(rpc.Unimplemented, "JetStream cannot honour Semantics.Order, since its subscribers read independently: use NotifyInAnyOrder")
	case c.URL == "":
		return rpc.Errorf(rpc.InvalidArgument, "Config.URL is empty")
	case !dispatcherName.MatchString(c.Name):
		return rpc.Errorf(rpc.InvalidArgument, `Config.Name %.80q is not up to 64 lower-case letters, digits, "-" and "_"`, c.Name)
	case c.MaxBytes != 0 && c.MaxBytes < leastMaxBytes:
		return rpc.Errorf(rpc.InvalidArgument, "Config.MaxBytes is %d, and the least is %d", c.MaxBytes, leastMaxBytes)
	case c.MaxEvents < 0, c.MaxAge < 0, c.Replicas < 0:
		return rpc.Errorf(rpc.InvalidArgument, "one of Config.MaxEvents, MaxAge and Replicas is negative")
	}
	return nil
}

// Connect opens a connection to NATS, as the component with that name. It fails
// if one attempt does. From then on the client reconnects by itself until it is closed.
//
// A new client takes a name over, and the old one ends with [pubsub.ErrReplaced].
// With the name "", the component is anonymous and ends with its client.
func Connect(ctx context.Context, config Config, name string) (*pubsub.Client, error) {
	config.Name = cmp.Or(config.Name, "default")
	if err := config.check(); err != nil {
		return nil, err
	}
	if err := events.CheckName("component's name", name); err != nil {
		return nil, err
	}
	var c *client
	err := loop.Blocking(func() error {
		s, err := openStore(ctx, config)
		if err != nil {
			return err
		}
		if c, err = newClient(ctx, s, name); err != nil {
			s.conn.Close()
		}
		return err
	})
	if err != nil {
		return nil, withCode("connecting to JetStream", cmp.Or(ctx.Err(), err))
	}
	return opaque.New[pubsub.Client](events.Backend(c)), nil
}
