package jetstream

import (
	"context"
	"log/slog"
	"testing"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
)

// messages is a log handler that passes on each record's level and message.
type messages chan string

func (messages) Enabled(context.Context, slog.Level) bool { return true }
func (m messages) WithAttrs([]slog.Attr) slog.Handler     { return m }
func (m messages) WithGroup(string) slog.Handler          { return m }

func (m messages) Handle(_ context.Context, r slog.Record) error {
	select {
	case m <- r.Level.String() + " " + r.Message:
	default:
	}
	return nil
}

func TestAnOutageIsLogged(t *testing.T) {
	t.Parallel()
	log := make(messages, 16)
	c := newBroker(t).connect(t, natsjs.Config{Log: slog.New(log)}, "c")
	expect := func(want string) {
		t.Helper()
		select {
		case got := <-log:
			if got != want {
				t.Errorf("got %q, want %q", got, want)
			}
		case <-c.ctx.Done():
			t.Fatalf("no %q", want)
		}
	}
	c.cut()
	expect("WARN rpcgen: the connection to NATS broke")
	c.mend()
	expect("INFO rpcgen: the connection to NATS is back")
}
