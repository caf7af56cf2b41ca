package grpcbridge

import (
	"context"
	"io"
	"net"
	"net/http"
	"strings"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/transport"
)

var usual = transport.Timings{}.WithDefaults()

// A pausable is a listener of one connection, whose server can be made to stop reading.
type pausable struct {
	net.Conn
	ctx      context.Context
	accepted atomic.Bool
	pause    atomic.Int64
}

func (p *pausable) Addr() net.Addr       { return new(net.TCPAddr) }
func (p *pausable) RemoteAddr() net.Addr { return &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1} }

func (p *pausable) Accept() (net.Conn, error) {
	if p.accepted.Swap(true) {
		<-p.ctx.Done()
		return nil, net.ErrClosed
	}
	return p, nil
}

func (p *pausable) Read(b []byte) (int, error) {
	n, err := p.Conn.Read(b)
	select {
	case <-time.After(time.Duration(p.pause.Swap(0))):
	case <-p.ctx.Done():
	}
	return n, err
}

func TestOnlySilenceEndsACall(t *testing.T) {
	for name, c := range map[string]struct {
		pause  time.Duration
		answer bool
	}{
		"a slow handler":  {0, true},
		"a short pause":   {6999 * time.Millisecond, true},
		"a long pause":    {15 * time.Second, false},
		"a frozen server": {24 * time.Hour, false},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				ctx := t.Context()
				near, far := net.Pipe()
				l := &pausable{Conn: far, ctx: ctx}
				server := &http.Server{Protocols: new(http.Protocols), Handler: http.HandlerFunc(func(_ http.ResponseWriter, r *http.Request) {
					l.pause.Store(int64(c.pause))
					select {
					case <-time.After(10 * time.Minute):
					case <-r.Context().Done():
					}
				})}
				server.Protocols.SetUnencryptedHTTP2(true)
				go func() { _ = server.Serve(l) }()
				conn, err := dialer{timings: usual}.greet(ctx, &pausable{Conn: near, ctx: ctx})
				if err != nil {
					t.Fatal(err)
				}
				defer conn.Close()
				request, _ := http.NewRequestWithContext(ctx, http.MethodGet, "http://server/", nil)
				began := time.Now()
				response, err := conn.RoundTrip(request)
				if err == nil {
					defer response.Body.Close()
				} else if !strings.Contains(err.Error(), "silent") || time.Since(began) > 10*time.Second {
					t.Errorf("after %v: %v", time.Since(began), err)
				}
				if open := conn.open.Err() == nil; open != c.answer || (err == nil) != c.answer {
					t.Errorf("got %v, and open is %v", err, open)
				}
			})
		})
	}
}

func TestSlowUploadIsNotSilence(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const pieces = 60
		near, far := net.Pipe()
		s, piece := newSocket(near, near), make([]byte, 32<<10)
		go s.watch(usual)
		go func() {
			for err := error(nil); err == nil; {
				_, err = s.Write(piece)
			}
		}()
		for range pieces {
			time.Sleep(time.Second)
			if _, err := io.ReadFull(far, make([]byte, len(piece))); err != nil {
				t.Fatal(context.Cause(s.open))
			}
		}
		stopped := time.Now()
		if <-s.open.Done(); time.Since(stopped) > 10*time.Second {
			t.Errorf("the end of reading was noticed after %v", time.Since(stopped))
		}
	})
}

func TestProbeSplitsNeitherFrameNorHeaders(t *testing.T) {
	const (
		data         = "\x00\x00\x02\x00\x00\x00\x00\x00\x01ab"
		headers      = "\x00\x00\x01\x01\x00\x00\x00\x00\x03c"
		continuation = "\x00\x00\x01\x09\x04\x00\x00\x00\x03d"
	)
	for _, whole := range []string{data, headers + continuation} {
		for cut := 1; cut < len(whole); cut++ {
			s := new(socket)
			_, _ = s.Write([]byte(whole[:cut]))
			s.probe()
			_, _ = s.Write([]byte(whole[cut:]))
			if string(s.unwritten) != whole+probeFrame {
				t.Errorf("cut at %d: wrote %q", cut, s.unwritten)
			}
		}
	}
}
