//go:build linux

package main

import (
	"bytes"
	"context"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/internal/check/promises/child"
)

// callInterval paces the calls beside a transfer. They do not wait for each
// other, or a stall would hold back the very calls that show it.
const callInterval = 10 * time.Millisecond

// A trial is one server and one client.
type trial struct {
	rig.Job
	// Bulk chooses paced calls beside a download, in place of the workload's callers.
	Bulk             bool
	Warmup, Duration time.Duration
}

// run starts each process behind its wrapper.
func (t trial) run(serverWrapper, clientWrapper []string) (s rig.Sample, _ error) {
	server, addr, err := child.Start(serverWrapper, "server", t)
	if err != nil {
		return s, err
	}
	defer server.Kill()
	t.Addr = addr
	client, answer, err := child.Start(clientWrapper, "client", t)
	if err != nil {
		return s, err
	}
	client.Kill()
	return s, json.Unmarshal([]byte(answer), &s)
}

// runChild returns unless this process is one of a trial's.
func runChild() {
	child.Main("server", func(t trial, _ <-chan string) error {
		fmt.Println(contenders[t.Entry.Name].serve(t.Job))
		select {}
	})
	child.Main("client", func(t trial, _ <-chan string) error {
		s, err := t.measure()
		if err != nil {
			return err
		}
		return json.NewEncoder(os.Stdout).Encode(s)
	})
}

// measure counts the calls that start after the warm-up, however late they end.
// The sample's Value is the download's rate in MB/s.
func (t trial) measure() (rig.Sample, error) {
	echo, download := contenders[t.Entry.Name].dial(t.Job)
	rig.Must(echo(context.Background(), nil))
	var (
		start      = time.Now().Add(t.Warmup)
		end        = start.Add(t.Duration)
		callers    sync.WaitGroup
		downloaded atomic.Int64
		mu         sync.Mutex
		latencies  []time.Duration
	)
	call := func() {
		request := make([]byte, t.Load.Bytes)
		rand.Read(request)
		sent := time.Now()
		if !bytes.Equal(rig.Must(echo(context.Background(), request)), request) {
			log.Fatal("a reply differs from its request")
		}
		if took := time.Since(sent); sent.After(start) {
			mu.Lock()
			defer mu.Unlock()
			latencies = append(latencies, took)
		}
	}
	if t.Bulk {
		go download(func(size int) {
			if now := time.Now(); now.After(start) && now.Before(end) {
				downloaded.Add(int64(size))
			}
		})
		for tick := time.Tick(callInterval); time.Now().Before(end); <-tick {
			callers.Go(call)
		}
	} else {
		for range t.Load.InFlight {
			callers.Go(func() {
				for time.Now().Before(end) {
					call()
				}
			})
		}
	}
	callers.Wait()
	n := len(latencies)
	if n == 0 {
		return rig.Sample{}, errors.New("no call was made")
	}
	slices.Sort(latencies)
	seconds := t.Duration.Seconds()
	return rig.Sample{Rate: float64(n) / seconds, P50: latencies[n/2], P99: latencies[n*99/100], Value: float64(downloaded.Load()) / 1e6 / seconds}, nil
}
