package observe

import (
	"fmt"
	"io"
	"log/slog"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
)

type recorder struct{ events []string }

func (r *recorder) Begin(c *Call)          { r.events = append(r.events, "begin "+c.Get("k")) }
func (r *recorder) End(_ *Call, err error) { r.events = append(r.events, fmt.Sprint("end ", err)) }
func (r *recorder) Abandoned(c *Call)      { r.events = append(r.events, "abandoned "+c.Failure.Text) }
func (r *recorder) PeerGone(PeerState)     {}

// A faulty observer sets metadata and then panics.
type faulty struct{ recorder }

func (*faulty) Begin(c *Call) {
	c.Set("k", "v")
	c.Set("k", strings.Repeat("x", 100))
	panic("oops")
}

func TestEveryObserverHearsOfACallWhateverTheOthersDo(t *testing.T) {
	var log strings.Builder
	s := Observers{Log: logs.New(sched.System, slog.New(slog.NewTextHandler(&log, nil))), MaxMetadata: 50}
	Add(&s, new(faulty))
	r := Add(&s, new(recorder))
	if Add(&s, new(recorder)) != r {
		t.Error("a second observer of one type was added")
	}
	c := s.NewCall(time.Now())
	c.Begin()
	c.Abandon(status.Errorf(status.Canceled, "first"))
	c.Abandon(status.Errorf(status.Canceled, "second"))
	c.End(io.EOF)
	if got := strings.Join(r.events, ", "); got != "begin v, abandoned Canceled: first, end EOF" || !strings.Contains(log.String(), "oops") {
		t.Errorf("it heard %q, and the log has %q", got, log.String())
	}
}
