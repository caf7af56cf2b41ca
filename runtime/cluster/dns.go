package cluster

import (
	"context"
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/dial"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/hostfile"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

const (
	dnsInterval = 2 * time.Second
	dnsTimeout  = 15 * time.Second
)

// DNS returns the list of a name's A and AAAA records, such as those of a
// Kubernetes headless service. The address is "name:port" or "identity@name:port".
// For gRPC servers it has a scheme, as in "grpc://name:port". Each of them is then
// known by the name, in its certificate and as the authority of its calls.
//
// It looks the name up every two seconds. A lookup that fails or finds nothing is
// reported, and the last list stays. The resolver may be nil, for the system's.
func DNS(addr string, resolver *net.Resolver) Source {
	prefix, hostPort, query := hostfile.CutPlace(addr)
	host, digits, _ := net.SplitHostPort(hostPort)
	port, err := strconv.ParseUint(digits, 10, 16)
	if err != nil || host == "" || port == 0 {
		return &lookup{invalid: fmt.Errorf("cannot look up %q: want a name and a port, such as shop.internal:7000", addr)}
	}
	if query == "" && strings.HasSuffix(prefix, "://") {
		query = "?authority=" + net.JoinHostPort(strings.TrimSuffix(host, "."), digits)
	}
	return &lookup{every: dnsInterval, resolve: func(ctx context.Context) (addrs []string, _ error) {
		ips, err := strict(resolver).LookupNetIP(ctx, "ip", host)
		for _, ip := range ips {
			addrs = append(addrs, prefix+netip.AddrPortFrom(ip.Unmap(), uint16(port)).String()+query)
		}
		return addrs, err
	}}
}

// SRV is [DNS] for the hosts and ports in the SRV records of a full name, such as
// "_rpc._tcp.shop.default.svc.cluster.local". It ignores priorities and weights.
// For gRPC servers, the name follows a scheme such as "grpc://".
//
// The list has host names, so certificates are checked against those. The node that
// follows the list looks them up with the same resolver, for each connection.
func SRV(name string, resolver *net.Resolver) Source {
	prefix, name, query := hostfile.CutPlace(name)
	return &lookup{every: dnsInterval, hosts: resolver, resolve: func(ctx context.Context) (addrs []string, _ error) {
		_, records, err := strict(resolver).LookupSRV(ctx, "", "", name)
		for _, r := range records {
			// A lone dot says that the service is not offered.
			if host := strings.ToLower(strings.TrimSuffix(r.Target, ".")); host != "" {
				addrs = append(addrs, prefix+net.JoinHostPort(host, strconv.Itoa(int(r.Port)))+query)
			}
		}
		if err == nil && addrs == nil {
			err = fmt.Errorf("lookup %s: no record names a host", name)
		}
		return addrs, err
	}}
}

// strict keeps a lost answer for one address family from passing as a shorter list.
func strict(r *net.Resolver) *net.Resolver {
	if r == nil {
		r = net.DefaultResolver
	}
	return &net.Resolver{PreferGo: r.PreferGo, Dial: r.Dial, StrictErrors: true}
}

type lookup struct {
	invalid error
	every   time.Duration
	resolve func(context.Context) ([]string, error)
	hosts   *net.Resolver // for the names in the list, unless it is nil
}

func (l *lookup) Watch(ctx context.Context, update func([]string, error)) error {
	if l.invalid != nil {
		return l.invalid
	}
	var previous reading
	withdraw := func() {}
	defer func() { withdraw() }()
	for {
		latest := read(func() ([]string, error) {
			ctx, cancel := context.WithTimeout(ctx, dnsTimeout)
			defer cancel()
			addrs, err := l.resolve(ctx)
			slices.Sort(addrs)
			return addrs, err
		})
		// An outage is reported once. Its errors cannot be compared, because they name local ports.
		if sameOutage := latest.err != nil && previous.err != nil; !sameOutage && !latest.equal(previous) {
			if latest.err == nil {
				outdated := withdraw
				withdraw = l.installResolver(ctx, latest.addrs)
				outdated()
			}
			update(latest.addrs, latest.err)
		}
		previous = latest
		if loop.Sleep(ctx, l.every) != nil {
			return nil
		}
	}
}

// installResolver has the node that is watching, if any, dial addrs through l's resolver.
func (l *lookup) installResolver(ctx context.Context, addrs []string) (withdraw func()) {
	node, ok := ctx.Value(watcherKey{}).(*engine.Node)
	if !ok || l.hosts == nil {
		return func() {}
	}
	hostPorts := make([]string, len(addrs))
	for i, addr := range addrs {
		a, _ := dial.ParseAddress(addr) // a dial reports what is wrong with it
		hostPorts[i] = a.HostPort
	}
	return node.Resolvers().Add(l.hosts, hostPorts)
}
