package metadata

import (
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/status"
)

type contextKey struct{}

// A Context has the metadata for the calls made with it. A handler's context has
// none, so incoming metadata is never forwarded.
type Context struct {
	context.Context
	Request []byte
	// Responses, unless nil, collects the metadata of the calls' responses.
	Responses *Collector
	room      [48]byte // for short metadata
}

// Of returns the Context that ctx derives from, or nil.
func Of(ctx context.Context) *Context {
	c, _ := ctx.Value(contextKey{}).(*Context)
	return c
}

// Value implements context.Context.
func (c *Context) Value(key any) any {
	if _, ours := key.(contextKey); ours {
		return c
	}
	return c.Context.Value(key)
}

// String keeps the metadata, which may hold secrets, out of what fmt prints.
func (*Context) String() string { return "rpcgen metadata context" }

func derive(ctx context.Context) *Context {
	c := &Context{Context: ctx}
	if parent := Of(ctx); parent != nil {
		c.Request, c.Responses = parent.Request, parent.Responses
	}
	return c
}

// With adds a pair to the calls made with the returned context.
func With(ctx context.Context, key, value string) context.Context {
	c := derive(ctx)
	b := c.room[:0]
	if size := len(c.Request) + len(key) + len(value) + pairOverhead; size > cap(b) {
		b = make([]byte, 0, size)
	}
	c.Request = Append(append(b, c.Request...), key, value)
	return c
}

// WithAll is With for all the pairs that fill adds, up to limit bytes. Those that
// ctx has already come after them, and so win.
func WithAll(ctx context.Context, limit int, fill func(add func(key, value string)) error) (context.Context, error) {
	b := make([]byte, 0, 128) // enough for most clients
	err := fill(func(key, value string) {
		if len(b) <= limit {
			b = Append(b, key, value)
		}
	})
	if len(b) > limit {
		err = status.Errorf(status.ResourceExhausted, "the metadata is over the server's limit of %d bytes", limit)
	}
	c := derive(ctx)
	c.Request = append(b, c.Request...)
	return c, err
}

// A Collector gathers the metadata of responses.
type Collector struct {
	mu      sync.Mutex
	encoded []byte
	outer   *Collector
}

// Collect returns a context for calls, and the collector of their responses' metadata.
func Collect(ctx context.Context) (context.Context, *Collector) {
	c := derive(ctx)
	c.Responses = &Collector{outer: c.Responses}
	return c, c.Responses
}

// Add also tells the collectors of the contexts further out. It does nothing on a nil Collector.
func (c *Collector) Add(encoded []byte) {
	for ; c != nil; c = c.outer {
		c.mu.Lock()
		c.encoded = append(c.encoded, encoded...)
		c.mu.Unlock()
	}
}

// All returns what has come so far.
func (c *Collector) All() map[string][]string {
	c.mu.Lock()
	defer c.mu.Unlock()
	return Decode(c.encoded)
}
