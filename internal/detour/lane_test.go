package detour

import (
	"bytes"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// An owner never writes the frames that it is sent, like one whose ordered lane is full.
type owner struct {
	mayKeep int
	woken   bool
}

func (*owner) Send(*frame.Frame) {}
func (*owner) Dial(*Road)        {}
func (o *owner) Wake()           { o.woken = true }
func (o *owner) MayKeep() int    { return o.mayKeep }

type timeless struct{ sched.Host }

func (timeless) AfterFunc(time.Duration, func()) func() bool { return func() bool { return true } }

// onRoad returns a lane that has moved to a road in both directions.
func onRoad() (*Lane, *owner) {
	o := &owner{mayKeep: buffer.MinBudget}
	l := NewLane(Config{Owner: o, Host: timeless{}})
	l.out = l.newRoad(1)
	l.in = l.out
	return l, o
}

// fill sends writes of this size, in buffers with this room, until the lane is full. It returns the bytes sent.
func fill(l *Lane, size, room int) (sent uint64) {
	for ; !l.Full(); sent += uint64(size) {
		batch, _ := l.Route(buffer.Chain{buffer.New(room).Append(make([]byte, size))})
		batch.Release()
	}
	return sent
}

func TestAConfirmationWakesAWriterWhoseLimitHasGrown(t *testing.T) {
	l, o := onRoad()
	sent := fill(l, 64<<10, 64<<10)
	o.mayKeep = 1 << 30
	if err := l.Handle(l.marker(frame.Received, l.out, sent), nil); err != nil || !o.woken {
		t.Errorf("woken: %v, error: %v", o.woken, err)
	}
}

func TestALaneIsNotFullBeforeAConfirmationIsDue(t *testing.T) {
	l, _ := onRoad()
	if sent := fill(l, 16<<10, 64<<10); sent < confirmEvery {
		t.Errorf("it is full after %d bytes", sent)
	}
}

func TestTwoFullLanesFreeEachOther(t *testing.T) {
	a, ownerOfA := onRoad()
	b, _ := onRoad()
	fill(a, 64<<10, 64<<10)
	if a.in.Take(fill(b, 64<<10, 64<<10)); !ownerOfA.woken {
		t.Fatal("the writer was not woken to confirm")
	}
	var f frame.Frame
	home := frame.NewReader(bytes.NewReader(a.Confirmation().Data()))
	if err := home.Read(&f); err != nil {
		t.Fatal(err)
	}
	if err := b.Handle(&f, home); err != nil || b.Full() {
		t.Errorf("full: %v, error: %v", b.Full(), err)
	}
	if a.Confirmation() != nil {
		t.Error("it confirms the same bytes again")
	}
}

type path struct {
	transport.Conn
	roundTrip time.Duration
}

func (p path) LeastRoundTrip() time.Duration { return p.roundTrip }

func TestOnlyTheBulkLaneTakesARoadToAFarPeer(t *testing.T) {
	for _, c := range []struct {
		lane      int
		roundTrip time.Duration
		dials     bool
	}{{0, time.Millisecond, true}, {0, 2 * time.Millisecond, false}, {1, time.Second, true}} {
		l := NewLane(Config{Owner: &owner{}, Home: path{roundTrip: c.roundTrip}, Number: c.lane, Dials: true})
		if l.Route(buffer.Chain{buffer.Of(make([]byte, enoughBytes))}); (l.latest != nil) != c.dials {
			t.Errorf("%+v: got the opposite", c)
		}
	}
}
