// Package transport_test puts whole nodes on real sockets and in real processes,
// and breaks what lies between them.
//
// They tell a quick mechanism from a timeout by the cause in the error, not by the
// clock, and log the times that they measure.
package transport_test

import (
	"bufio"
	"bytes"
	"context"
	"crypto/rand"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"log/slog"
	mathrand "math/rand/v2"
	"net"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const asServer = "RPCGEN_TEST_AS_SERVER"

// TestMain lets the test binary stand in for a server.
func TestMain(m *testing.M) {
	if os.Getenv(asServer) != "" {
		if err := serveUntilOrphaned(os.Args[1], os.Args[2]); err != nil {
			log.Fatal(err)
		}
		return
	}
	// These tests mostly wait for real timeouts, so they all wait together.
	if err := flag.Set("test.parallel", "64"); err != nil {
		log.Fatal(err)
	}
	os.Exit(m.Run())
}

func serveUntilOrphaned(keyFile, addr string) error {
	key, err := rpc.LoadKey(keyFile)
	if err != nil {
		return err
	}
	node, err := rpc.NewNode(key)
	if err != nil {
		return err
	}
	testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.Parallel)
	if err := listen(node, addr); err != nil {
		return err
	}
	fmt.Println(node.Addr())
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// A lab is the nodes of one test.
type lab struct {
	*testing.T
	key      *rpc.Key
	options  []rpc.NodeOption
	protocol string

	mu  sync.Mutex
	log bytes.Buffer
}

func newLab(t *testing.T, options ...rpc.NodeOption) *lab {
	t.Parallel()
	return &lab{T: t, key: rpc.NewKey(), options: options}
}

// alone is for tests that keep the processors busy. They run before the others.
func alone(t *testing.T, test func(*lab)) {
	for name, protocol := range protocols {
		t.Run(name, func(t *testing.T) {
			test(&lab{T: t, key: rpc.NewKey(), protocol: name, options: []rpc.NodeOption{protocol}})
		})
	}
}

// aloneAndWithRoads also runs test on default nodes, whose busy lanes move to TCP.
func aloneAndWithRoads(t *testing.T, test func(*lab)) {
	alone(t, test)
	t.Run("default", func(t *testing.T) { test(&lab{T: t, key: rpc.NewKey()}) })
}

var protocols = map[string]rpc.NodeOption{"QUIC": rpc.OverQUIC(), "TCP": rpc.OverTCP()}

func overEach(t *testing.T, test func(*lab)) {
	t.Parallel()
	alone(t, func(l *lab) {
		l.Parallel()
		test(l)
	})
}

func (l *lab) Write(b []byte) (int, error) {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.Write(b)
}

func (l *lab) logged() string {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.log.String()
}

func (l *lab) ok(err error) {
	l.Helper()
	if err != nil {
		l.Fatal(err)
	}
}

func (l *lab) fails(err error, notExecuted bool, words ...string) {
	l.Helper()
	if rpc.CodeOf(err) != rpc.Unavailable || rpc.NotExecuted(err) != notExecuted {
		l.Fatalf("got %v (NotExecuted %v), want Unavailable (NotExecuted %v)", err, rpc.NotExecuted(err), notExecuted)
	}
	for _, word := range words {
		if !strings.Contains(err.Error(), word) {
			l.Fatalf("%q does not mention %q", err, word)
		}
	}
}

func (l *lab) timed(f func() error) error {
	l.Helper()
	began := time.Now()
	err := f()
	l.Logf("%v: %v", time.Since(began).Round(100*time.Microsecond), err)
	return err
}

func (l *lab) node(options ...rpc.NodeOption) *rpc.Node {
	l.Helper()
	options = append(options, rpc.Logger(slog.New(slog.NewTextHandler(l, nil))))
	node, err := rpc.NewNode(l.key, append(options, l.options...)...)
	l.ok(err)
	l.Cleanup(func() { node.Close() })
	return node
}

func (l *lab) serve(addr string, call func(context.Context, []byte) ([]byte, error), options ...rpc.NodeOption) *rpc.Node {
	l.Helper()
	node := l.node(options...)
	testsvc.RegisterProbe(node, testsvc.Funcs{Call: call}, rpc.Parallel)
	l.ok(listen(node, addr))
	return node
}

// echo returns a function that has size random bytes sent back.
func echo(peer *rpc.Peer, size int) func() error {
	return func() error {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		sent := make([]byte, size)
		rand.Read(sent)
		got, err := testsvc.NewProbeClient(peer).Echo(ctx, sent)
		if err == nil && !bytes.Equal(got, sent) {
			return fmt.Errorf("%d bytes came back changed", size)
		}
		return err
	}
}

// listen allows for the moment in which a process that another test is starting
// still has copies of this one's closed sockets.
func listen(node *rpc.Node, addr string) error {
	err := node.Listen(addr)
	for tries := 100; errors.Is(err, syscall.EADDRINUSE) && tries > 0; tries-- {
		time.Sleep(20 * time.Millisecond)
		err = node.Listen(addr)
	}
	return err
}

// reusable returns a free address whose port the system gives to nobody else while it is closed.
func reusable(host string) string {
	for {
		const low, belowEphemeral = 10000, 32768
		addr := net.JoinHostPort(host, strconv.Itoa(low+mathrand.IntN(belowEphemeral-low)))
		if udp, err := net.ListenPacket("udp", addr); err == nil {
			udp.Close()
			if tcp, err := net.Listen("tcp", addr); err == nil {
				tcp.Close()
				return addr
			}
		}
	}
}

// A process is a server.
type process struct {
	*exec.Cmd
	addr string
}

func (l *lab) spawn(addr string) process {
	l.Helper()
	keyFile := filepath.Join(l.TempDir(), "cluster.key")
	l.ok(l.key.Save(keyFile))
	cmd := exec.Command(os.Args[0], keyFile, addr)
	cmd.Env, cmd.Stderr = append(os.Environ(), asServer+"=1"), l
	_, err := cmd.StdinPipe()
	l.ok(err)
	out, err := cmd.StdoutPipe()
	l.ok(err)
	l.ok(cmd.Start())
	p := process{Cmd: cmd}
	l.Cleanup(p.kill)
	line, err := bufio.NewReader(out).ReadString('\n')
	if err != nil {
		p.kill()
		l.Fatalf("the server did not start: %s", l.logged())
	}
	p.addr = strings.TrimSpace(line)
	return p
}

func (p process) kill() {
	_ = p.Process.Kill()
	_ = p.Wait()
}
