package spawn_test

import (
	"os"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
)

// A sighting is the last line of a watcher.
type sighting struct {
	pid     int
	members string
}

// A census follows what watchers print.
type census struct {
	t     *testing.T
	lines chan spawn.Line
	last  map[string]sighting // by index
	dead  []int
}

func (s *site) census() *census { return &census{t: s.t, lines: s.lines, last: map[string]sighting{}} }

// await waits until each process with one of these indexes sees just those.
func (c *census) await(indexes string) {
	c.t.Helper()
	deadline := time.After(time.Minute)
	for {
		agreed := true
		for index := range strings.SplitSeq(indexes, ",") {
			agreed = agreed && c.last[index].members == indexes
		}
		if agreed {
			return
		}
		select {
		case line := <-c.lines:
			name := line.Process.Name()
			pid, members, _ := strings.Cut(strings.TrimSpace(line.Text), " ")
			if seen := (sighting{must(strconv.Atoi(pid)), members}); !slices.Contains(c.dead, seen.pid) {
				c.last[name[strings.LastIndexByte(name, '.')+1:]] = seen
			}
		case <-deadline:
			c.t.Fatalf("got %v, want %s", c.last, indexes)
		}
	}
}

// crash kills processes behind their owners' backs.
func (c *census) crash(indexes ...string) {
	for _, index := range indexes {
		check(must(os.FindProcess(c.last[index].pid)).Kill())
	}
	c.bury(indexes...)
}

// bury forgets what all have said, and what these may still be heard to say.
func (c *census) bury(indexes ...string) {
	for _, index := range indexes {
		c.dead = append(c.dead, c.last[index].pid)
	}
	clear(c.last)
}

func (s *site) expectNotice(want string) {
	s.t.Helper()
	if got := <-s.notes; !strings.Contains(got, want) {
		s.t.Fatalf("got the notice %q, want %q", got, want)
	}
}

func TestARestartedProcessRejoinsAsItself(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		job, c := s.job("watcher"), s.census()
		job.Count, job.Restarts, job.Backoff = 2, 1, time.Millisecond
		p := must(s.Start(t.Context(), job))[1]
		c.await("0,1")
		before := must(p.Addr(t.Context()))
		c.crash("1")
		s.expectNotice("restart 1 of 1")
		c.await("0,1")
		// It may move only if another program has taken its port.
		if after := must(p.Addr(t.Context())); after != before {
			if node := s.node("probe"); node.Listen(before) == nil {
				t.Errorf("it moved from %s to %s", before, after)
			}
		}
		c.crash("1")
		if err := p.Wait(t.Context()); exitCode(err) < 1 || !strings.Contains(err.Error(), "giving up") {
			t.Errorf("got %v", err)
		}
	})
}

func TestStoppingEndsRestarts(t *testing.T) {
	for name, end := range map[string]func(*site, *spawn.Process){
		"stop":  func(_ *site, p *spawn.Process) { p.Stop() },
		"kill":  func(_ *site, p *spawn.Process) { p.Kill() },
		"close": func(s *site, _ *spawn.Process) { s.Close() },
	} {
		t.Run(name, func(t *testing.T) {
			s := newSite(t)
			job := s.job("exit", "7")
			job.Restarts, job.Backoff = 5, time.Hour
			waiting := s.start(job)
			s.expectNotice("exit code 7; restart 1 of 5 in 1h")
			job.Args = s.job("idle").Args
			running := s.start(job)
			end(s, waiting)
			end(s, running)
			if err := waiting.Wait(t.Context()); exitCode(err) != 7 || running.Wait(t.Context()) == nil || len(s.notes) > 0 {
				t.Errorf("got %v, and %d more notices", err, len(s.notes))
			}
		})
	}
}

func TestAProcessIsRestartedWhenItsDaemonIsBack(t *testing.T) {
	s := newSite(t).addDaemon("rpcd", 0)
	job, c, addr := s.job("watcher"), s.census(), s.daemon.Addr()
	job.Restarts, job.Backoff, job.Grace = 100, time.Millisecond, 10*time.Millisecond
	s.start(job)
	c.await("0")
	check(s.daemon.Close())
	s.expectNotice("lost its daemon")
	c.bury("0")
	s.serve("rpcd", 0, addr)
	c.await("0")
}

func TestRestartsLeaveNothingBehind(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		check(s.Share(t.Context()))
		job, c := s.job("watcher"), s.census()
		job.Restarts, job.Backoff = 100, time.Nanosecond
		s.start(job)
		s.expectNotice("as a new application")
		usage := func() int {
			files, _ := os.ReadDir("/proc/self/fd") // where there is one
			return runtime.NumGoroutine() + len(files)
		}
		c.await("0")
		const restarts = 6
		limit := usage() + restarts - 1
		for range restarts {
			c.crash("0")
			s.expectNotice("restart")
			c.await("0")
		}
		for deadline := time.Now().Add(time.Minute); usage() > limit; time.Sleep(10 * time.Millisecond) {
			if time.Now().After(deadline) {
				t.Fatalf("there are %d goroutines and files, after %d at first", usage(), limit-restarts+1)
			}
		}
	})
}
