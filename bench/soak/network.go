//go:build linux

package main

import (
	"fmt"
	"strings"

	"github.com/rpcgen/rpcgen/bench/internal/netns"
)

// A host is a network namespace with one link to the bridge, which is in the supervisor's.
type host int

// The first hosts are the storm's servers and clients.
const (
	servers      = 3
	members      = 5
	spare   host = members
)

func (h host) name() string  { return fmt.Sprint("host", int(h)) }
func (h host) ip() string    { return fmt.Sprint("10.77.0.", int(h)+1) }
func (h host) ip6() string   { return fmt.Sprint("fd77::", int(h)+1) }
func (h host) addr() string  { return h.ip() + ":7000" }
func (h host) addr6() string { return "[" + h.ip6() + "]:7000" }

// inside is the command that runs another on the host.
func (h host) inside() []string { return netns.Inside(h.name()) }

func (h host) nft(lines string) (string, error) {
	return netns.Feed(lines+"\n", append(h.inside(), "nft", "-f", "-")...)
}

func buildNetwork() error {
	err := netns.IP(`link set lo up
		link add bridge0 up type bridge mcast_snooping 0
		link set bridge0 address 02:00:00:00:00:01
		address add 10.77.0.254/24 dev bridge0
		address add fd77::254/64 dev bridge0 nodad`)
	for h := host(0); h <= spare && err == nil; h++ {
		err = h.build()
	}
	return err
}

// build turns segmentation offload off, or a lost "packet" would be a whole batch.
func (h host) build() error {
	err := netns.IP(fmt.Sprintf(`netns add %[1]s
		link add %[1]s type veth peer name eth0 netns %[1]s
		link set %[1]s master bridge0 up`, h.name()))
	if err != nil {
		return err
	}
	err = netns.IP(fmt.Sprintf(`link set lo up
		link set eth0 up gso_max_segs 1
		address add %s/24 dev eth0
		address add %s/64 dev eth0 nodad`, h.ip(), h.ip6()), "-netns", h.name())
	if err != nil {
		return err
	}
	_, err = h.nft(`add table inet soak
		add chain inet soak loss { type filter hook input priority 1; }
		add chain inet soak cuts { type filter hook input priority 0; }`)
	return err
}

// drop discards the packets that reach the host and match, until clear. The chain is "loss" or "cuts".
func (h host) drop(chain, match string) error {
	_, err := h.nft(fmt.Sprintf("add rule inet soak %s %s counter drop", chain, match))
	return err
}

func (h host) clear(chain string) error {
	_, err := h.nft("flush chain inet soak " + chain)
	return err
}

// lost returns how many packets the host's first rule for loss has dropped.
func (h host) lost() (packets int, _ error) {
	out, err := netns.Feed("", append(h.inside(), "nft", "list", "chain", "inet", "soak", "loss")...)
	if err == nil {
		_, counter, _ := strings.Cut(out, "counter packets")
		_, err = fmt.Sscan(counter, &packets)
	}
	return packets, err
}

// setMTU applies to both ends of the host's link.
func (h host) setMTU(mtu int) error {
	if err := netns.IP(fmt.Sprintf("link set %s mtu %d", h.name(), mtu)); err != nil {
		return err
	}
	return netns.IP(fmt.Sprintf("link set eth0 mtu %d", mtu), "-netns", h.name())
}
