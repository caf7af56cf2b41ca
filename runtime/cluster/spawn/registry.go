package spawn

import (
	"context"
	"crypto/sha256"
	"crypto/subtle"
	"fmt"
	"iter"
	"sync"

	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type (
	shareStream   = iter.Seq2[protocol.Share, error]
	listingStream = iter.Seq2[protocol.Listing, error]
)

// identify returns what owners with this name and key have in common. Releases must agree on it.
func identify(name string, keyText []byte) (protocol.Application, error) {
	key, err := keys.Parse(keyText)
	if err != nil {
		return protocol.Application{}, err
	}
	ring, err := keys.NewRing(key)
	if err != nil {
		return protocol.Application{}, err
	}
	proof := sha256.Sum256(fmt.Appendf(nil, "rpcgen v1 application %x %s", ring.Secret(), name))
	return protocol.Application{Name: name, Proof: fmt.Sprintf("%x", proof)}, nil
}

// A registry shows the owners of each application each other's shares. It passes on
// only what an owner is still there to say, so nothing in it can outlive its owner.
type registry struct {
	keeper *protocol.Process

	mu    sync.Mutex
	posts map[protocol.Application]map[*post]bool
}

// A post is one call. Its fields are under the registry's lock.
type post struct {
	share   protocol.Share
	changed loop.Observable[struct{}]
}

func (r *registry) Post(ctx context.Context, app protocol.Application, shares shareStream) listingStream {
	return func(yield func(protocol.Listing, error) bool) {
		ctx, stop := rpc.UntilDraining(ctx)
		defer stop()
		p := new(post)
		r.change(app, func(posts map[*post]bool) { posts[p] = true })
		defer r.change(app, func(posts map[*post]bool) { delete(posts, p) })
		go func() {
			defer stop()
			for share, err := range shares {
				if err != nil {
					return
				}
				r.change(app, func(map[*post]bool) { p.share = share })
			}
		}()
		for _, err := range p.changed.Watch(ctx) {
			if err != nil || !yield(r.listing(app, p), nil) {
				return
			}
		}
	}
}

func (r *registry) change(app protocol.Application, edit func(map[*post]bool)) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.posts == nil {
		r.posts = map[protocol.Application]map[*post]bool{}
	}
	if r.posts[app] == nil {
		r.posts[app] = map[*post]bool{}
	}
	edit(r.posts[app])
	for p := range r.posts[app] {
		p.changed.Set(struct{}{})
	}
	if len(r.posts[app]) == 0 {
		delete(r.posts, app)
	}
}

func (r *registry) listing(app protocol.Application, to *post) protocol.Listing {
	r.mu.Lock()
	defer r.mu.Unlock()
	listing := protocol.Listing{Version: to.share.Version, Keeper: r.keeper}
	for p := range r.posts[app] {
		if p != to && p.share.Version != 0 {
			listing.Others = append(listing.Others, p.share)
		}
	}
	return listing
}

// An ownRegistry is that of a member or an owner, and serves only its application. Whoever
// posts there adds members, so it takes the application's key or the cluster key.
type ownRegistry struct {
	app protocol.Application
	registry
}

func (r *ownRegistry) Post(ctx context.Context, app protocol.Application, shares shareStream) listingStream {
	switch {
	case app.Name != r.app.Name:
		return refuse(rpc.Errorf(rpc.PermissionDenied, "it belongs to the application %q", r.app.Name))
	case rpc.Caller(ctx).Identity() != "" && subtle.ConstantTimeCompare([]byte(app.Proof), []byte(r.app.Proof)) == 0:
		return refuse(rpc.Errorf(rpc.PermissionDenied, "it was started with another key"))
	}
	return r.registry.Post(ctx, r.app, shares)
}

func refuse(why error) listingStream {
	return func(yield func(protocol.Listing, error) bool) { yield(protocol.Listing{}, why) }
}
