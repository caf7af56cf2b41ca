package quic

import (
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"net"
	"slices"
	"testing"
	"testing/synctest"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/transport/direct"
)

type datagram struct {
	to   *net.UDPAddr
	text string
}

// A ledger cuts batches as the kernel does.
type ledger struct {
	direct.Datagrams
	sent  []datagram
	calls int
	fault error
}

func (l *ledger) WriteMsgUDP(b, control []byte, to *net.UDPAddr) (int, int, error) {
	if l.fault != nil {
		return 0, 0, l.fault
	}
	parts := slices.Collect(slices.Chunk(b, segmentSize(control, len(b))))
	if len(parts) > 64 || len(b) > 65507 {
		return 0, 0, unix.EINVAL
	}
	for _, part := range parts {
		l.sent = append(l.sent, datagram{to, string(part)})
	}
	l.calls++
	return len(b), len(control), nil
}

func segmented(size int) []byte {
	control := make([]byte, unix.CmsgSpace(2))
	header := (*unix.Cmsghdr)(unsafe.Pointer(&control[0]))
	header.Level, header.Type = unix.IPPROTO_UDP, unix.UDP_SEGMENT
	header.SetLen(unix.CmsgLen(2))
	binary.NativeEndian.PutUint16(control[unix.CmsgLen(0):], uint16(size))
	return control
}

func TestJoinedBatchesAreTheSameDatagramsInOrderAndInTime(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var (
			got, want ledger
			j         = joiner{wire: &got}
			source    = rand.NewChaCha8([32]byte{})
			random    = rand.New(source)
			peers     = []*net.UDPAddr{nil, {Port: 1}}
			to, size  = peers[0], 1200
		)
		for range 3000 {
			control, length := segmented(size), fullBatch/size*size
			switch random.IntN(30) {
			case 0:
				to = peers[random.IntN(2)]
			case 1:
				size = 1200 + random.IntN(253)
			case 2:
				control, length = nil, 40
			case 3, 4:
				length = 1 + random.IntN(length)
			}
			batch := make([]byte, length)
			_, _ = source.Read(batch)
			_, _, _ = want.WriteMsgUDP(batch, control, to)
			if err := j.write(batch, control, to); err != nil {
				t.Fatal(err)
			}
			clear(batch)
			// Nothing is held after a pause, or a batch that is not full.
			if pause := random.IntN(20) == 0; pause || length < fullBatch-maxDatagram {
				if pause {
					time.Sleep(maxHold)
					synctest.Wait()
				}
				if !slices.Equal(got.sent, want.sent) {
					t.Fatalf("%d datagrams are not the %d that were written", len(got.sent), len(want.sent))
				}
				got.sent, want.sent = nil, nil
			}
		}
		if got.calls > want.calls*2/3 {
			t.Errorf("%d batches took %d system calls", want.calls, got.calls)
		}
	})
}

// quic-go stops segmenting only when it is told that a device refuses to.
func TestAFailureThatLastsIsReportedByTheNextBatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var wire ledger
		j, batch := joiner{wire: &wire}, make([]byte, fullBatch/1200*1200)
		for range 2 {
			if err := j.write(batch, segmented(1200), nil); err != nil {
				t.Fatal(err)
			}
		}
		j.mu.Lock()
		wire.fault = unix.EIO
		j.mu.Unlock()
		time.Sleep(2 * maxHold)
		if err := j.write(batch, segmented(1200), nil); !errors.Is(err, unix.EIO) {
			t.Errorf("got %v, want %v", err, unix.EIO)
		}
	})
}
