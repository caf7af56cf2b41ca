package main

import (
	"bufio"
	"context"
	"crypto/tls"
	"encoding/binary"
	"io"
	"net"
	"runtime"
	"sync"

	"github.com/quic-go/quic-go"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A floor shows what the transport can do. Each call is a frame on one stream: a
// slot's number and its request. The server sends each frame back once it is whole.
const (
	slotNumberSize  = 4
	floorBufferSize = 256 << 10
	floorWindow     = 32 << 20
)

func floorQUIC(j rig.Job) (*tls.Config, *quic.Config) {
	config := j.TLS()
	config.NextProtos = []string{"floor"}
	return config, &quic.Config{
		InitialStreamReceiveWindow: floorWindow, MaxStreamReceiveWindow: floorWindow,
		InitialConnectionReceiveWindow: floorWindow, MaxConnectionReceiveWindow: floorWindow,
	}
}

// floorBuffer is enough for what one connection has in flight.
func floorBuffer(j rig.Job) int {
	return min(floorBufferSize, (slotNumberSize+j.Load.Bytes)*(1+j.Load.InFlight/max(j.Load.Connections, 1)))
}

func floorSocket() net.PacketConn {
	return withOffload(rig.Must(net.ListenUDP("udp4", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)})))
}

// mirror sends back, in one write, the frames that a read has completed.
// It stops when the client has gone, which that reports itself.
func mirror(j rig.Job, stream io.ReadWriter) {
	size := slotNumberSize + j.Load.Bytes
	buffer := make([]byte, size+floorBuffer(j))
	for have := 0; ; {
		n, err := io.ReadAtLeast(stream, buffer[have:], size-have)
		if have += n; err != nil {
			return
		}
		whole := have - have%size
		if _, err := stream.Write(buffer[:whole]); err != nil {
			return
		}
		have = copy(buffer, buffer[whole:have])
	}
}

func serveFloor(j rig.Job) string {
	if j.Entry.Has(rig.TCP) {
		listener := j.ListenTLS()
		go func() {
			for {
				go mirror(j, rig.Must(listener.Accept()))
			}
		}()
		return listener.Addr().String()
	}
	config, settings := floorQUIC(j)
	listener := rig.Must(quic.Listen(floorSocket(), config, settings))
	go func() {
		for {
			conn := rig.Must(listener.Accept(context.Background()))
			go func() {
				if stream, err := conn.AcceptStream(context.Background()); err == nil {
					mirror(j, stream)
				}
			}()
		}
	}()
	return listener.Addr().String()
}

// A floorClient writes all the frames that are queued at once.
type floorClient struct {
	reader  *bufio.Reader
	size    int
	wanted  chan struct{}
	mu      sync.Mutex
	pending []byte
}

// dialFloor's writer, with yield, lets other callers add their frames first.
func dialFloor(j rig.Job, yield bool) *floorClient {
	var stream io.ReadWriter
	if j.Entry.Has(rig.TCP) {
		stream = rig.Must(tls.Dial("tcp", j.Addr, j.TLS()))
	} else {
		config, settings := floorQUIC(j)
		server := rig.Must(net.ResolveUDPAddr("udp", j.Addr))
		stream = rig.Must(rig.Must(quic.Dial(context.Background(), floorSocket(), server, config, settings)).OpenStream())
	}
	size := slotNumberSize + j.Load.Bytes
	c := &floorClient{reader: bufio.NewReaderSize(stream, size+floorBuffer(j)), size: size, wanted: make(chan struct{}, 1)}
	go func() {
		var batch []byte
		for range c.wanted {
			if yield {
				runtime.Gosched()
			}
			c.mu.Lock()
			batch, c.pending = c.pending, batch[:0]
			c.mu.Unlock()
			rig.Must(stream.Write(batch))
		}
	}()
	return c
}

func (c *floorClient) queue(number int, request []byte) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.pending = append(binary.BigEndian.AppendUint32(c.pending, uint32(number)), request...)
}

func (c *floorClient) flush() {
	select {
	case c.wanted <- struct{}{}:
	default:
	}
}

// next returns a reply that is valid until the next call.
func (c *floorClient) next() (number int, reply []byte) {
	frame := rig.Must(c.reader.Peek(c.size))
	rig.Must(c.reader.Discard(c.size))
	return int(binary.BigEndian.Uint32(frame)), frame[slotNumberSize:]
}

func driveFloor(j rig.Job, slots []rig.Slot) {
	clients := rig.Connect(j, func() *floorClient { return dialFloor(j, len(slots) > max(j.Load.Connections, 1)) })
	for i, c := range clients {
		c.drive(j, slots[i*len(slots)/len(clients):(i+1)*len(slots)/len(clients)])
	}
}

// redialFloor makes a QUIC connection for each call.
func redialFloor(j rig.Job) rig.EchoFunc {
	config, settings := floorQUIC(j)
	return func(ctx context.Context, request []byte) ([]byte, error) {
		conn := rig.Must(quic.DialAddr(ctx, j.Addr, config, settings))
		stream, frame := rig.Must(conn.OpenStream()), append(make([]byte, slotNumberSize), request...)
		rig.Must(stream.Write(frame))
		clear(frame)
		rig.Must(io.ReadFull(stream, frame))
		return frame[slotNumberSize:], conn.CloseWithError(0, "")
	}
}

func (c *floorClient) drive(j rig.Job, slots []rig.Slot) {
	replies, arrived := make([][]byte, len(slots)), make([]chan struct{}, len(slots))
	for i := range slots {
		arrived[i] = make(chan struct{}, 1)
		go slots[i].Repeat(j.Entry.Contexts(), func(_ context.Context, request []byte) ([]byte, error) {
			c.queue(i, request)
			c.flush()
			<-arrived[i]
			return replies[i], nil
		})
	}
	go func() {
		for {
			i, reply := c.next()
			replies[i] = append(replies[i][:0], reply...)
			arrived[i] <- struct{}{}
		}
	}()
}

func driveFloorAsync(j rig.Job, slots []rig.Slot) {
	c := dialFloor(j, false)
	for i, s := range slots {
		c.queue(i, s.Request)
	}
	go func() {
		for {
			if c.reader.Buffered() < c.size {
				c.flush()
			}
			i, reply := c.next()
			slots[i].Finish(reply, nil)
			c.queue(i, slots[i].Request)
		}
	}()
}
