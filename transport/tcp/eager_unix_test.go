//go:build unix

package tcp

import (
	"crypto/tls"
	"io"
	"net"
	"net/http/httptest"
	"testing"
	"time"
)

// TLS answers a key update from the reader, which then holds the socket for as long as that is full.
func TestStartWriteDoesNotWaitForTheReadersOwnWrite(t *testing.T) {
	certified := httptest.NewTLSServer(nil)
	certified.Close()
	listener, err := tls.Listen("tcp", "127.0.0.1:0", certified.TLS)
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	received := make(chan []byte, 1)
	go func() {
		defer close(received)
		if far, err := listener.Accept(); err == nil {
			defer far.Close()
			all, _ := io.ReadAll(far) // Close sends no closing alert
			received <- all
		}
	}()
	raw, err := net.DialTCP("tcp", nil, listener.Addr().(*net.TCPAddr))
	if err != nil {
		t.Fatal(err)
	}
	defer raw.Close()
	c := protocol{}.newConn(raw, tls.Client, &tls.Config{InsecureSkipVerify: true})
	if err := c.tls.Handshake(); err != nil {
		t.Fatal(err)
	}

	c.socket.mu.Lock()
	sent, started := []byte("reply"), make(chan func() error, 1)
	go func() { started <- c.StartWrite(sent) }()
	select {
	case finish := <-started:
		clear(sent)
		c.socket.mu.Unlock()
		if err := finish(); err != nil {
			t.Fatal(err)
		}
	case <-time.After(3 * time.Second):
		t.Fatal("StartWrite waited for the socket")
	}
	c.Close("")
	if got := <-received; string(got) != "reply" {
		t.Errorf("the peer got %q", got)
	}
}
