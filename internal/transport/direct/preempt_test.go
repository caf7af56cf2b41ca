package direct

import (
	"net"
	"os"
	"os/exec"
	"sync/atomic"
	"testing"
	"time"
)

const (
	childAddr = "DIRECT_TEST_ADDR"

	echo, spin = 'e', 's'
)

// obey answers each echo, which also stops the goroutine that a spin has started.
func obey(addr string) {
	var (
		s        = new(Lease).TCP(must(net.Dial("tcp", addr)).(*net.TCPConn), new(Poller))
		spinning atomic.Bool
	)
	for order := make([]byte, 1); ; {
		if _, err := s.Read(order); err != nil {
			return
		}
		if spinning.Store(order[0] == spin); order[0] == echo {
			must(s.Write(order))
			continue
		}
		go func() {
			for spinning.Load() { // it is meant to hold the processor
			}
		}()
	}
}

// With a lease and no timer, the child would not read again for a minute.
func TestABusyGoroutineIsPreemptedAfterAnUnannouncedRead(t *testing.T) {
	if addr := os.Getenv(childAddr); addr != "" {
		obey(addr)
		return
	}
	l := must(net.Listen("tcp", "127.0.0.1:0"))
	defer l.Close()
	child := exec.CommandContext(t.Context(), os.Args[0], "-test.run", t.Name())
	child.Env = append(os.Environ(), "GOMAXPROCS=1", childAddr+"="+l.Addr().String())
	if err := child.Start(); err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = child.Wait() })
	c := must(l.Accept())
	defer c.Close()
	check(c.SetDeadline(time.Now().Add(30 * time.Second)))
	for round := range 10 {
		for range 2 * busyCalls {
			must(c.Write([]byte{echo}))
			if _, err := c.Read(make([]byte, 1)); err != nil {
				t.Fatalf("round %d: %v", round, err)
			}
		}
		// Real time, in which the child's monitor falls asleep, and then its spinner starts.
		time.Sleep(leaseTime / 5)
		must(c.Write([]byte{spin}))
		time.Sleep(leaseTime / 5)
	}
}
