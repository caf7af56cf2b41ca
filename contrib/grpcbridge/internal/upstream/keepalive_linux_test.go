package upstream

import (
	"errors"
	"io"
	"net"
	"syscall"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/internal/transport"
)

// The kernel's timers run in real time, so these are the shortest timings that there can be.
var hasty = transport.Timings{Silence: time.Millisecond}

func must[T any](v T, err error) T {
	if err != nil {
		panic(err)
	}
	return v
}

func connected(t *testing.T) (client net.Conn, server *net.TCPConn) {
	l := must(net.ListenTCP("tcp", &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	defer l.Close()
	client = must(newConnector(Address{place: l.Addr().String()}, nil, hasty, nil).dial(t.Context(), ""))
	server = must(l.AcceptTCP())
	t.Cleanup(func() { _, _ = client.Close(), server.Close() })
	if err := errors.Join(server.SetKeepAlive(false), client.SetDeadline(time.Now().Add(30*time.Second))); err != nil {
		t.Fatal(err)
	}
	return client, server
}

// vanish has the kernel drop every packet for the socket.
func vanish(t *testing.T, conn *net.TCPConn) {
	var err error
	_ = must(conn.SyscallConn()).Control(func(fd uintptr) {
		err = unix.SetsockoptSockFprog(int(fd), unix.SOL_SOCKET, unix.SO_ATTACH_FILTER, &unix.SockFprog{Len: 1, Filter: &unix.SockFilter{Code: unix.BPF_RET}})
	})
	if err != nil {
		t.Skip(err)
	}
}

// One test has all the cases, so that they wait together.
func TestOnlyAVanishedHostIsGivenUp(t *testing.T) {
	const upload = 32 << 20 // more than the sockets hold
	quiet, quietServer := connected(t)
	sending, sendingServer := connected(t)
	waiting, slowServer := connected(t)
	uploading, busyServer := connected(t)
	vanish(t, quietServer)
	vanish(t, sendingServer)
	must(sending.Write([]byte("x")))
	uploaded := make(chan error, 1)
	go func() {
		_, err := uploading.Write(make([]byte, upload))
		uploaded <- errors.Join(err, uploading.Close())
	}()
	busy := time.After(hasty.Notice() + 2*time.Second)

	for name, conn := range map[string]net.Conn{"quiet": quiet, "sending": sending} {
		if _, err := conn.Read(make([]byte, 1)); !errors.Is(err, syscall.ETIMEDOUT) {
			t.Errorf("the %s connection to a vanished host: %v", name, err)
		}
	}
	<-busy
	must(slowServer.Write([]byte("x")))
	if _, err := waiting.Read(make([]byte, 1)); err != nil {
		t.Errorf("the connection to a slow server: %v", err)
	}
	_ = busyServer.SetDeadline(time.Now().Add(30 * time.Second))
	n, err := io.Copy(io.Discard, busyServer)
	if err := errors.Join(err, <-uploaded); err != nil || n != upload {
		t.Errorf("a server that was too busy to read got %d bytes: %v", n, err)
	}
}
