//go:build linux

// Package link joins network namespaces by wires that delay, pace and lose packets.
package link

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"os"

	"golang.org/x/sys/unix"

	"github.com/rpcgen/rpcgen/bench/internal/alarm"
	"github.com/rpcgen/rpcgen/bench/internal/netns"
)

const clientIP, ServerIP = "10.78.0.1", "10.78.0.2"

// A Link joins two network namespaces, which it names.
type Link struct{ Client, Server string }

// New relays packets until the process ends. Congestion is TCP's algorithm at both ends.
func New(number int, w Wire, congestion string) (Link, error) {
	l := Link{fmt.Sprint("client", number), fmt.Sprint("server", number)}
	near, nearErr := newEnd(l.Client, clientIP, ServerIP, congestion)
	far, farErr := newEnd(l.Server, ServerIP, clientIP, congestion)
	if err := cmp.Or(nearErr, farErr); err != nil {
		return l, err
	}
	for i, way := range [][2]*os.File{{far, near}, {near, far}} {
		wait := sleepUntil
		if w.Delay < tolerance {
			timer, err := alarm.New()
			if err != nil {
				return l, err
			}
			wait = timer.Wait
		}
		go w.carry(way[0], way[1], rand.New(rand.NewPCG(uint64(number), uint64(i))), wait)
	}
	return l, nil
}

// newEnd makes a namespace and returns its one device. That has no offloads, so
// the kernel cuts TCP's and QUIC's batches alike into packets before any is lost.
func newEnd(name, local, remote, congestion string) (*os.File, error) {
	request, err := unix.NewIfreq(name)
	if err != nil {
		return nil, err
	}
	request.SetUint16(unix.IFF_TUN | unix.IFF_NO_PI)
	fd, err := unix.Open("/dev/net/tun", unix.O_RDWR|unix.O_NONBLOCK|unix.O_CLOEXEC, 0)
	if err == nil {
		err = unix.IoctlIfreq(fd, unix.TUNSETIFF, request)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot make a TUN device: %w", err)
	}
	if err := netns.IP(fmt.Sprintf("netns add %[1]s\nlink set %[1]s netns %[1]s", name)); err != nil {
		return nil, err
	}
	// The long queue keeps the device from adding losses of its own.
	return os.NewFile(uintptr(fd), name), netns.IP(fmt.Sprintf(`link set %[1]s up mtu %[2]d txqueuelen 10000
		address add %[3]s/32 dev %[1]s
		route add %[4]s dev %[1]s congctl %[5]s`, name, mtu, local, remote, congestion), "-netns", name)
}
