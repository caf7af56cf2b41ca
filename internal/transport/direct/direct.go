// Package direct reads and writes busy sockets without telling Go's scheduler.
//
// The sockets never block, but package net announces each system call as one
// that might. That wakes the runtime's monitor thread whenever the process has
// been idle, and lets it hand the processor to another thread in mid-call. For a
// program that takes turns with a peer, that is a quarter of all its time.
package direct

import (
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"time"
)

const (
	// leaseTime is the period at which the runtime preempts goroutines.
	leaseTime = 10 * time.Millisecond
	// A lease is taken after this many system calls in leaseTime, so quiet sockets set no timer.
	busyCalls = 8
)

// A Lease says when system calls may go unannounced. The monitor, which also preempts
// goroutines, sleeps in an idle process until an announced call or the next timer. So
// while a lease is held, a timer is pending. Sockets may share one, and its zero value is ready.
type Lease struct {
	held  atomic.Bool
	calls atomic.Int32 // announced since began
	began atomic.Int64
}

// covers is asked once for each system call.
func (l *Lease) covers() bool {
	if l.held.Load() {
		return true
	}
	switch l.calls.Add(1) {
	case 1:
		l.began.Store(time.Now().UnixNano())
	case busyCalls:
		if time.Since(time.Unix(0, l.began.Load())) > leaseTime {
			l.calls.Store(0)
			break
		}
		// This call is still announced, which shows the timer to a sleeping monitor.
		l.held.Store(true)
		time.AfterFunc(leaseTime, l.end)
	}
	return false
}

func (l *Lease) end() {
	l.calls.Store(0)
	l.held.Store(false)
}

// Datagrams are the methods of [net.UDPConn] that carry control messages.
type Datagrams interface {
	ReadMsgUDPAddrPort(b, control []byte) (n, controlSize, flags int, from netip.AddrPort, err error)
	WriteMsgUDP(b, control []byte, to *net.UDPAddr) (n, controlSize int, err error)
}

// A Stream is a TCP socket.
type Stream interface {
	io.ReadWriter
	// TryWrite returns how much of b the kernel took at once. It leaves any error to the next Write.
	TryWrite(b []byte) int
}
