package quic

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"math"
	"net"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"golang.org/x/net/ipv4"
	"golang.org/x/sys/unix"
)

func listenUDP(t *testing.T) *net.UDPConn {
	udp, err := net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { udp.Close() })
	return udp
}

func TestSmallBuffersAreReportedOnceWithTheRemedy(t *testing.T) {
	const quicGoSwitch = "QUIC_GO_DISABLE_RECEIVE_BUFFER_WARNING"
	t.Setenv(quicGoSwitch, "")
	defer func(usual int) { wantedBuffer = usual }(wantedBuffer)
	smallBuffers = sync.Once{}
	var log string
	var p protocol
	p.Warn = func(message string, args ...any) { log += fmt.Sprintln(message, args) }

	wantedBuffer = 64 << 10
	if p.newSocket(listenUDP(t)); log != "" {
		t.Errorf("with enough room, logged %q", log)
	}
	wantedBuffer = math.MaxInt32
	p.newSocket(listenUDP(t))
	p.newSocket(listenUDP(t))
	if strings.Count(log, "sysctl -w net.core.rmem_max") != 1 || os.Getenv(quicGoSwitch) != "true" {
		t.Errorf("logged %q, and quic-go's switch is %q", log, os.Getenv(quicGoSwitch))
	}
}

func TestBatchesAreCutIntoTheDatagramsThatWereSent(t *testing.T) {
	var p protocol
	p.Warn = func(string, ...any) {}
	s := p.newSocket(listenUDP(t))
	if err := s.SetReadDeadline(time.Now().Add(time.Minute)); err != nil {
		t.Fatal(err)
	}
	messages := make([]ipv4.Message, 8)
	for i := range messages {
		messages[i].Buffers, messages[i].OOB = [][]byte{make([]byte, maxDatagram)}, make([]byte, 128)
	}
	senders := []*net.UDPConn{listenUDP(t), listenUDP(t)}
	for round := range 20 {
		sender, size := senders[round%2], largeDatagram+round
		var batch []byte
		for i := range round + 2 {
			batch = binary.BigEndian.AppendUint16(append(batch, make([]byte, size-2)...), uint16(i))
		}
		batch = append(batch, "a short last one"[:round%16]...)
		segmented := withDescriptor(sender, func(fd int) bool { return unix.SetsockoptInt(fd, unix.IPPROTO_UDP, unix.UDP_SEGMENT, size) == nil })
		for rest := batch; len(rest) > 0; {
			n := len(rest)
			if !segmented {
				n = min(n, size)
			}
			if _, err := sender.WriteTo(rest[:n], s.LocalAddr()); err != nil {
				t.Fatal(err)
			}
			rest = rest[n:]
		}
		for len(batch) > 0 {
			n, err := s.ReadBatch(messages, 0)
			if err != nil {
				t.Fatal(err)
			}
			for _, m := range messages[:n] {
				want := batch[:min(size, len(batch))]
				if !bytes.Equal(m.Buffers[0][:m.N], want) || m.Addr.String() != sender.LocalAddr().String() {
					t.Fatalf("round %d: got %d bytes from %v, want %d from %v", round, m.N, m.Addr, len(want), sender.LocalAddr())
				}
				batch = batch[len(want):]
			}
		}
	}
	if got, want := len(s.buffer) == maxBatch, receiveBatches(listenUDP(t)); got != want {
		t.Errorf("reading batches: %v; the kernel can: %v", got, want)
	}
}
