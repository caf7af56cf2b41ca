package natsjs

import (
	"cmp"
	"log/slog"

	"github.com/nats-io/nats.go"

	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/sched"
)

func newLog(config Config) *slog.Logger {
	log, _ := logs.Throttled(sched.CurrentHost(), cmp.Or(config.Log, slog.Default()).With("dispatcher", config.Name))
	return log
}

// logging reports what happens to a connection. Without it, the NATS library
// writes its errors to standard error and keeps quiet about outages.
func logging(log *slog.Logger) nats.Option {
	return func(o *nats.Options) error {
		if o.AsyncErrorCB == nil {
			o.AsyncErrorCB = func(_ *nats.Conn, _ *nats.Subscription, err error) {
				log.Warn("rpcgen: NATS reports an error", "error", err)
			}
		}
		if o.DisconnectedErrCB == nil && o.DisconnectedCB == nil {
			o.DisconnectedErrCB = func(_ *nats.Conn, err error) {
				if err != nil {
					log.Warn("rpcgen: the connection to NATS broke", "error", err)
				}
			}
		}
		if o.ReconnectedCB == nil {
			o.ReconnectedCB = func(c *nats.Conn) { log.Info("rpcgen: the connection to NATS is back", "peer", c.ConnectedAddr()) }
		}
		return nil
	}
}
