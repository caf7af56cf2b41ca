// Package local runs an example as several processes on this machine, each of
// them the same program in some role. Package spawn does the work.
package local

import (
	"context"
	"errors"
	"fmt"
	"log"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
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

	app *spawn.Application
}

// Main runs demo and then stops the processes that it started. In those
// processes, it runs their role instead.
func Main(demo func(context.Context, *Cluster) error, roles Roles) {
	Split(func(ctx context.Context) error {
		key := rpc.NewKey()
		node, err := rpc.NewNode(key)
		if err != nil {
			return err
		}
		defer node.Close()
		app := spawn.NewApplication("roles", key)
		defer app.Close()
		return demo(ctx, &Cluster{node, app})
	}, func(ctx context.Context, self *spawn.Member) error {
		if len(os.Args) < 2 || roles[os.Args[1]] == nil {
			return errors.New("this example starts its own processes: run it with `go run`")
		}
		if err := roles[os.Args[1]](ctx, self.Node, os.Args[2:]); err != nil {
			return err
		}
		_, err := self.Join(ctx)
		return err
	})
}

// Split is the main function of a program that spawns itself. The first process
// runs owner, with a context that Ctrl-C ends. The others run member, and then
// serve until they are stopped.
func Split(owner func(context.Context) error, member func(context.Context, *spawn.Member) error) {
	log.SetFlags(0)
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	defer stop()

	self, err := spawn.Self()
	if errors.Is(err, spawn.ErrNotSpawned) {
		if err = owner(ctx); ctx.Err() != nil {
			err = errors.New("interrupted")
		}
	} else if err == nil {
		defer drain(self.Node)
		if err = member(ctx, self); err == nil || ctx.Err() != nil {
			<-ctx.Done()
			return
		}
	}
	if err != nil {
		log.Fatal(err)
	}
}

// drain closes node once its last one-way calls have arrived, or after a second.
func drain(node *rpc.Node) {
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = node.Shutdown(ctx)
}

// A Process is a running child.
type Process struct {
	Addr    string
	process *spawn.Process
}

// Start starts a process in a role, and waits until it listens.
func (c *Cluster) Start(ctx context.Context, role string, args ...string) (*Process, error) {
	self, err := os.Executable()
	if err != nil {
		return nil, err
	}
	started, err := c.app.Start(ctx, spawn.Job{Program: self, Args: append([]string{role}, args...)})
	if err != nil {
		return nil, err
	}
	addr, err := started[0].Addr(ctx)
	if err != nil {
		return nil, fmt.Errorf("start a %s: %w", role, err)
	}
	return &Process{addr, started[0]}, nil
}

// Kill ends the process as a crash would: it has no time to tell its peers.
func (p *Process) Kill() {
	p.process.Kill()
	_ = p.process.Wait(context.Background())
}
