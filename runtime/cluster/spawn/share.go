package spawn

import (
	"context"
	"fmt"
	"io"
	"log/slog"
	"net"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/export"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	// ownerTime is how long a member that has just joined may be without its owner's share.
	ownerTime    = 2 * time.Second
	farewellTime = 200 * time.Millisecond
	// identityTime is longer than a dial may take, whose error says more.
	identityTime = 10 * time.Second
)

// A sharing finds the registries at which an owner meets the others: those of the owners on this
// machine, of its daemons and of the members. A nil one is that of an application that is not shared.
type sharing struct {
	owner  *Application
	links  *links
	record io.Closer // nil if it could not be made
	stop   context.CancelFunc

	daemons   sync.Map // has the address of each that is linked
	announced atomic.Bool
	closed    sync.Once
}

func share(ctx context.Context, a *Application, members []string) (*sharing, error) {
	key, err := a.key.Reveal()
	if err != nil {
		return nil, err
	}
	app, err := identify(a.name, key)
	if err != nil {
		return nil, err
	}
	// Over TCP, a process that is killed is missed at once.
	node, err := rpc.NewNode(a.key, rpc.OverTCP(), rpc.Logger(slog.New(slog.DiscardHandler)))
	if err != nil {
		return nil, err
	}
	(*engine.Node)(node).Unlist() // a hub must not take an owner for an agent
	protocol.RegisterRegistry(node, &ownRegistry{app: app}, rpc.Parallel)
	linked, stop := context.WithCancel(context.Background())
	s := &sharing{owner: a, links: newLinks(linked, node, app, a.roster), stop: stop}

	err = loop.Blocking(func() error { return s.meetLocalOwners(ctx) })
	for _, addr := range members {
		if err == nil {
			err = s.meetMember(ctx, addr)
		}
	}
	if err != nil {
		s.close()
		return nil, err
	}
	return s, nil
}

// meetLocalOwners posts at the registry of each owner on this machine. Each makes its record
// before it reads the others, so of any two, one finds the other.
func (s *sharing) meetLocalOwners(ctx context.Context) error {
	node, app := s.links.node, s.links.app
	err := node.Listen(net.JoinHostPort(loopback, "0"))
	if err != nil {
		return err
	}
	self, err := identityAt(ctx, node.Peer(node.Addr()))
	if err != nil {
		return err
	}
	var addrs []string
	if s.record, err = s.owner.board.record(app, node.Addr()); err == nil {
		addrs, err = s.owner.board.owners(app)
	}
	if err != nil {
		s.owner.notify("runs on this machine will join %q only if they are given a member's address, because this one cannot look for them: %v", s.owner.name, err)
	}
	owners := map[string]*link{}
	for _, addr := range addrs {
		owners[addr] = s.links.add(localOwner{node.Peer(addr), self}, func(error) bool { return s.stillRuns(addr) })
	}
	if err := s.links.settle(ctx); err != nil {
		return err
	}
	// This is no error, because any user can copy the record of an owner that has ended.
	for addr, l := range owners {
		if err := s.links.failure(l); err != nil && s.stillRuns(addr) {
			s.owner.notify("another run of %q on this machine does not answer, and may be suspended. They join once it does, and may then have the same indexes: %v", s.owner.name, err)
		}
	}
	return nil
}

// A localOwner is the registry at a record's port. Once its owner has ended, the holder of another
// key of the cluster can copy the record and take the port, so only this owner's identity will do.
type localOwner struct {
	peer *rpc.Peer
	self export.Identity
}

func (o localOwner) Post(ctx context.Context, app protocol.Application, shares shareStream) listingStream {
	identity, err := identityAt(ctx, o.peer)
	if err == nil && identity != o.self {
		err = rpc.Errorf(rpc.PermissionDenied, "%s has another key", o.peer)
	}
	if err != nil {
		return refuse(err)
	}
	return protocol.NewRegistryClient(o.peer).Post(ctx, app, shares)
}

// identityAt makes a call that tells the peer nothing, and that no owner serves. Unlike Connect, that dials only once.
func identityAt(ctx context.Context, peer *rpc.Peer) (export.Identity, error) {
	ctx, cancel := context.WithTimeout(ctx, identityTime)
	defer cancel()
	if _, err := NameOf(ctx, peer); err != nil && rpc.CodeOf(err) != rpc.Unimplemented {
		return export.Identity{}, err
	}
	_, identity := (*engine.Peer)(peer).Remote()
	return identity, nil
}

func (s *sharing) stillRuns(owner string) bool {
	addrs, err := s.owner.board.owners(s.links.app)
	return err != nil || slices.Contains(addrs, owner)
}

// meetMember learns of the application from one of its members.
func (s *sharing) meetMember(ctx context.Context, addr string) error {
	l := s.links.add(protocol.NewRegistryClient(s.links.node.Peer(addr)), func(error) bool { return false })
	defer l.stop() // by then the member has a link like any other
	if err := s.links.settle(ctx); err != nil {
		return err
	}
	var listed string
	soon, cancel := context.WithTimeout(ctx, ownerTime)
	defer cancel()
	_ = s.links.until(soon, func() bool {
		listed = l.keeperAddr()
		return listed != "" || l.err != nil
	})
	if err := s.links.settle(ctx); err != nil {
		return err
	}
	switch err := s.links.failure(l); {
	case rpc.CodeOf(err) == rpc.Unimplemented:
		return fmt.Errorf("%s takes no additions: it was not spawned, or was built with an earlier release of package spawn", addr)
	case err != nil:
		return fmt.Errorf("%s: %w", addr, err)
	case listed == "":
		return fmt.Errorf("%s takes no additions: its owner is of an earlier release, does not share the application, or does not answer", addr)
	}
	if err := s.links.memberFailure(listed); err != nil {
		return fmt.Errorf("the members know %s as %s, which this machine cannot reach: %w", addr, listed, err)
	}
	return nil
}

// meet posts at the registries of a job's daemons.
func (s *sharing) meet(ctx context.Context, daemons []machine) error {
	if s == nil {
		return nil
	}
	added := map[string]*link{}
	for _, m := range daemons {
		if _, linked := s.daemons.LoadOrStore(m.addr, true); !linked {
			added[m.addr] = s.links.add(m.daemon, func(err error) bool { return !refused(err) })
		}
	}
	err := s.links.settle(ctx)
	for addr, l := range added {
		if rpc.CodeOf(s.links.failure(l)) == rpc.Unimplemented {
			s.owner.notify("the daemon at %s is of an earlier release, so runs on other machines will join %q only if they are given a member's address", addr, s.owner.name)
		}
	}
	return err
}

func (s *sharing) settle(ctx context.Context) error {
	if s == nil {
		return nil
	}
	return s.links.settle(ctx)
}

// announce says, at the first start, whether the processes are the application's first.
// An owner cannot know of one on another machine, so only the user can tell if that is a mistake.
func (s *sharing) announce(host string) {
	const starting = "starting %q as a new application. Runs with the same name and key join it on this machine"
	switch {
	case s == nil || s.announced.Swap(true):
	case len(s.owner.roster.others()) > 0:
		s.owner.notify("adding to the running application %q", s.owner.name)
	case host == loopback:
		s.owner.notify(starting+". For others to --join it, it needs --listen", s.owner.name)
	default:
		s.owner.notify(starting+", and from others with --join", s.owner.name)
	}
}

func (s *sharing) close() {
	if s == nil {
		return
	}
	_ = loop.Blocking(func() error {
		s.closed.Do(func() {
			// Owners that hear that the processes have ended do not go on looking for them.
			ctx, cancel := context.WithTimeout(context.Background(), farewellTime)
			defer cancel()
			_ = s.links.settle(ctx)
			if s.record != nil {
				_ = s.record.Close()
			}
			s.stop()
			_ = s.links.node.Close()
		})
		return nil
	})
}
