package quic

import (
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"testing"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

func TestARepeatIsOneDatagramOfTheLastWriteToThatPeer(t *testing.T) {
	var wire ledger
	j, peer, other := joiner{wire: &wire}, &net.UDPAddr{Port: 1}, &net.UDPAddr{Port: 2}
	last, first := j.remember(peer), strings.Repeat("a", 1200)
	last.repeat() // there is nothing yet
	batch := []byte(first + strings.Repeat("b", 1200))
	if err := errors.Join(j.write([]byte("old"), nil, peer), j.write(batch, segmented(1200), peer), j.write([]byte("other"), nil, other)); err != nil {
		t.Fatal(err)
	}
	clear(batch)
	last.repeat()
	if got := wire.sent[4:]; !slices.Equal(got, []datagram{{peer, first}}) {
		t.Errorf("repeated %.40v", got)
	}
	if last.forget(); len(j.last) > 0 {
		t.Error("the datagram is still kept")
	}
}

func TestQuicGoHearsOnlyOfAClosedSocketAndOfBatchesThatCannotBeCut(t *testing.T) {
	for _, c := range []struct {
		fault    error
		control  []byte
		reported bool
	}{
		{unix.ENOBUFS, nil, false},
		{unix.EINVAL, segmented(1200), false},
		{unix.EIO, nil, false},
		{unix.EIO, segmented(1200), true},
		{net.ErrClosed, nil, true},
	} {
		s := socket{out: joiner{wire: &ledger{fault: c.fault}}}
		if _, _, err := s.WriteMsgUDP(make([]byte, 1200), c.control, nil); (err != nil) != c.reported {
			t.Errorf("%v with %d bytes of control: got %v", c.fault, len(c.control), err)
		}
	}
}

// A faultyReader gives its outcomes in order. Nil stands for a datagram.
type faultyReader struct {
	direct.Datagrams
	outcomes []error
}

func (r *faultyReader) ReadMsgUDPAddrPort(b, _ []byte) (n, controlSize, flags int, from netip.AddrPort, err error) {
	err, r.outcomes = r.outcomes[0], r.outcomes[1:]
	return copy(b, "datagram"), 0, 0, from, err
}

func TestReadingGoesOnUntilTheSocketIsClosed(t *testing.T) {
	s := socket{wire: &faultyReader{outcomes: []error{unix.ENOMEM, unix.EHOSTUNREACH, nil, net.ErrClosed}}, buffer: make([]byte, maxDatagram)}
	messages := []ipv4.Message{{Buffers: [][]byte{make([]byte, maxDatagram)}}}
	if n, err := s.ReadBatch(messages, 0); n != 1 || err != nil {
		t.Errorf("got %d datagrams and %v", n, err)
	}
	if _, err := s.ReadBatch(messages, 0); !errors.Is(err, net.ErrClosed) {
		t.Errorf("got %v", err)
	}
}
