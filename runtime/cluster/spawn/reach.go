package spawn

import (
	"cmp"
	"context"
	"net"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const loopback = "127.0.0.1"

// machines returns a job's machines: its daemons, or else this one at host. It fails
// if processes there could not reach, or be reached by, the members of other owners.
func (known routes) machines(ctx context.Context, daemons []machine, host string, others []protocol.Process) ([]machine, error) {
	if daemons == nil {
		for _, p := range others {
			if r := known.to(ctx, p.Host); host == "" && r.from != nil && !r.loopback {
				host = r.from.String()
			}
		}
		daemons = []machine{thisMachine(cmp.Or(host, loopback))}
	}
	for _, p := range others {
		if p.Addr == "" {
			continue // it may be a program that never joins
		}
		for _, m := range daemons {
			if theirs, ours := known.to(ctx, p.Host), known.to(ctx, m.host); theirs.loopback && ours.remote || ours.loopback && theirs.remote {
				return nil, rpc.Errorf(rpc.FailedPrecondition, "%s listens at %s, so it and a process at %s could not both reach each other: "+
					"start them at addresses that every machine can dial, or as separate applications", p.Name, p.Addr, m.host)
			}
		}
	}
	return daemons, nil
}

// A route is how this machine reaches a host. It is zero if that is unknown.
type route struct {
	from             net.IP
	loopback, remote bool
}

// routes has those that were looked up, by host.
type routes map[string]route

func (known routes) to(ctx context.Context, host string) route {
	r, ok := known[host]
	if ok || host == "" {
		return r
	}
	_ = loop.Blocking(func() error {
		conn, err := new(net.Dialer).DialContext(ctx, "udp", net.JoinHostPort(host, "9")) // sends nothing
		if err != nil {
			return err
		}
		from, to := conn.LocalAddr().(*net.UDPAddr).IP, conn.RemoteAddr().(*net.UDPAddr).IP
		r = route{from, to.IsLoopback(), !to.IsLoopback() && !to.Equal(from)}
		return conn.Close()
	})
	known[host] = r
	return r
}
