package reflection

import (
	"context"
	"reflect"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// maxCachedNames bounds a cache, since one method has many spellings.
const maxCachedNames = 1024

// A Cache remembers one peer's methods for as long as the same run of the peer is connected.
// The zero value is ready to use. It is not safe for several goroutines.
type Cache struct {
	incarnation uint64
	methods     map[string]*Method // by the names that were asked for
	// services outlast methods, because a connection declares each new Method, and takes only so many.
	services map[string]*Service
}

// Get returns the method that Fetch found under this name, or nil if that may be out of date.
func (c *Cache) Get(peer *rpc.Peer, name string) *Method {
	if now := peer.Member().Incarnation; now == 0 || now != c.incarnation {
		return nil
	}
	return c.methods[name]
}

// Forget has Get return nil until the name is fetched again.
func (c *Cache) Forget(name string) { delete(c.methods, name) }

// Fetch is FindMethod, and remembers the method.
func (c *Cache) Fetch(ctx context.Context, peer *rpc.Peer, name string) (*Method, error) {
	method, err := FindMethod(ctx, peer, name)
	if err != nil {
		return nil, err
	}
	if now := peer.Member().Incarnation; c.methods == nil || now != c.incarnation {
		c.incarnation, c.methods, c.services = now, map[string]*Method{}, map[string]*Service{}
	}
	if known := c.services[method.Service.Name]; known != nil && reflect.DeepEqual(known.Entry, method.Service.Entry) {
		method = known.Method(method.Name)
	}
	if len(c.methods) == maxCachedNames {
		clear(c.methods)
	}
	c.methods[name], c.services[method.Service.Name] = method, method.Service
	return method, nil
}
