// Package strain puts real server processes under loads that must do no harm.
// Its tests use small sizes, and bench/soak the full ones.
package strain

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strconv"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/promises/child"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// What a request's first byte asks of the handler. An empty request is just answered.
const (
	work  = iota + 1 // hold the loop for workTime
	park             // wait for ever, and leave the loop free
	block            // hold the loop for ever
	watch            // leave a goroutine that lasts as long as the context
)

const (
	workTime = time.Millisecond
	itemSize = 64 << 10
)

type serverConfig struct {
	KeyFile, Addr string
	Limits        rpc.Limits
}

// Main makes this process a server, if [Lab.Serve] started it.
func Main() { child.Main("server", serve) }

func serve(config serverConfig, commands <-chan string) error {
	key, err := rpc.LoadKey(config.KeyFile)
	if err != nil {
		return err
	}
	node, err := rpc.NewNode(key, rpc.Limit(config.Limits), rpc.Logger(quiet))
	if err != nil {
		return err
	}
	testsvc.RegisterProbe(node, testsvc.Funcs{Call: handle, OnDownload: sendForEver}, rpc.OnLoop)
	testsvc.RegisterOther(node, testsvc.Funcs{}, rpc.Parallel)
	if err := node.Listen(config.Addr); err != nil {
		return err
	}
	fmt.Println(node.Addr())
	for <-commands == "heap" {
		fmt.Println(liveHeap())
	}
	ctx, cancel := context.WithTimeout(context.Background(), 30*time.Second)
	defer cancel()
	if err := node.Shutdown(ctx); err != nil {
		return err
	}
	fmt.Println("drained")
	return nil
}

func handle(ctx context.Context, request []byte) ([]byte, error) {
	if len(request) == 0 {
		return nil, nil
	}
	switch request[0] {
	case work:
		time.Sleep(workTime)
	case park:
		return request, loop.Sleep(ctx, time.Hour)
	case block:
		time.Sleep(time.Hour)
	case watch:
		go func() { <-ctx.Done() }()
	}
	return nil, nil
}

func sendForEver(_ context.Context, _ []byte, yield func([]byte, error) bool) {
	for item := make([]byte, itemSize); yield(item, nil); {
	}
}

func liveHeap() int {
	runtime.GC()
	runtime.GC() // a pool outlasts one
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

// A Lab makes servers and clients that trust each other.
type Lab struct {
	// KeyFile holds their key.
	KeyFile string
	// Limits apply to both.
	Limits rpc.Limits

	key     *rpc.Key
	closers []func()
}

// NewLab saves a new key in dir.
func NewLab(dir string) (*Lab, error) {
	l := &Lab{KeyFile: filepath.Join(dir, "cluster.key"), key: rpc.NewKey()}
	return l, l.key.Save(l.KeyFile)
}

// Clear ends the servers and clients made so far.
func (l *Lab) Clear() {
	for _, end := range slices.Backward(l.closers) {
		end()
	}
	l.closers = nil
}

// A Server is a process that serves [testsvc.Probe] on its loop, and [testsvc.Other] in parallel.
type Server struct {
	*child.Child
	Addr string
}

// Serve starts a server; see [child.Start] for wrapper.
func (l *Lab) Serve(addr string, wrapper ...string) (Server, error) {
	c, addr, err := child.Start(wrapper, "server", serverConfig{l.KeyFile, addr, l.Limits})
	if err == nil {
		l.closers = append(l.closers, c.Kill)
	}
	return Server{c, addr}, err
}

// Client returns a new node in this process, which lasts until [Lab.Clear].
func (l *Lab) Client(options ...rpc.NodeOption) *rpc.Node {
	node := l.node(options...)
	l.closers = append(l.closers, func() { node.Close() })
	return node
}

func (l *Lab) node(options ...rpc.NodeOption) *rpc.Node {
	node, err := rpc.NewNode(l.key, append(options, rpc.Limit(l.Limits), rpc.Logger(quiet))...)
	if err != nil {
		panic(err) // only for options that contradict each other
	}
	return node
}

// quiet drops the warnings of stalls and fallbacks, which are all provoked here.
var quiet = slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))

// heaps returns the live heap of this process and of the server.
func (s Server) heaps() (client, server int, _ error) {
	answer, err := s.Ask("heap")
	if err == nil {
		server, err = strconv.Atoi(answer)
	}
	return liveHeap(), server, err
}
