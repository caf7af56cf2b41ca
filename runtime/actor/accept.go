package actor

import (
	"errors"
	"fmt"

	"github.com/rpcgen/rpcgen/runtime/actor/internal/protocol"
)

// accept puts a batch into the mailboxes, and returns a receipt for each parcel that
// was not simply taken. The session is nil for a batch from this node.
func (in *inSessions) accept(parcels []protocol.Parcel, ses *inSession) (receipts []protocol.Receipt) {
	for i := range parcels {
		if receipt := in.acceptParcel(&parcels[i], ses); receipt.Status != protocol.Taken || receipt.Rejected != nil {
			receipt.Parcel = i
			receipts = append(receipts, receipt)
		}
	}
	return receipts
}

func (in *inSessions) acceptParcel(p *protocol.Parcel, ses *inSession) (receipt protocol.Receipt) {
	s := in.sys
	s.mu.Lock()
	defer s.mu.Unlock()
	k := key{Node: p.Node, Serial: p.Serial}
	if w, ok := s.places.get(k); ok && s.cells.get(k) == nil && w.Node.Incarnation != s.incarnation {
		return protocol.Receipt{Status: protocol.Moved, Place: w.Place}
	}
	for _, signal := range p.Signals {
		s.places.relocate(ID(signal.From).key(), signal.At)
		// Only Stop acts on a frozen actor. The other signals are sent again once it has thawed.
		if c := s.cells.get(k); c != nil && c.frozen && signal.Verb == protocol.Stop {
			c.handleSignal(signal, ses)
		}
	}
	c := s.cells.get(k)
	switch {
	case c == nil:
		for _, signal := range p.Signals {
			s.answerForAbsent(k, signal)
		}
		receipt.Status = protocol.Gone
		return receipt
	case c.frozen:
		receipt.Status = protocol.Frozen
	default:
		for _, signal := range p.Signals {
			c.handleSignal(signal, ses)
		}
		receipt = c.acceptMail(p)
	}
	if receipt.Status != protocol.Taken && ses != nil {
		ses.waiting[k] = true
	}
	return receipt
}

var errMalformed = errors.New("the mail is malformed")

// acceptMail needs the system's lock.
func (c *cell) acceptMail(p *protocol.Parcel) (receipt protocol.Receipt) {
	var mismatch, last error
	if label := c.kind.label(); p.Type != label.hash && p.Type != 0 {
		mismatch = label.mismatch()
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	for r, rest, ok := cutRecord(p.Mail); ok; r, rest, ok = cutRecord(rest) {
		var err error
		switch {
		case r.form == formDown:
			c.mu.Unlock()
			if down, err := protocol.DownCodec().Unmarshal(r.body); err == nil {
				c.handleEnd(tieKey{ID(down.Actor).key(), protocol.Monitor}, down.Reason)
			}
			c.mu.Lock()
		case mismatch != nil:
			err = mismatch
		case !c.full():
			if err = c.box.add(r.body); err != nil {
				err = fmt.Errorf("the actor's node cannot decode it: %w", err)
			}
		case c.refuse:
			err = ErrFull
		default:
			c.room.refuseBatch()
			receipt.Status = protocol.Full
			return receipt
		}
		if err != nil && err == last { //nolint:errorlint // only the very same error continues a run
			receipt.Rejected[len(receipt.Rejected)-1].Count++
		} else if err != nil {
			receipt.Rejected = append(receipt.Rejected, protocol.Rejection{First: receipt.Records, Count: 1, Reason: reasonOf(err)})
		}
		last = err
		receipt.Records++
	}
	return receipt
}
