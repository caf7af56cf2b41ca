package handlers

import (
	"bufio"
	"context"
	"database/sql"
	"encoding/json"
	"fmt"
	"io"
	"iter"
	"net"
	"net/http"
	"os"
	"os/exec"
	"sync"
	"text/template"
	"time"

	"example.com/app/api"
	"example.com/app/shop"
	"example.com/app/shop/shoprpc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"golang.org/x/net/proxy"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"
)

type doer interface {
	Do(*http.Request) (*http.Response, error)
}

type server struct {
	db       *sql.DB
	conn     net.Conn
	journal  *os.File
	out      io.Writer
	client   doer
	jobs     chan string
	cond     *sync.Cond
	once     sync.Once
	commands map[string]func()
}

func (s *server) Get(ctx context.Context, key string) (string, error) {
	s.io(ctx)
	s.channels(ctx)
	s.waits(ctx)
	s.commands[key]()
	s.once.Do(s.load)
	retry(3, func() error {
		return os.Remove(key) // want `server.Get -> handlers.retry -> handlers.server.Get.func1 -> os.Remove`
	})
	protoregistry.GlobalFiles.RangeFiles(func(protoreflect.FileDescriptor) bool {
		time.Sleep(1) // want `server.Get.func2`
		return true
	})
	defer time.Sleep(1) // want `time.Sleep`
	return "", nil
}

func retry(n int, f func() error) {
	if f() != nil && n > 0 {
		retry(n-1, f)
	}
}

func (s *server) load() {
	os.ReadDir(".") // want `os.ReadDir`
	page := template.New("")
	page.Execute(s.journal, nil) // want `template.Template.Execute`
	page.Execute(os.Stdout, nil)
}

func (s *server) io(ctx context.Context) {
	s.db.QueryRowContext(ctx, "select 1") // want `sql.DB.QueryRowContext`
	s.conn.Write(nil)                     // want `net.Conn.Write`
	s.journal.Sync()                      // want `os.File.Sync`
	s.out.Write(nil)                      // want `os.File.Write`
	s.client.Do(nil)                      // want `http.Client.Do`
	fmt.Fprintln(s.conn, "hello")         // want `fmt.Fprintln`
	bufio.NewScanner(os.Stdin).Scan()     // want `bufio.Scanner.Scan`
	exec.Command("ls").Output()           // want `exec.Cmd.Output`
	response, _ := http.Get("/")          // want `http.Get`
	io.Copy(io.Discard, response.Body)    // want `io.Copy`
	json.NewDecoder(s.conn).Decode(nil)   // want `json.Decoder.Decode`
	proxy.Dial(ctx, "tcp", "")            // want `proxy.Dial blocks the loop: it waits for`
}

func (s *server) channels(ctx context.Context) {
	s.jobs <- "job"          // want `a send on a Go channel blocks the loop: use loop.SendTo`
	<-time.After(1)          // want `a receive`
	for range time.Tick(1) { // want `a receive`
	}
	select { // want `a select without default`
	case <-ctx.Done():
	case s.jobs <- "job":
	}
	result := make(chan int, 1)
	go func() { result <- 1 }()
	<-result // want `a receive`
	unbuffered := make(chan int)
	unbuffered <- 1 // want `a send`
}

func (s *server) waits(ctx context.Context) {
	var wg sync.WaitGroup
	wg.Go(func() { time.Sleep(1) })
	wg.Wait()     // want `sync.WaitGroup.Wait`
	s.cond.Wait() // want `sync.Cond.Wait`
	group, _ := errgroup.WithContext(ctx)
	group.Go(func() error { return os.Remove("a") })
	group.Wait()                       // want `errgroup.Group.Wait`
	iter.Pull(func(func(int) bool) {}) // want `use loop.Pull`
}

func (s *server) Watch(context.Context, string) iter.Seq2[string, error] {
	return func(yield func(string, error) bool) {
		for yield("tick", nil) {
			time.Sleep(1) // want `server.Watch.func1 -> time.Sleep`
		}
	}
}

func (s *server) Upload(_ context.Context, lines iter.Seq2[string, error]) (int, error) {
	for line := range lines {
		s.journal.WriteString(line) // want `runs handlers.server.Upload -> os.File.WriteString`
	}
	return 0, nil
}

func (s *server) Touch(_ context.Context, key string) error {
	return os.WriteFile(key, nil, 0o600) // want `os.WriteFile`
}

// Compact is no handler.
func (s *server) Compact() { time.Sleep(1) }

type till struct{}

func (till) Pay(context.Context, *shop.Order) (*shop.Order, error) {
	time.Sleep(1) // want `shoprpc.RegisterTill`
	return nil, nil
}

func (t till) Follow(context.Context, *shop.Order) iter.Seq2[*shop.Order, error] { return t.orders }

func (till) orders(func(*shop.Order, error) bool) {
	time.Sleep(1) // want `till.orders`
}

func Serve(node *rpc.Node) {
	file, _ := os.Create("out")
	s := &server{jobs: make(chan string, 100), out: file, client: http.DefaultClient, commands: map[string]func(){}}
	s.commands["nap"] = func() {
		time.Sleep(1) // want `time.Sleep`
	}
	api.RegisterStore(node, s, rpc.OnLoop)
	api.RegisterFeed(node, s, rpc.OnLoop)
	shoprpc.RegisterTill(node, till{}, rpc.OnLoop)
	s.Compact()
}
