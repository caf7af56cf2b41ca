package quic

import "net"

// A lastDatagram is a copy of the last one that went to a peer. If that was lost,
// the copy is news to the peer, whose acknowledgement ends quic-go's back-off.
// If not, the peer discards it. It is guarded by its joiner.
type lastDatagram struct {
	joiner        *joiner
	to            *net.UDPAddr
	data, control []byte
}

// remember keeps the last datagram for to, which quic-go must pass as the same pointer.
func (j *joiner) remember(to *net.UDPAddr) *lastDatagram {
	j.mu.Lock()
	defer j.mu.Unlock()
	if j.last == nil {
		j.last = map[*net.UDPAddr]*lastDatagram{}
	}
	j.last[to] = &lastDatagram{joiner: j, to: to}
	return j.last[to]
}

// note keeps one datagram of a batch.
func (d *lastDatagram) note(batch, control []byte) {
	if len(batch) > maxDatagram {
		batch = batch[:min(segmentSize(control, len(batch)), len(batch))]
	}
	d.data, d.control = append(d.data[:0], batch...), append(d.control[:0], control...)
}

func (d *lastDatagram) repeat() {
	d.joiner.mu.Lock()
	defer d.joiner.mu.Unlock()
	if len(d.data) > 0 {
		_, _, _ = d.joiner.wire.WriteMsgUDP(d.data, d.control, d.to) // a failure is one more loss
	}
}

func (d *lastDatagram) forget() {
	d.joiner.mu.Lock()
	defer d.joiner.mu.Unlock()
	if d.joiner.last[d.to] == d {
		delete(d.joiner.last, d.to)
	}
}
