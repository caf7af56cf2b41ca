package grpcbridge

import (
	"hash/crc32"
	"sync"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge/internal/relay"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/memnet"
)

// maxEntrances bounds what idle connections to the node cost.
const maxEntrances = 64

// entrances spread clients over connections to the node. The node limits each
// connection apart, so a client that stalls its streams uses up only its own share.
type entrances struct {
	routes   []*engine.Route
	accounts [maxEntrances]*relay.Account

	mu      sync.Mutex
	calls   [maxEntrances]int
	clients map[string]visit // those with calls in flight
}

type visit struct{ entrance, calls int }

func (e *entrances) open(node *engine.Node, identity string) (err error) {
	e.clients = map[string]visit{}
	for i := range e.accounts {
		e.accounts[i] = relay.NewAccount(node)
	}
	e.routes, err = relay.NewCallers(node, identity, new(memnet.Network).Transport(), maxEntrances)
	return err
}

// enter returns the route and the account for a call of client. Leave must follow.
func (e *entrances) enter(client string) (*engine.Route, *relay.Account) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v, present := e.clients[client]
	if !present {
		v.entrance = e.leastBusy(client)
	}
	v.calls++
	e.calls[v.entrance]++
	e.clients[client] = v
	return e.routes[v.entrance], e.accounts[v.entrance]
}

// leastBusy prefers the same entrance for a client each time, because
// its one-way handlers go on counting there after it has left.
func (e *entrances) leastBusy(client string) int {
	first := int(crc32.ChecksumIEEE([]byte(client)) % maxEntrances)
	best := first
	for i := range maxEntrances {
		if at := (first + i) % maxEntrances; e.calls[at] < e.calls[best] {
			best = at
		}
	}
	return best
}

func (e *entrances) leave(client string) {
	e.mu.Lock()
	defer e.mu.Unlock()
	v := e.clients[client]
	e.calls[v.entrance]--
	if v.calls--; v.calls > 0 {
		e.clients[client] = v
	} else {
		delete(e.clients, client)
	}
}
