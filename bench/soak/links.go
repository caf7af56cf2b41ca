//go:build linux

package main

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"syscall"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/promises/strain"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// links checks one connection, from the supervisor to a server on the spare host.
type links struct {
	ctx context.Context
	lab *strain.Lab
}

func (l links) serve(addr string) (strain.Server, error) { return l.lab.Serve(addr, spare.inside()...) }

func (l links) echo(peer *rpc.Peer, size int) error {
	ctx, cancel := context.WithTimeout(l.ctx, 30*time.Second)
	defer cancel()
	request := bytes.Repeat([]byte{7}, size)
	reply, err := testsvc.NewOtherClient(peer).Echo(ctx, request)
	if err == nil && !bytes.Equal(reply, request) {
		err = errors.New("the reply differs from the request")
	}
	return err
}

func (l links) connect(addr string, over rpc.NodeOption) (strain.Server, *rpc.Peer, error) {
	server, err := l.serve(addr)
	if err != nil {
		return server, nil, err
	}
	peer := l.lab.Client(over).Peer(addr)
	return server, peer, l.echo(peer, 0)
}

// within times f, which must take no longer than limit.
func within(limit time.Duration, what string, f func() error) (string, error) {
	began := time.Now()
	if err := f(); err != nil {
		return "", err
	}
	took := time.Since(began)
	report := fmt.Sprintf("%s after %v", what, took.Round(time.Millisecond))
	if took > limit {
		return report, fmt.Errorf("it took over %v", limit)
	}
	return report, nil
}

func (l links) blockedUDP() (_ string, err error) {
	defer func() { err = errors.Join(err, spare.clear("cuts")) }()
	_, err = l.serve(spare.addr())
	if err := errors.Join(err, spare.drop("cuts", "meta l4proto udp")); err != nil {
		return "", err
	}
	peer := l.lab.Client().Peer(spare.addr())
	return within(time.Second, "the first call was answered", func() error { return l.echo(peer, 0) })
}

func (l links) carries(addr string, mtu int) (_ string, err error) {
	defer func() { err = errors.Join(err, spare.setMTU(1500)) }()
	_, err = l.serve(addr)
	err = errors.Join(err, spare.setMTU(mtu))
	for _, over := range []rpc.NodeOption{rpc.OverQUIC(), rpc.OverTCP()} {
		if err == nil {
			err = l.echo(l.lab.Client(over).Peer(addr), 8<<20)
		}
	}
	return fmt.Sprintf("8 MiB went each way over QUIC and over TCP, to %s with an MTU of %d", addr, mtu), err
}

func (l links) vanishedPeer(over rpc.NodeOption) (_ string, err error) {
	server, peer, err := l.connect(spare.addr(), over)
	if err != nil {
		return "", err
	}
	// Killing it, or taking its link down, would have a kernel say so.
	defer func() { err = errors.Join(err, spare.clear("cuts")) }()
	if err := errors.Join(server.Signal(syscall.SIGSTOP), spare.drop("cuts", "")); err != nil {
		return "", err
	}
	return within(10*time.Second, "the call in flight failed with an unknown outcome", func() error {
		if err := l.echo(peer, 0); rpc.CodeOf(err) != rpc.Unavailable || rpc.NotExecuted(err) {
			return fmt.Errorf("the call ended with %v, not with an unknown outcome", fmt.Sprint(err))
		}
		return nil
	})
}

func (l links) restartedPeer(over rpc.NodeOption) (string, error) {
	server, peer, err := l.connect(spare.addr(), over)
	if err != nil {
		return "", err
	}
	time.Sleep(300 * time.Millisecond) // for the connection to fall quiet
	server.Kill()
	if _, err := l.serve(spare.addr()); err != nil {
		return "", err
	}
	return within(time.Second, "the new process answered", func() error {
		if l.echo(peer, 0) == nil {
			return nil
		}
		return l.echo(peer, 0)
	})
}
