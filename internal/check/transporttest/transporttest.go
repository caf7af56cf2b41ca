// Package transporttest holds the behaviour that the engine expects of every
// transport. It waits only through package sched, so it runs on real sockets,
// in a testing/synctest bubble and in the simulator alike.
package transporttest

import (
	"context"
	"errors"
	"fmt"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/transport"
)

// A Network is what one check runs on.
type Network struct {
	// New returns a transport that trusts the others. The check closes it.
	New func() transport.Transport
	// Addr is where to listen, with port 0.
	Addr string
	// CarriesReason says that a peer reads the reason given to Close.
	CarriesReason bool
}

// Run makes a subtest of each check. In it, within sets up a fresh network,
// inside a bubble or a simulation if it needs one, and calls check there.
func Run(t *testing.T, within func(t *testing.T, check func(Network))) {
	for _, c := range checks {
		t.Run(c.name, func(t *testing.T) {
			within(t, func(network Network) {
				if err := run(network, c.check); err != nil {
					t.Error(err)
				}
			})
		})
	}
}

const (
	// eventually bounds the wait for something that must happen, so only a failing check takes this long.
	eventually = 30 * time.Second
	// atOnce is shorter than any timeout that could end a connection by itself.
	atOnce = 4 * time.Second
	// settle is the time that something which must not happen is given.
	settle = 100 * time.Millisecond
)

// A world is a server and a client, and whatever a check has opened on them.
type world struct {
	Network
	server, client transport.Transport
	listener       transport.Listener
	opened         []transport.Conn
}

func run(network Network, check func(*world) error) (err error) {
	w := &world{Network: network, server: network.New(), client: network.New()}
	defer w.close()
	if w.listener, err = w.server.Listen(w.Addr); err != nil {
		return err
	}
	return check(w)
}

func (w *world) close() {
	for _, c := range w.opened {
		c.Close("the check is over")
	}
	if w.listener != nil {
		w.listener.Close()
	}
	w.client.Close()
	w.server.Close()
}

// A task is a function that runs beside the check.
type task struct {
	what string
	done sched.Cell[struct{}]
}

func start(what string, f func() error) *task {
	t := &task{what: what}
	sched.CurrentHost().Go(sched.Plumbing, func() { t.done.Set(struct{}{}, f()) })
	return t
}

// join waits for all the tasks, and returns their errors.
func join(limit time.Duration, tasks ...*task) (err error) {
	ctx, cancel := sched.WithTimeout(context.Background(), sched.CurrentHost(), limit)
	defer cancel()
	for _, t := range tasks {
		if t.done.Wait(ctx, t.what) != nil {
			err = errors.Join(err, fmt.Errorf("%s did not end within %v", t.what, limit))
		} else if _, failed := t.done.Outcome(); failed != nil {
			err = errors.Join(err, fmt.Errorf("%s: %w", t.what, failed))
		}
	}
	return err
}

func pause() { _ = sched.Sleep(context.Background(), settle) }

func (w *world) dial(l transport.Listener) (transport.Conn, error) {
	c, err := w.client.Dial(context.Background(), l.Addr())
	if err == nil {
		w.opened = append(w.opened, c)
	}
	return c, err
}

// connect returns both ends of a new connection.
func (w *world) connect(l transport.Listener) (dialled, accepted transport.Conn, err error) {
	if dialled, err = w.dial(l); err != nil {
		return nil, nil, err
	}
	var got transport.Conn
	if err := join(eventually, start("Accept", func() (err error) { got, err = l.Accept(); return err })); err != nil {
		return nil, nil, err
	}
	w.opened = append(w.opened, got)
	return dialled, got, nil
}

// connected makes a check of one on the two ends of a connection.
func connected(check func(w *world, dialled, accepted transport.Conn) error) func(*world) error {
	return func(w *world) error {
		dialled, accepted, err := w.connect(w.listener)
		if err != nil {
			return err
		}
		return check(w, dialled, accepted)
	}
}

// reversed gives a check the accepted end first.
func reversed(check func(w *world, a, b transport.Conn) error) func(*world) error {
	return connected(func(w *world, dialled, accepted transport.Conn) error { return check(w, accepted, dialled) })
}
