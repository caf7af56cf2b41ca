package engine

import (
	"io"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/detour"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A lane writes a connection's queues to one of its transport's streams.
type lane struct {
	conn          *conn
	home          io.ReadWriter
	ordered, bulk bool // which queues it takes
	writer        sched.Signal

	// Guarded by the peer's lock.
	detour *detour.Lane // nil unless both sides have the feature
	// writing is set from when a write is taken until its writer or sender is back for the lock.
	writing bool
	missed  bool         // a write was not taken because writing was set
	spare   buffer.Chain // empty, for the next write
	rest    write        // what a sender has left to the writer
}

// A write is frames on their way to a road or, without one, to the lane's own stream.
type write struct {
	batch   buffer.Chain
	road    *detour.Road
	written int // bytes that writeEagerly has got rid of; the batch is then one buffer
}

// writeTo releases the batch.
func (w write) writeTo(stream io.Writer) (err error) {
	if gathering, ok := stream.(transport.GatheringLane); ok && len(w.batch) > 1 {
		err = gathering.WriteAll(w.batch.Pieces)
	} else {
		w.batch = w.batch.Join()
		_, err = stream.Write(w.batch[0].Bytes[w.written:])
	}
	w.batch.Release()
	return err
}

func newLanes(c *conn) []lane {
	streams := c.transport.Lanes()
	lanes := make([]lane, len(streams))
	for i, home := range streams {
		lanes[i].conn, lanes[i].home, lanes[i].ordered, lanes[i].bulk = c, home, i == 0, i == len(streams)-1
	}
	return lanes
}

func (l *lane) number() uint64 {
	if l.ordered {
		return 0
	}
	return 1
}

func (l *lane) stream(w write) io.Writer {
	if w.road != nil {
		return w.road.Stream()
	}
	return l.home
}

// take returns all that the lane should write now. It is called with the peer's lock held.
func (l *lane) take() (w write) {
	c := l.conn
	if l.missed = l.writing; l.writing || c.closed != nil {
		return w
	}
	if l.detour != nil && l.detour.Full() {
		w.batch = l.spare.Add(l.detour.Confirmation())
	} else {
		w = l.takeQueued()
	}
	if l.writing = len(w.batch) > 0; l.writing {
		l.spare = w.batch[:0]
	}
	return w
}

func (l *lane) takeQueued() (w write) {
	c := l.conn
	if w.batch = l.spare; l.ordered {
		w.batch, c.refusals = w.batch.Add(c.ordered.Take()), 0
		if c.batcher.Taken(); w.batch.Size() > maxUnsent {
			c.relieve()
		}
		c.noteLoad()
	}
	if l.bulk && !c.bulk.Empty() {
		w.batch = c.bulk.Gather(w.batch)
	}
	if l.detour != nil {
		w.batch, w.road = l.detour.Route(w.batch)
	}
	return w
}

// write is the lane's writer. It writes everything that is queued at once.
func (l *lane) write() {
	c := l.conn
	for open := true; open; {
		l.writer.Block("bytes to write")
		if l.ordered && c.batcher.ShouldYield() && (c.tuned || !c.node.host.Simulated()) {
			c.node.host.Yield()
		}
		var w write
		for w, open = l.first(); len(w.batch) > 0; w = l.next() {
			if err := w.writeTo(l.stream(w)); err != nil {
				l.fail(w.road, err)
			}
		}
	}
}

// first returns what the writer was woken for, and whether the connection is open.
func (l *lane) first() (w write, open bool) {
	l.conn.lock.Lock()
	defer l.conn.lock.Unlock()
	if w, l.rest = l.rest, (write{}); len(w.batch) == 0 {
		w = l.take()
	}
	return w, l.conn.closed == nil
}

// next ends a write, and returns the next one if the lane has more that nobody will wake it for.
func (l *lane) next() (w write) {
	l.conn.lock.Lock()
	defer l.conn.lock.Unlock()
	if l.writing = false; l.hasMore() {
		w = l.take()
	}
	return w
}

func (l *lane) hasMore() bool { return l.missed || l.bulk && !l.conn.bulk.Empty() }

// writeEagerly spares a lone call the time that it takes to wake the writer. It never waits.
func (l *lane) writeEagerly(w write) {
	done := false
	if stream, ok := l.stream(w).(transport.EagerLane); ok && len(w.batch) == 1 {
		w.written, done = stream.TryWrite(w.batch[0].Bytes)
	}
	c := l.conn
	c.lock.Lock()
	defer c.lock.Unlock()
	if done {
		w.batch.Release()
		l.writing = false
	} else {
		l.rest, l.missed = w, true // the writer cannot tell whether it was woken for more
	}
	if l.hasMore() {
		l.Wake()
	}
}

// fail ends a road that has failed or, if that is nil, the connection.
func (l *lane) fail(road *detour.Road, err error) {
	if road != nil {
		l.endRoad(road)
	} else {
		l.conn.close(status.Failure(err, false))
	}
}

// close is called with the peer's lock held, when the connection has ended.
func (l *lane) close() {
	if l.Wake(); l.detour != nil {
		l.detour.Close()
	}
}
