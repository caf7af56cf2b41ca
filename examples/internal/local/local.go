// Package local runs an example as several processes on this machine. It stands
// in for whatever starts your programs and hands them the cluster's key.
package local

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"strings"
	"syscall"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A child process is this program again, with these set in its environment.
const (
	roleVariable = "RPCGEN_EXAMPLE_ROLE"
	keyVariable  = "RPCGEN_EXAMPLE_KEY"
)

// AnyPort is a free port that only this machine can reach.
const AnyPort = "127.0.0.1:0"

// A Role sets up the node of a child process, which then listens until it is killed.
type Role func(ctx context.Context, node *rpc.Node, args []string) error

// Roles are what [Cluster.Start] can start, by name.
type Roles map[string]Role

// A Cluster is the first process's node, and the processes that it has started.
type Cluster struct {
	Node *rpc.Node

	key       *rpc.Key
	processes []*Process
}

// Main runs demo and then kills the processes that it started. In those
// processes, it runs their role instead.
func Main(demo func(context.Context, *Cluster) error, roles Roles) {
	log.SetFlags(0)
	if name := os.Getenv(roleVariable); name != "" {
		if err := serve(roles[name]); err != nil {
			log.Fatalf("%s: %v", name, err)
		}
		return
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()
	err := lead(ctx, demo)
	if ctx.Err() != nil {
		log.Fatal("interrupted")
	}
	if err != nil {
		log.Fatal(err)
	}
}

func lead(ctx context.Context, demo func(context.Context, *Cluster) error) error {
	key := rpc.NewKey()
	node, err := rpc.NewNode(key)
	if err != nil {
		return err
	}
	defer node.Close()

	c := &Cluster{Node: node, key: key}
	defer func() {
		for _, p := range c.processes {
			p.Kill()
		}
	}()
	return demo(ctx, c)
}

func serve(role Role) error {
	// Ctrl-C reaches every process of a terminal. The first one deals with it.
	signal.Ignore(os.Interrupt)

	key, err := rpc.LoadKey(os.Getenv(keyVariable))
	if err != nil {
		return err
	}
	node, err := rpc.NewNode(key)
	if err != nil {
		return err
	}
	defer node.Close()
	if err := role(context.Background(), node, os.Args[1:]); err != nil {
		return err
	}
	if err := node.Listen(AnyPort); err != nil {
		return err
	}
	fmt.Println(node.Addr())

	// The input ends when the first process does, however that happens.
	_, err = io.Copy(io.Discard, os.Stdin)
	return err
}

// A Process is a running child.
type Process struct {
	Addr string
	cmd  *exec.Cmd
}

// Start starts a process in a role, and waits until it listens.
func (c *Cluster) Start(ctx context.Context, role string, args ...string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "rpcgen-example")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	keyPath := filepath.Join(dir, "cluster.key")
	if err := c.key.Save(keyPath); err != nil {
		return nil, err
	}

	cmd := exec.CommandContext(ctx, self, args...)
	cmd.Env = append(os.Environ(), roleVariable+"="+role, keyVariable+"="+keyPath)
	cmd.Stderr = os.Stderr
	if _, err := cmd.StdinPipe(); err != nil {
		return nil, err
	}
	output, err := cmd.StdoutPipe()
	if err != nil {
		return nil, err
	}
	if err := cmd.Start(); err != nil {
		return nil, err
	}
	p := &Process{cmd: cmd}
	c.processes = append(c.processes, p)

	line, err := bufio.NewReader(output).ReadString('\n')
	if err != nil {
		return nil, fmt.Errorf("the %s process ended before it listened", role)
	}
	p.Addr = strings.TrimSpace(line)
	return p, nil
}

// Kill ends the process as a crash would: it has no time to tell its peers.
func (p *Process) Kill() {
	_ = p.cmd.Process.Kill()
	_ = p.cmd.Wait()
}
