package grpcout

import (
	"bytes"
	"io"
	"net"
	"sync/atomic"
	"testing"

	"golang.org/x/net/http2"
	"golang.org/x/net/http2/hpack"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A script answers one request in a way that grpc-go's server cannot be made to.
// Its writes go unchecked, since a lost one shows in the call's outcome.
type script struct {
	*http2.Framer
	listener net.Listener
	conn     net.Conn
	stream   uint32
}

func (s script) headers(last bool, pairs ...string) {
	var block bytes.Buffer
	encoder := hpack.NewEncoder(&block)
	for i := 0; i < len(pairs); i += 2 {
		_ = encoder.WriteField(hpack.HeaderField{Name: pairs[i], Value: pairs[i+1], Sensitive: true})
	}
	_ = s.WriteHeaders(http2.HeadersFrameParam{StreamID: s.stream, BlockFragment: block.Bytes(), EndHeaders: true, EndStream: last})
}

const emptyMessage = "\x00\x00\x00\x00\x00"

func (s script) begin(body string) {
	s.headers(false, ":status", "200", "content-type", "application/grpc")
	_ = s.WriteData(s.stream, false, []byte(body))
}

func succeeding(body string) func(script) {
	return func(s script) {
		s.begin(body)
		s.headers(true, "grpc-status", "0")
	}
}

func resetting(code http2.ErrCode) func(script) {
	return func(s script) { _ = s.WriteRSTStream(s.stream, code) }
}

// play answers the first requests as told, and the rest well.
func play(t *testing.T, times int64, answer func(script)) (addr string, requests *atomic.Int64) {
	t.Helper()
	l, requests := listen(t, "127.0.0.1:0"), new(atomic.Int64)
	talk := func(conn net.Conn) {
		defer conn.Close()
		framer := http2.NewFramer(conn, conn)
		_, _ = io.CopyN(io.Discard, conn, int64(len(http2.ClientPreface)))
		_ = framer.WriteSettings()
		for f, err := framer.ReadFrame(); err == nil; f, err = framer.ReadFrame() {
			if data, ok := f.(*http2.DataFrame); !ok || !data.StreamEnded() {
				continue
			}
			if s := (script{framer, l, conn, f.Header().StreamID}); requests.Add(1) <= times {
				answer(s)
			} else {
				succeeding(emptyMessage)(s)
			}
		}
	}
	go func() {
		for conn, err := l.Accept(); err == nil; conn, err = l.Accept() {
			go talk(conn)
		}
	}()
	return plain + l.Addr().String(), requests
}

func TestOnlyUnreadRequestsAreSentAgain(t *testing.T) {
	for name, answer := range map[string]func(script){
		"REFUSED_STREAM": resetting(http2.ErrCodeRefusedStream),
		"GOAWAY":         func(s script) { _ = s.WriteGoAway(0, http2.ErrCodeNo, nil) },
	} {
		t.Run(name, func(t *testing.T) {
			addr, requests := play(t, 1, answer)
			if err := ping(limited(t), dial(t, addr)); err != nil || requests.Load() != 2 {
				t.Fatal(err, requests.Load())
			}
			// grpc-go does not tell a second refusal from any other failure.
			addr, _ = play(t, 100, answer)
			wantError(t, ping(limited(t), dial(t, addr)), rpc.Unavailable, mayHaveRun, "")
		})
	}
}

func TestRequestTurnedAwayByAServerThatStopsIsNotExecuted(t *testing.T) {
	addr, _ := play(t, 1, func(s script) {
		_ = s.listener.Close()
		_ = s.WriteGoAway(0, http2.ErrCodeNo, nil)
	})
	wantError(t, ping(limited(t), dial(t, addr)), rpc.Unavailable, notExecuted, "")
}

func TestAtMostOnce(t *testing.T) {
	for name, c := range map[string]struct {
		answer func(script)
		code   rpc.Code
	}{
		"PROTOCOL_ERROR, which an http.Transport would retry": {resetting(http2.ErrCodeProtocol), rpc.Internal},
		"ENHANCE_YOUR_CALM": {resetting(http2.ErrCodeEnhanceYourCalm), rpc.ResourceExhausted},
		"hanging up":        {func(s script) { _ = s.conn.Close() }, rpc.Unavailable},
		"GOAWAY that covers the call": {func(s script) {
			_ = s.WriteGoAway(s.stream, http2.ErrCodeNo, nil)
			_ = s.conn.Close()
		}, rpc.Unavailable},
		"hanging up within a message": {func(s script) {
			s.begin("\x00\x00\x00\x00\x09x")
			_ = s.conn.Close()
		}, rpc.Unavailable},
		"no status": {func(s script) {
			s.begin(emptyMessage)
			_ = s.WriteData(s.stream, true, nil)
		}, rpc.Internal},
		"no response":    {succeeding(""), rpc.Internal},
		"two responses":  {succeeding(emptyMessage + emptyMessage), rpc.Internal},
		"half a message": {succeeding("\x00\x00\x00\x00\x09x"), rpc.Internal},
		"a proxy's 503":  {func(s script) { s.headers(true, ":status", "503") }, rpc.Unavailable},
		"a web page":     {func(s script) { s.headers(true, ":status", "200", "content-type", "text/html") }, rpc.Unknown},
	} {
		t.Run(name, func(t *testing.T) {
			addr, requests := play(t, 1, c.answer)
			wantError(t, ping(limited(t), dial(t, addr)), c.code, mayHaveRun, "")
			if requests.Load() != 1 {
				t.Fatalf("the server got %d requests", requests.Load())
			}
		})
	}
}
