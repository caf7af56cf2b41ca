package detour

import (
	"bytes"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A side is one end of an ordered lane that is on a road. What it writes reaches the other at once.
type side struct {
	owner
	sched.Host
	transport.Conn
	lock           *sync.Mutex
	lane           *Lane
	road           *Road
	other          *side
	stalled        bool
	losses         int
	timers, atHome int
}

func (s *side) Wake()       { s.write(nil) }
func (s *side) Losses() int { return s.losses }
func (*side) Close(string)  {}

func (s *side) AfterFunc(d time.Duration, f func()) func() bool {
	s.timers++
	return s.Host.AfterFunc(d, f)
}

func (s *side) write(b *buffer.Buffer) {
	batch, road := s.lane.Route(buffer.Chain{}.Add(b))
	if len(batch) == 0 || road != nil && s.stalled || s.road.ended {
		return
	}
	if to := s.other.road; road != nil {
		to.Take(to.received + uint64(batch.Size()))
	} else {
		s.atHome++
	}
	var f frame.Frame
	for frames := frame.NewReader(bytes.NewReader(batch[0].Bytes)); frames.Read(&f) == nil; {
		if f.Kind == frame.Received {
			s.other.road.confirm(f.Size)
		}
	}
}

// call sends a request of this size and a small reply, and then waits.
func (s *side) call(size int, pause time.Duration) {
	s.write(encode(&frame.Frame{Kind: frame.Call, Payload: make([]byte, size)}))
	s.other.write(encode(&frame.Frame{Kind: frame.Reply}))
	s.wait(pause)
}

// wait is the only time that a test does not hold the lock.
func (s *side) wait(d time.Duration) {
	s.lock.Unlock()
	defer s.lock.Lock()
	time.Sleep(d)
	synctest.Wait()
}

func overRoad(t *testing.T, test func(caller *side)) {
	synctest.Test(t, func(*testing.T) {
		lock := new(sync.Mutex)
		lock.Lock()
		defer lock.Unlock()
		var sides [2]side
		for i := range sides {
			s := &sides[i]
			s.Host, s.lock, s.other = sched.System, lock, &sides[1-i]
			s.lane = NewLane(Config{Owner: s, Host: s, Lock: lock})
			s.road = s.lane.newRoad(1)
			s.lane.in, s.lane.out, s.road.conn = s.road, s.road, s
			s.road.startWatching()
		}
		test(&sides[0])
		sides[0].wait(3 * demandPeriod)
		if !sides[0].road.ended || !sides[1].road.ended {
			t.Error("a road without traffic stays open")
		}
	})
}

func TestSteadyCallsConfirmEachOtherAndKeepTheirRoad(t *testing.T) {
	overRoad(t, func(s *side) {
		for range 1000 {
			s.call(10, 50*time.Millisecond)
		}
		if alone := s.atHome + s.other.atHome; s.road.ended || s.other.road.ended || alone > 0 {
			t.Errorf("ended: %v and %v, with %d confirmations of their own", s.road.ended, s.other.road.ended, alone)
		}
	})
}

func TestAQuietRoadSetsNoTimerAndSendsNothing(t *testing.T) {
	overRoad(t, func(s *side) {
		s.call(10, 0) // a confirmation has just left, so the last one waits for a second check
		s.call(10, 4*checkPeriod)
		timers := s.timers + s.other.timers
		s.wait(demandPeriod / 2)
		if more, sent := s.timers+s.other.timers-timers, s.atHome+s.other.atHome; more > 0 || sent != 1 || s.other.road.ended {
			t.Errorf("%d more timers, %d confirmations of their own, ended: %v", more, sent, s.other.road.ended)
		}
	})
}

func TestARoadThatStalledWhileQuietEndsAfterTheNextCall(t *testing.T) {
	overRoad(t, func(s *side) {
		s.call(10, time.Second)
		s.stalled = true
		if s.call(10, minSilence); s.road.ended {
			t.Error("it has ended too soon")
		}
		if s.wait(checkPeriod); !s.road.ended {
			t.Error("it has not ended")
		}
	})
}

func TestALossEndsARoadThatWasQuietBeforeIt(t *testing.T) {
	for size, ends := range map[int]bool{10: true, enoughBytes: false} {
		overRoad(t, func(s *side) {
			s.call(size, checkPeriod)
			s.losses++
			if s.call(enoughBytes, checkPeriod); s.road.ended != ends {
				t.Errorf("with %d bytes, ended: %v", size, s.road.ended)
			}
		})
	}
}

func TestALossLeavesTheBulkLaneOnItsRoad(t *testing.T) {
	overRoad(t, func(s *side) {
		s.lane.config.Number = 1
		s.call(10, checkPeriod)
		s.losses++
		if s.call(10, checkPeriod); s.road.ended {
			t.Error("it has ended")
		}
	})
}
