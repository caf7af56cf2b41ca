package sim

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"strconv"
)

const (
	// firstIP is 198.18.0.1, in a range that is reserved for tests and leads nowhere on a real network.
	firstIP = 198<<24 | 18<<16 | 1

	firstFreePort = 49152
	freePorts     = 1<<16 - firstFreePort
)

// IP returns the node's address, which reaches it as its name does. Nodes are numbered
// from 198.18.0.1, apart from those whose names are IP addresses.
func (n *Node) IP() netip.Addr {
	n.world.mu.Lock()
	defer n.world.mu.Unlock()
	return n.ip()
}

func (n *Node) ip() netip.Addr {
	if ip, err := netip.ParseAddr(n.name); err == nil {
		return ip
	}
	var bytes [4]byte
	binary.BigEndian.PutUint32(bytes[:], uint32(int64(firstIP)+int64(slices.Index(n.world.cluster.nodes, n))))
	return netip.AddrFrom4(bytes)
}

// ipFor returns the address that stands for host, which is one of the node's own names.
func (n *Node) ipFor(host string) netip.Addr {
	switch {
	case host == "::1":
		return netip.IPv6Loopback()
	case isLoopback(host):
		return netip.AddrFrom4([4]byte{127, 0, 0, 1})
	}
	return n.ip()
}

func isLoopback(host string) bool { return host == "localhost" || host == "127.0.0.1" || host == "::1" }

func isWildcard(host string) bool { return host == "" || host == "0.0.0.0" || host == "::" }

// resolve returns the node that from reaches by the name or IP address host, or nil.
func (c *cluster) resolve(host string, from *Node) *Node {
	if isWildcard(host) || isLoopback(host) || host == from.name {
		return from
	}
	if n := c.byName[host]; n != nil {
		return n
	}
	ip, _ := netip.ParseAddr(host) // the zero address is no node's
	if ip = ip.Unmap(); ip.Is4() {
		bytes := ip.As4()
		if i := int64(binary.BigEndian.Uint32(bytes[:])) - firstIP; 0 <= i && i < int64(len(c.nodes)) && c.nodes[i].ip() == ip {
			return c.nodes[i]
		}
	}
	return nil
}

// freePort returns "" if there is a listener on every port that it may give out.
func (p *process) freePort() string {
	for range freePorts {
		p.ports++
		if port := strconv.Itoa(firstFreePort + p.ports%freePorts); p.listeners[port] == nil {
			return port
		}
	}
	return ""
}

// addrPort takes a port that is known to be a number.
func addrPort(ip netip.Addr, port string) netip.AddrPort {
	number, _ := strconv.ParseUint(port, 10, 16)
	return netip.AddrPortFrom(ip, uint16(number))
}
