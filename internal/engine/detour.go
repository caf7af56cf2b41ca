package engine

import (
	"cmp"
	"errors"

	"github.com/rpcgen/rpcgen/internal/detour"
	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// maxKept bounds what a lane keeps until the peer confirms it, and so its bytes for each round trip.
const maxKept = 32 << 20

// offersDetours reports whether this side announces the feature.
func (c *conn) offersDetours() bool {
	return c.node.config.DialRoad != nil && len(c.lanes) > 1
}

// allowDetours is called with the peer's lock held, once its greeting is known.
func (c *conn) allowDetours() {
	if !c.offersDetours() || c.theirs.Features&frame.FeatureDetour == 0 {
		return
	}
	for i := range c.lanes {
		l := &c.lanes[i]
		l.detour = detour.NewLane(detour.Config{Owner: l, Host: c.node.host, Lock: c.lock, Home: c.transport, Number: i, Dials: c.dialer != nil})
	}
}

// Send, Wake, MayKeep and Dial implement detour.Owner.
func (l *lane) Send(f *frame.Frame) { l.conn.send(f) }
func (l *lane) Wake()               { l.conn.lock.raise(&l.writer) }
func (l *lane) MayKeep() int        { return min(maxKept, l.conn.credit.Budget) }

func (l *lane) Dial(road *detour.Road) {
	c, n := l.conn, l.conn.node
	n.host.Go(sched.Plumbing, func() {
		a, _ := dial.ParseAddress(c.dialer.addr) // it has been dialled
		dialled, err := n.config.DialRoad(transport.Expect(n.ctx, a.Identity), a.HostPort, c.transport)
		if err == nil {
			frames := frame.NewReader(dialled.Lanes()[0])
			if err = l.join(road, dialled, frames); err == nil {
				l.serveRoad(road, dialled, frames)
				return
			}
			dialled.Close(err.Error())
		}
		c.debug("rpcgen: a lane stays on QUIC, because TCP failed", "error", err)
		l.endRoad(road)
	})
}

// join has the peer take dialled as a road. Only the same identity and run may answer.
func (l *lane) join(road *detour.Road, dialled transport.Conn, frames *frame.Reader) error {
	c, n := l.conn, l.conn.node
	hangUp := func() { n.host.Go(sched.Plumbing, func() { dialled.Close("no answer came") }) }
	defer n.host.AfterFunc(n.config.Timings.Dial, hangUp)()
	defer n.host.OnDone(n.ctx, hangUp)()
	if identity, err := n.config.Identify(dialled.PeerCertificates()); err != nil || identity != c.identity {
		return cmp.Or(err, errors.New("another identity answered"))
	}
	g := frame.Greeting{Incarnation: n.incarnation, Session: c.dialer.addr, Epoch: c.serial}
	f := frame.Frame{Kind: frame.Join, Window: l.number(), Method: road.Number(), Size: c.theirs.Incarnation, Payload: g.Encode()}
	if _, err := dialled.Lanes()[0].Write(f.Append(nil)); err != nil {
		return err
	}
	if err := frames.Read(&f); err != nil || f.Kind != frame.Join {
		return cmp.Or(err, frame.ErrMalformed)
	}
	return nil
}

// acceptRoad serves a connection that has begun with f as a road.
func (n *Node) acceptRoad(accepted transport.Conn, identity export.Identity, f *frame.Frame, frames *frame.Reader) {
	if err := transport.Affordable(accepted); err != nil {
		accepted.Close(err.Error())
		n.log.Debug("rpcgen: a lane stays on QUIC", "peer", accepted.RemoteAddr(), "error", err)
		return
	}
	l, road := n.findRoad(identity, f)
	if road == nil {
		accepted.Close("it belongs to no connection here")
		return
	}
	// If this fails, so does the first read.
	_, _ = accepted.Lanes()[0].Write((&frame.Frame{Kind: frame.Join}).Append(nil))
	l.serveRoad(road, accepted, frames)
}

// findRoad returns no road unless join names this run, and a connection of the same peer.
func (n *Node) findRoad(identity export.Identity, join *frame.Frame) (*lane, *detour.Road) {
	g, err := frame.ReadGreeting(join.Payload)
	n.mu.Lock()
	c := n.sessions[session{identity.Name, g.Incarnation, g.Session}]
	n.mu.Unlock()
	if err != nil || join.Size != n.incarnation || c == nil || c.identity != identity || c.theirs.Epoch != g.Epoch {
		return nil, nil
	}
	c.lock.Lock()
	defer c.lock.Unlock()
	l := c.laneWithDetours(join.Window)
	if l == nil {
		return nil, nil
	}
	return l, l.detour.Accept(join.Method)
}

// laneWithDetours returns the lane with this number, or nil unless it can take detours.
func (c *conn) laneWithDetours(number uint64) *lane {
	if number >= uint64(len(c.lanes)) || c.lanes[number].detour == nil {
		return nil
	}
	return &c.lanes[number]
}

// hasRoad is called with the peer's lock held.
func (c *conn) hasRoad() bool {
	for i := range c.lanes {
		if d := c.lanes[i].detour; d != nil && d.HasRoad() {
			return true
		}
	}
	return false
}

// serveRoad opens a road, and reads it until it ends.
func (l *lane) serveRoad(road *detour.Road, by transport.Conn, frames *frame.Reader) {
	c := l.conn
	c.lock.Lock()
	open := road.Open(by)
	c.lock.Unlock()
	if open {
		c.debug("rpcgen: a lane has moved to TCP", "lane", l.number())
		frames.ResetOffset()
		c.read(l, frames, road)
	}
}

func (l *lane) endRoad(road *detour.Road) {
	l.conn.lock.Lock()
	defer l.conn.lock.Unlock()
	road.End()
}

func (r *reading) onDetourFrame(f *frame.Frame) error {
	l := r.laneWithDetours(f.Window)
	marker := f.Kind == frame.Detour || f.Kind == frame.Return
	if l == nil || marker && (l != r.lane || r.road != nil) {
		return frame.ErrMalformed
	}
	return l.detour.Handle(f, r.frames)
}
