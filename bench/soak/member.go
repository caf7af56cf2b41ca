//go:build linux

package main

import (
	"context"
	"fmt"
	"log/slog"
	"os"
	"strconv"
	"syscall"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/netns"
	"github.com/rpcgen/rpcgen/internal/check/promises"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// mapLedger shares the records through a file, so that a killed process loses none.
func mapLedger(calls int) (*promises.Ledger, error) {
	file, err := os.OpenFile(netns.Scratch+"/ledger", os.O_RDWR|os.O_CREATE, 0o600)
	if err != nil {
		return nil, err
	}
	defer file.Close()
	const slack = 1 << 20 // the last bursts, and the calls after healing
	size := promises.LedgerSize(calls + slack)
	if err := file.Truncate(int64(size)); err != nil {
		return nil, err
	}
	memory, err := syscall.Mmap(int(file.Fd()), 0, size, syscall.PROT_READ|syscall.PROT_WRITE, syscall.MAP_SHARED)
	if err != nil {
		return nil, err
	}
	return promises.OpenLedger(memory), nil
}

type memberConfig struct {
	Settings settings
	KeyFile  string
	Host     host
}

// A member's commands. A number has a client make calls, as after healing, until the ledger has that many.
const (
	shutDown = "shut down"
	finish   = "finish"
)

// runMember says a line when it is up, when a client's share of the storm is over, and after each command.
func runMember(c memberConfig, commands <-chan string) error {
	m, err := c.join()
	if err != nil {
		return err
	}
	load := promises.Load{Seed: c.Settings.Seed, Until: c.Settings.Calls, Workers: 64, Burst: 128, Rare: 2000, Disconnects: 5000}
	fmt.Println("up")
	if c.Host >= servers {
		m.Drive(load)
		fmt.Println("driven")
	}
	for command := range commands {
		switch command {
		case shutDown:
			ctx, cancel := context.WithTimeout(context.Background(), 2*time.Second)
			_ = m.Node.Shutdown(ctx) // among faults it may well cut calls short
			cancel()
			time.Sleep(time.Second) // for the last callbacks
			m.Finish()
		case finish:
			m.Finish()
		default:
			if load.Until, err = strconv.Atoi(command); err != nil {
				return err
			}
			load.Healed, load.Disconnects = true, 0
			m.Drive(load)
		}
		fmt.Println("done")
	}
	return nil
}

func (c memberConfig) join() (*promises.Member, error) {
	ledger, err := mapLedger(c.Settings.Calls)
	if err != nil {
		return nil, err
	}
	key, err := rpc.LoadKey(c.KeyFile)
	if err != nil {
		return nil, err
	}
	config := promises.Config{
		Ledger: ledger, Index: int(c.Host),
		Stall:      func() { time.Sleep(5 * time.Millisecond) },
		Disconnect: (*rpc.Peer).Disconnect,
		NewNode: func(options ...rpc.NodeOption) (*rpc.Node, error) {
			options = append(options, rpc.Logger(slog.New(slog.NewTextHandler(os.Stderr, &slog.HandlerOptions{Level: slog.LevelError}))))
			switch c.Host {
			case 0:
				options = append(options, rpc.MaxConnectionAge(5*time.Second))
			case members - 1:
				options = append(options, rpc.OverTCP())
			}
			return rpc.NewNode(key, options...)
		},
	}
	for h := range host(servers) {
		config.Servers = append(config.Servers, h.addr())
	}
	m, err := promises.Join(config)
	if err == nil && c.Host < servers {
		err = m.Node.Listen(c.Host.addr())
	}
	return m, err
}
