package dial

import (
	"errors"
	"net"
	"net/netip"
	"strconv"
	"strings"
)

// An Address is "identity@scheme://host:port#incarnation", of which only the host and port are needed.
type Address struct {
	Identity, Scheme, HostPort string
	Incarnation                uint64
	// AnyRun is the address without its incarnation.
	AnyRun string
}

// ParseAddress returns what it could read, even with an error.
func ParseAddress(address string) (a Address, err error) {
	at := strings.LastIndexByte(address, '@')
	place, digits, pinned := strings.Cut(address[at+1:], "#")
	a.Identity, a.HostPort, a.AnyRun = address[:max(at, 0)], place, address[:at+1+len(place)]
	if scheme, hostPort, ok := strings.Cut(place, "://"); ok && scheme != "" {
		a.Scheme, a.HostPort = scheme, hostPort
	}
	if pinned {
		if a.Incarnation, err = strconv.ParseUint(digits, 16, 64); err != nil {
			err = errors.New("the incarnation after # must be a hexadecimal number")
		}
	}
	if at == 0 {
		err = errors.New("the identity before @ is empty")
	}
	return a, err
}

// Home spells in one way where a peer has said that it listens, given where its connection comes from.
func Home(said, from string) string {
	host, _, _ := net.SplitHostPort(from) // without a host, it matches nothing
	return canonical(said, host)
}

// canonical spells addr in one way. An address of every interface gets the host anyHost.
func canonical(addr, anyHost string) string {
	host, port, err := net.SplitHostPort(addr)
	if err != nil {
		return addr
	}
	if host == "" || net.ParseIP(host).IsUnspecified() {
		host = anyHost
	}
	if ip, err := netip.ParseAddr(host); err == nil {
		if host = ip.Unmap().String(); ip.IsLoopback() {
			host = "localhost"
		}
	}
	return net.JoinHostPort(strings.ToLower(strings.TrimSuffix(host, ".")), port)
}
