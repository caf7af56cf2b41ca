package cluster

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/rpcgen/rpcgen/internal/hostfile"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// A Source is a list of addresses that can change.
type Source interface {
	// Watch calls update with the whole list, as soon as it can and then after
	// each change, until ctx ends. To report a problem and keep the last list, it
	// calls update with an error. It returns early if the list is final, or with
	// an error if it cannot go on.
	//
	// Watch runs as a fiber, so it waits through package loop. Update may be
	// called from any goroutine.
	Watch(ctx context.Context, update func(addrs []string, err error)) error
}

// Fixed returns a list that never changes.
func Fixed(addrs ...string) Source { return fixed(slices.Clone(addrs)) }

type fixed []string

func (f fixed) Watch(_ context.Context, update func([]string, error)) error {
	if len(f) == 0 {
		return errors.New("the fixed list has no addresses")
	}
	update(f, nil)
	return nil
}

// HostFile returns the list in a file with one host:port to a line, and follows
// changes to it within a second.
//
// The file must be good at the start. Later, one that is bad, empty or gone is
// reported, and the last good list stays. A change counts once it has stood for
// half a second, which keeps out a file that is still being written.
func HostFile(path string) Source { return hostFile(path) }

type hostFile string

const hostFileInterval = 500 * time.Millisecond

func (path hostFile) Watch(ctx context.Context, update func([]string, error)) error {
	var size int64 // shows a write in progress that has not changed the list yet
	load := func() ([]string, error) {
		if info, err := os.Stat(string(path)); err == nil {
			size = info.Size()
		}
		return hostfile.Load(string(path))
	}
	applied := read(load)
	if applied.err != nil {
		return applied.err
	}
	update(applied.addrs, nil)
	for previous := applied; loop.Sleep(ctx, hostFileInterval) == nil; {
		previousSize := size
		latest := read(load)
		if size == previousSize && latest.equal(previous) && !latest.equal(applied) {
			applied = latest
			update(latest.addrs, latest.err)
		}
		previous = latest
	}
	return nil
}

// A reading is the outcome of one look at a list.
type reading struct {
	addrs []string
	err   error
}

func read(load func() ([]string, error)) (r reading) {
	r.err = loop.Blocking(func() (err error) {
		r.addrs, err = load()
		return err
	})
	return r
}

func (r reading) equal(other reading) bool {
	return slices.Equal(r.addrs, other.addrs) && fmt.Sprint(r.err) == fmt.Sprint(other.err)
}

// Follow returns a group that holds the addresses of source, whether or not
// anything runs there, until stop is called or the node closes. Neither side
// has to join an application.
//
// It waits for the first list until ctx ends, or for 30 seconds if ctx has no deadline.
func Follow(ctx context.Context, node *rpc.Node, source Source, options ...Option) (_ *rpc.Group, stop func(), _ error) {
	group := node.Group()
	ctx, cancel := withDefaultTimeout(ctx)
	defer cancel()
	err := node.Do(ctx, func(ctx context.Context) error {
		f := startFeed(node, source, options, func(addrs []string) { group.Set(addrs...) })
		stop = f.stop
		err := f.awaitList(ctx)
		if err != nil {
			f.stop()
		}
		return err
	})
	if err != nil {
		return nil, nil, err
	}
	return group, stop, nil
}

func withDefaultTimeout(ctx context.Context) (context.Context, context.CancelFunc) {
	if _, ok := ctx.Deadline(); ok {
		return ctx, func() {}
	}
	return context.WithTimeout(ctx, 30*time.Second)
}
