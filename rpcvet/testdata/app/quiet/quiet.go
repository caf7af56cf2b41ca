// Package quiet has no mistake.
package quiet

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"io"
	"log"
	"log/slog"
	"net/http"
	"os"
	"strings"
	"sync"
	"time"

	"example.com/app/api"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
)

type request struct{ reply chan string }

type server struct {
	mu      sync.Mutex
	hits    int
	out     io.Writer
	slots   chan struct{}
	events  chan string
	timer   *time.Timer
	pending map[string]*request
}

//rpcvet:ignore
//rpcgen:message
type Note struct{ Text string }

func (s *server) Get(ctx context.Context, key string) (string, error) {
	s.print(key)
	s.channels()
	s.offLoop(ctx)
	s.pending[key].reply <- key
	s.mu.Lock()
	s.hits++
	s.mu.Unlock()
	time.Sleep(1) //rpcvet:ignore a nanosecond
	//rpcvet:ignore the file is in memory,
	// and small.
	os.ReadFile(key)
	meant()
	return key, loop.Sleep(ctx, 1)
}

// meant stalls the loop on purpose.
//
//rpcvet:ignore
func meant() {
	time.Sleep(1)
	time.Sleep(2)
}

func (s *server) print(key string) {
	fmt.Println(key)
	log.Print(key)
	slog.Info(key)
	fmt.Fprintln(os.Stderr, key)
	fmt.Fprintln(s.out, key)
	os.Stdout.WriteString(key)
	json.NewEncoder(os.Stdout).Encode(key)
	io.Copy(new(bytes.Buffer), strings.NewReader(key))
	io.ReadAll(strings.NewReader(os.Getenv(key)))
	proto.Marshal(nil)
	protojson.Marshal(nil)
}

func (s *server) channels() {
	select {
	case s.events <- "event":
	default:
	}
	for len(s.events) > 0 {
		<-s.events
	}
	if !s.timer.Stop() {
		<-s.timer.C
	}
	select {
	case s.slots <- struct{}{}:
		defer func() { <-s.slots }()
	default:
	}
	batch := make(chan int, s.hits)
	for i := range s.hits {
		batch <- i
	}
	close(batch)
	for range batch {
	}
}

func (s *server) offLoop(ctx context.Context) {
	loop.Blocking(func() error { return os.Remove("a") })
	loop.Blocking(s.flush)
	background(s.flush)
	go s.flush()
	time.AfterFunc(1, func() { s.flush() })
	context.AfterFunc(ctx, func() { s.flush() })
	http.HandleFunc("/", func(http.ResponseWriter, *http.Request) { s.flush() })
}

// Fetch leaves it to its callers to make room in out.
func Fetch(ctx context.Context, store *api.StoreAsync, out chan<- string) {
	store.Get(ctx, "", func(item string, _ error) { out <- item })
}

func background(f func() error) { go f() }

func (s *server) flush() error { return os.WriteFile("state", nil, 0o600) }

func Serve(ctx context.Context, node *rpc.Node, store *api.StoreAsync, keys []string) {
	s := &server{out: os.Stdout, slots: make(chan struct{}, 8), pending: map[string]*request{}}
	s.pending["a"] = &request{make(chan string, 1)}
	api.RegisterStore(node, s, rpc.OnLoop)
	api.RegisterStore(node, api.Getter(func(context.Context, string) (string, error) { return "", s.flush() }), rpc.Parallel)

	done := make(chan error, len(keys))
	var wg sync.WaitGroup
	for _, key := range keys {
		wg.Add(1)
		store.Get(ctx, key, func(_ string, err error) { done <- err; wg.Done() })
	}
	wg.Wait()
	<-done

	scope := loop.NewScope(ctx) // off the loops, so it starts goroutines
	scope.Go(func(context.Context) error { return s.flush() })
	scope.Wait()
}
