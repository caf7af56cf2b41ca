package upstream

import (
	"cmp"
	"fmt"
	"hash/fnv"
	"net"
	"net/url"
	"strconv"
	"strings"
)

// An Address is what follows the scheme: "host:port" or "unix:path", and perhaps "?authority=name".
type Address struct {
	place     string
	socket    string // the path, if the place is a Unix socket
	authority string
}

// ParseAddress reads an Address.
func ParseAddress(text string) (Address, error) {
	place, authority, named := strings.Cut(text, "?authority=")
	a := Address{place: place, socket: socketIn(place), authority: authority}
	if host, port := splitHost(place); a.socket == "" && (host == "" || port == "") {
		return a, fmt.Errorf("a gRPC server's address needs a host and a port, as in grpc://example.com:443, or a socket, as in grpc+plaintext://unix:/run/app.sock, and this has %q", text)
	}
	if host, _ := splitHost(authority); named && host == "" {
		return a, fmt.Errorf("the authority must be a host or a host:port, and this is %q", authority)
	}
	return a, nil
}

// socketIn returns the path in "unix:path". A number there is the port of a host named unix.
func socketIn(place string) string {
	path, ok := strings.CutPrefix(place, "unix:")
	if _, err := strconv.Atoi(path); !ok || err == nil {
		return ""
	}
	return strings.TrimPrefix(path, "//")
}

// splitHost returns no host unless name is a host or a host:port.
func splitHost(name string) (host, port string) {
	u, err := url.Parse("//" + strings.Replace(name, "%", "%25", 1)) // an IPv6 zone
	if err != nil || u.Host != name {
		return "", ""
	}
	return u.Hostname(), u.Port()
}

// IsName reports whether some Address can have the name.
func IsName(name string) bool {
	host, _ := splitHost(name)
	return host != "" || socketIn(name) != ""
}

// Has reports whether name is the address's place or authority, with or without the port.
func (a Address) Has(name string) bool {
	if socket := socketIn(name); socket != "" {
		return socket == a.socket
	}
	host, port := splitHost(name)
	is := func(hostPort string) bool {
		h, p := splitHost(hostPort)
		return strings.EqualFold(strings.TrimSuffix(h, "."), strings.TrimSuffix(host, ".")) && cmp.Or(port, p) == p
	}
	return is(a.place) || is(a.authority)
}

// network returns the arguments of net.Dial.
func (a Address) network() (network, address string) {
	if a.socket != "" {
		return "unix", a.socket
	}
	return "tcp", a.place
}

// incarnation tells servers apart by IP address and port, since gRPC has nothing better.
func (a Address) incarnation(remote net.Addr) uint64 {
	name := a.place
	if tcp, ok := remote.(*net.TCPAddr); ok && tcp.IP.Equal(net.IPv6loopback) {
		name = "127.0.0.1:" + strconv.Itoa(tcp.Port) // "localhost" is either
	} else if ok {
		name = tcp.String()
	}
	hash := fnv.New64a()
	_, _ = hash.Write([]byte(name)) // cannot fail
	return max(hash.Sum64(), 1)
}
