package spawn_test

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"slices"
	"strconv"
	"strings"
	"sync"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// The spawned program is the test binary, with "role" and one of these as its first arguments.
var roles = map[string]func(args []string){
	"args": func(args []string) { fmt.Printf("%q\n", args) },
	"env":  func([]string) { fmt.Println(strings.Join(os.Environ(), "\n")) },
	"exit": func(args []string) { os.Exit(must(strconv.Atoi(args[0]))) },
	"idle": func([]string) { idle() },
	"print": func([]string) {
		os.Stderr.WriteString(awkwardText())
		os.Stdout.WriteString(awkwardText())
	},
	"flood": func(args []string) {
		progress := must(net.Dial("tcp", args[0]))
		for block := []byte(strings.Repeat(strings.Repeat("x", 1023)+"\n", 1024)); ; must(progress.Write([]byte{1})) {
			os.Stdout.Write(block)
		}
	},
	"polite": func([]string) {
		ctx, _ := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		fmt.Println("ready")
		<-ctx.Done()
		fmt.Println("goodbye")
	},
	"stubborn": func(args []string) {
		signal.Ignore(os.Interrupt, syscall.SIGTERM)
		defer must(net.Dial("tcp", args[0])).Close()
		fmt.Println("ready")
		idle()
	},
	// A parent has a stubborn child, and then stays or leaves.
	"parent": func(args []string) {
		child := exec.Command(self, "role", "stubborn", args[0])
		child.Stderr = os.Stderr
		output := must(child.StdoutPipe())
		check(child.Start())
		must(bufio.NewReader(output).ReadString('\n'))
		fmt.Println("ready")
		if args[1] == "stay" {
			idle()
		}
	},
	"member": func(args []string) {
		// A busy machine can make a node warn that it fell back to TCP, and the test reads every line.
		ctx, me := context.Background(), must(spawn.Self(rpc.Logger(slog.New(slog.DiscardHandler))))
		app := must(me.Join(ctx))
		check(app.Await(ctx, must(strconv.Atoi(args[0]))))
		fmt.Printf("%s is %d of %d\n", me.Name, me.Index, me.Count)
		idle()
	},
	// A watcher prints its process id, and then the names of the members after each change.
	"watcher": func([]string) {
		ctx, me := context.Background(), must(spawn.Self(rpc.Logger(slog.New(slog.DiscardHandler))))
		app := must(me.Join(ctx))
		changes := make(chan struct{}, 1000)
		app.OnChange(func(cluster.Event) { changes <- struct{}{} })
		for range changes {
			var names []string
			for _, m := range app.Members() {
				name, _ := spawn.NameOf(ctx, app.Peer(m))
				names = append(names, name[strings.LastIndexByte(name, '.')+1:])
			}
			slices.Sort(names)
			fmt.Println(os.Getpid(), strings.Join(names, ","))
		}
	},
	// A newcomer says whether it saw so many members once it had waited for its job, as the manual has it.
	"newcomer": func(args []string) {
		ctx, me := context.Background(), must(spawn.Self(rpc.Logger(slog.New(slog.DiscardHandler))))
		began := time.Now()
		app := must(me.Join(ctx))
		check(app.Await(ctx, me.Count))
		tooBusy := time.Since(began) >= 2*time.Second
		fmt.Println(len(app.Members()) == must(strconv.Atoi(args[0])) || tooBusy)
		idle()
	},
	"dial": func(args []string) {
		ctx, cancel := context.WithTimeout(context.Background(), time.Minute)
		defer cancel()
		node := must(spawn.Self(rpc.OverTCP())).Node
		_, err := spawn.NewApplication("more", rpc.NewKey()).Start(ctx, spawn.Job{Program: "helper", Daemons: args, Node: node})
		fmt.Println(rpc.CodeOf(err))
	},
}

var self = must(os.Executable())

func TestMain(m *testing.M) {
	if len(os.Args) > 2 && os.Args[1] == "role" {
		roles[os.Args[2]](os.Args[3:])
		return
	}
	m.Run()
}

func idle() { time.Sleep(time.Hour) }

func awkwardText() string {
	var text strings.Builder
	for i := range 20_000 {
		fmt.Fprintf(&text, "line %d \xff\x00\r\n", i)
	}
	return text.String() + "\n\n" + strings.Repeat("€", 1<<20) + "\nno newline"
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

// A transcript collects what is written to it.
type transcript struct {
	mu   sync.Mutex
	text strings.Builder
}

func (t *transcript) Write(b []byte) (int, error) {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.Write(b)
}

func (t *transcript) String() string {
	t.mu.Lock()
	defer t.mu.Unlock()
	return t.text.String()
}

// A site is an application, and where its jobs run.
type site struct {
	*spawn.Application
	t      *testing.T
	key    *rpc.Key
	base   spawn.Job
	lines  chan spawn.Line
	notes  chan string
	root   *rpc.Key
	daemon *rpc.Node
	log    transcript
}

func newSite(t *testing.T) *site {
	s := &site{t: t, key: rpc.NewKey(), root: rpc.NewKey(), lines: make(chan spawn.Line, 1000), notes: make(chan string, 1000)}
	s.Application = spawn.NewApplication("test", s.key)
	s.OnNotice = func(text string) { s.notes <- text }
	s.base = spawn.Job{Program: self, Output: func(line spawn.Line) { s.lines <- line }}
	t.Cleanup(s.Close)
	return s
}

func (s *site) node(name string) *rpc.Node {
	node := must(rpc.NewNode(must(s.root.Issue(name)), rpc.Logger(slog.New(slog.DiscardHandler))))
	s.t.Cleanup(func() { node.Close() })
	return node
}

// addDaemon moves the site's jobs to daemons.
func (s *site) addDaemon(name string, maxProcesses int) *site {
	s.serve(name, maxProcesses, "127.0.0.1:0")
	s.base.Program, s.base.Node, s.base.Daemons = "helper", s.node("ada"), append(s.base.Daemons, s.daemon.Addr())
	s.t.Cleanup(s.Close)
	return s
}

func (s *site) serve(name string, maxProcesses int, addr string) {
	s.daemon = s.node(name)
	must(spawn.Serve(s.daemon, spawn.Policy{
		Allow: []string{"ada"}, Programs: map[string]string{"helper": self}, Env: []string{"COLOUR"},
		MaxProcesses: maxProcesses, Host: "127.0.0.1", Log: slog.New(slog.NewTextHandler(&s.log, nil)),
	}))
	check(s.daemon.Listen(addr))
}

func hereAndThere(t *testing.T, test func(*testing.T, *site)) {
	t.Run("here", func(t *testing.T) { test(t, newSite(t)) })
	t.Run("under a daemon", func(t *testing.T) { test(t, newSite(t).addDaemon("rpcd", 0)) })
}

func (s *site) job(args ...string) spawn.Job {
	job := s.base
	job.Args = append([]string{"role"}, args...)
	return job
}

func (s *site) start(job spawn.Job) *spawn.Process {
	s.t.Helper()
	processes, err := s.Start(s.t.Context(), job)
	if err != nil {
		s.t.Fatal(err)
	}
	return processes[0]
}

// output runs a job of one process to its end.
func (s *site) output(job spawn.Job) string {
	s.t.Helper()
	var text transcript
	job.Output = func(line spawn.Line) { fmt.Fprint(&text, line.Text) }
	if err := s.start(job).Wait(s.t.Context()); err != nil {
		s.t.Fatalf("%v, after printing %s", err, &text)
	}
	return text.String()
}

func (s *site) expect(want string) {
	s.t.Helper()
	if got := (<-s.lines).Text; got != want+"\n" {
		s.t.Fatalf("got the line %q, want %q", got, want)
	}
}

// A lifeline is a socket that a process holds until it ends.
type lifeline struct{ net.Listener }

func newLifeline(t *testing.T) lifeline {
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { l.Close() })
	return lifeline{l}
}

func (l lifeline) awaitDeath(t *testing.T) {
	t.Helper()
	conn := must(l.Accept())
	defer conn.Close()
	check(conn.SetDeadline(time.Now().Add(time.Minute)))
	if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
		t.Error("a process is still running")
	}
}
