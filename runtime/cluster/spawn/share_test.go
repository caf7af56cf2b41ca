package spawn_test

import (
	"fmt"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// onMachine gives the owners that are shared next a cache folder, as a machine would.
func (s *site) onMachine(folder string) {
	for _, name := range cacheVariables {
		s.t.Setenv(name, folder)
	}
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
			s, machine := newSite(t), t.TempDir()
			if way == "one daemon" {
				s.addDaemon("rpcd", 0)
			}
			job, c := s.job("watcher"), s.census()
			job.Restarts, job.Backoff = 1, time.Millisecond
			var members []string
			add := func(count int) *spawn.Application {
				if way != "one machine" {
					machine = t.TempDir()
				}
				s.onMachine(machine)
				a := s.owner("test", s.key)
				check(a.Share(t.Context(), members...))
				job.Count = count
				if p := must(a.Start(t.Context(), job))[0]; way == "an address" {
					members = []string{must(p.Addr(t.Context()))}
				}
				return a
			}
			first := add(2)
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
	s.onMachine(t.TempDir())
	second := s.owner("test", s.key)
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
			if s.daemon != nil {
				s.onMachine(t.TempDir())
			}
			a, shared := s.owner("test", s.key), make(chan struct{})
			starting.Go(func() {
				check(a.Share(t.Context()))
				close(shared)
				names[i] = must(a.Start(t.Context(), s.job("idle")))[0].Name()
			})
			if s.daemon != nil {
				<-shared
			}
		}
		starting.Wait()
		if slices.Sort(names); len(slices.Compact(slices.Clone(names))) != len(names) {
			t.Errorf("got %v", names)
		}
	})
}

func TestOtherNamesAndKeysStayApart(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		folder := t.TempDir()
		s.onMachine(folder)
		owners := []*spawn.Application{s.Application, s.owner("other", s.key), s.owner("test", rpc.NewKey()), s.owner("test", must(s.key.Issue("web")))}
		for _, a := range owners {
			check(a.Share(t.Context()))
			if name := must(a.Start(t.Context(), s.job("idle")))[0].Name(); !strings.HasSuffix(name, ".0") || len(s.notes) > 0 {
				t.Errorf("got %s, and %d notices", name, len(s.notes))
			}
		}
		records := func() []string {
			return must(filepath.Glob(filepath.Join(must(os.UserCacheDir()), "rpcd", "owners", "*-*")))
		}
		if len(records()) != len(owners) {
			t.Errorf("got the records %v", records())
		}
		for _, a := range owners {
			a.Close()
		}
		if len(records()) > 0 {
			t.Errorf("%v were left", records())
		}
	})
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
	s.onMachine(self) // which is no folder
	check(s.Share(t.Context()))
	s.expectNotice("only if they are given a member's address")
	s.output(s.job("args"))
}
