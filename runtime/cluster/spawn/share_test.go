package spawn_test

import (
	"context"
	"fmt"
	"iter"
	"log/slog"
	"net"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn/internal/protocol"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// machine returns a folder for records, short enough for a socket's path. Owners with different ones cannot see each other.
func machine(t *testing.T) string {
	parent := "/tmp" // $TMPDIR may be long, as it is on macOS
	if runtime.GOOS == "windows" {
		parent = ""
	}
	folder := must(os.MkdirTemp(parent, "spawn"))
	t.Cleanup(func() { os.RemoveAll(folder) })
	return folder
}

// owner returns another owner, which has the site's daemons and output.
func (s *site) owner(name string, key *rpc.Key) *spawn.Application {
	a := spawn.NewApplication(name, key)
	a.OnNotice = s.OnNotice
	s.t.Cleanup(a.Close)
	return a
}

func TestOwnersAddToOneApplication(t *testing.T) {
	for _, way := range []string{"one machine", "one daemon", "an address"} {
		t.Run(way, func(t *testing.T) {
			s := newSite(t)
			if way == "one daemon" {
				s.addDaemon("rpcd", 0)
			}
			job, c := s.job("watcher"), s.census()
			job.Restarts, job.Backoff = 1, time.Millisecond
			var members []string
			add := func(count int) *spawn.Application {
				a := s.owner("test", s.key)
				if way != "one machine" {
					a.RecordIn(machine(t))
				}
				check(a.Share(t.Context(), members...))
				job.Count = count
				if p := must(a.Start(t.Context(), job))[0]; way == "an address" {
					members = []string{must(p.Addr(t.Context()))}
				}
				return a
			}
			first := add(2)
			s.expectNotice(`starting "test" as a new application`)
			add(1)
			s.expectNotice(`adding to the running application "test"`)
			c.await("0,1,2")
			c.crash("0")
			c.await("0,1,2")
			first.Close()
			c.await("2")
			third := add(1)
			c.await("0,2")
			if names := third.Names(); len(names) != 2 {
				t.Errorf("got the names %v", names)
			}
		})
	}
}

func TestAddedProcessesSeeTheApplicationOnceTheyHaveJoined(t *testing.T) {
	t.Parallel()
	s, members := newSite(t), 0
	for _, count := range []int{2, 1, 2} {
		members += count
		a, job := s.owner("test", s.key), s.job("newcomer", fmt.Sprint(members))
		job.Count = count
		check(a.Share(t.Context()))
		must(a.Start(t.Context(), job))
		for range count {
			s.expect("true")
		}
	}
}

func TestOwnersMeetAgainAfterAllTheirMembersHaveFailed(t *testing.T) {
	s := newSite(t)
	job, c := s.job("watcher"), s.census()
	job.Restarts, job.Backoff = 1, 100*time.Millisecond
	check(s.Share(t.Context()))
	member := must(s.start(job).Addr(t.Context()))
	second := s.owner("test", s.key)
	second.RecordIn(machine(t))
	check(second.Share(t.Context(), member))
	must(second.Start(t.Context(), job))
	c.await("0,1")
	c.crash("0", "1")
	c.await("0,1")
}

func TestOwnersThatStartAtOnceTakeDifferentIndexes(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		names := make([]string, 4)
		var starting sync.WaitGroup
		for i := range names {
			a := s.owner("test", s.key)
			if s.daemon != nil {
				a.RecordIn(machine(t))
			}
			starting.Go(func() {
				check(a.Share(t.Context()))
				names[i] = must(a.Start(t.Context(), s.job("idle")))[0].Name()
			})
		}
		starting.Wait()
		if slices.Sort(names); len(slices.Compact(slices.Clone(names))) != len(names) {
			t.Errorf("got %v", names)
		}
	})
}

func TestOtherNamesAndKeysStayApart(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		owners := []*spawn.Application{s.Application, s.owner("other", s.key), s.owner("test", rpc.NewKey()), s.owner("test", must(s.key.Issue("web")))}
		for _, a := range owners {
			check(a.Share(t.Context()))
			if name := must(a.Start(t.Context(), s.job("idle")))[0].Name(); !strings.HasSuffix(name, ".0") {
				t.Errorf("got %s", name)
			}
			s.expectNotice("as a new application")
		}
	})
}

// Another user can see a record, and make one like it once its owner has ended.
func TestACopiedRecordNeitherJoinsNorBlocks(t *testing.T) {
	t.Parallel()
	root := rpc.NewKey()
	web, ada := must(root.Issue("web")), must(root.Issue("ada"))
	t.Run("another cluster", func(t *testing.T) { copyRecord(t, root, rpc.NewKey()) })
	t.Run("an issued key", func(t *testing.T) { copyRecord(t, root, ada) })
	t.Run("another issued key", func(t *testing.T) { copyRecord(t, web, ada) })
}

// An eagerRegistry is a stranger's, at which no owner may post.
type eagerRegistry struct{ t *testing.T }

func (r eagerRegistry) Post(context.Context, protocol.Application, iter.Seq2[protocol.Share, error]) iter.Seq2[protocol.Listing, error] {
	r.t.Error("a stranger was given the application's proof")
	return func(func(protocol.Listing, error) bool) {}
}

func copyRecord(t *testing.T, key, strangersKey *rpc.Key) {
	s, folder := newSite(t), machine(t)
	start := func() (*spawn.Application, string) {
		a := s.owner("test", key)
		a.RecordIn(folder)
		check(a.Share(t.Context()))
		return a, must(a.Start(t.Context(), s.job("idle")))[0].Name()
	}
	first, _ := start()
	s.expectNotice("as a new application")
	record := must(os.ReadDir(folder))[0].Name()
	first.Close()
	check(os.WriteFile(filepath.Join(folder, record), nil, 0o600))
	stranger := must(rpc.NewNode(strangersKey, rpc.OverTCP(), rpc.Logger(slog.New(slog.DiscardHandler))))
	defer stranger.Close()
	protocol.RegisterRegistry(stranger, eagerRegistry{t}, rpc.Parallel)
	if err := stranger.Listen("127.0.0.1:" + strings.Split(record, "-")[1]); err != nil {
		t.Skip("another program took the port:", err)
	}

	second, _ := start()
	s.expectNotice("does not answer")
	s.expectNotice("as a new application")
	check(stranger.Close())
	third, name := start()
	if !strings.HasSuffix(name, ".1") {
		t.Errorf("got %s", name)
	}
	second.Close()
	third.Close()
	if left := must(os.ReadDir(folder)); len(left) > 0 {
		t.Errorf("%v were left", left)
	}
}

func TestJoiningFailsClearly(t *testing.T) {
	t.Parallel()
	s := newSite(t)
	member := must(s.start(s.job("watcher")).Addr(t.Context()))
	stranger := must(rpc.NewNode(s.key))
	defer stranger.Close()
	check(stranger.Listen("127.0.0.1:0"))
	gone := must(net.Listen("tcp", "127.0.0.1:0"))
	gone.Close()

	for want, test := range map[string]struct {
		name string
		key  *rpc.Key
		addr string
	}{
		`belongs to the application "test"`: {"other", s.key, member},
		"keys differ":                       {"test", rpc.NewKey(), member},
		"started with another key":          {"test", must(s.key.Issue("web")), member},
		"does not share the application":    {"test", s.key, member},
		"earlier release of package spawn":  {"test", s.key, stranger.Addr()},
		gone.Addr().String():                {"test", s.key, gone.Addr().String()},
	} {
		if err := s.owner(test.name, test.key).Share(t.Context(), test.addr); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if err := s.Share(t.Context()); !strings.Contains(fmt.Sprint(err), "before it is started") {
		t.Errorf("got %v", err)
	}
}

func TestAnOwnerThatCannotBeRecordedSaysSo(t *testing.T) {
	s := newSite(t)
	s.RecordIn(self) // which is no folder
	check(s.Share(t.Context()))
	s.expectNotice("only if they are given a member's address")
	s.output(s.job("args"))
}
