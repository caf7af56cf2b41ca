package spawn_test

import (
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"
	"unicode/utf8"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func exitCode(err error) int {
	if exit, ok := errors.AsType[*spawn.ExitError](err); ok {
		return exit.Code
	}
	return -1
}

func TestArgumentsStayArguments(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		args := []string{"", "two words", "$(echo hi); `echo hi` *", `"quoted\"`, "line\nbreak", "--flag=é"}
		if got, want := s.output(s.job(append([]string{"args"}, args...)...)), fmt.Sprintf("%q\n", args); got != want {
			t.Errorf("got %s, want %s", got, want)
		}
	})
}

func TestExitsAreReported(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		p := s.start(s.job("exit", "7"))
		if err := p.Wait(t.Context()); exitCode(err) != 7 || !strings.Contains(err.Error(), p.Name()) {
			t.Errorf("got %v", err)
		}
		if _, err := p.Addr(t.Context()); exitCode(err) != 7 {
			t.Errorf("its address: %v", err)
		}
	})
}

func TestOutputArrivesWhole(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		got := map[string]*strings.Builder{}
		job := s.job("print")
		job.Count, job.Output = 2, func(line spawn.Line) {
			stream := fmt.Sprint(line.Process.Name(), line.Stderr)
			if got[stream] == nil {
				got[stream] = new(strings.Builder)
			}
			got[stream].WriteString(line.Text)
			end := strings.IndexByte(line.Text, '\n')
			longPiece := len(line.Text) > 1<<20-utf8.UTFMax && utf8.ValidString(line.Text)
			if end != len(line.Text)-1 && !longPiece && line.Text != "no newline" {
				t.Errorf("%.40q is not a line", line.Text)
			}
		}
		for _, p := range must(s.Start(t.Context(), job)) {
			check(p.Wait(t.Context()))
		}
		if len(got) != 4 {
			t.Errorf("got %d streams", len(got))
		}
		for stream, text := range got {
			if text.String() != awkwardText() {
				t.Errorf("%s: the %d bytes are not those printed", stream, text.Len())
			}
		}
	})
}

func TestASlowReaderHoldsBackOutputButNotAKill(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		line, release, delivered := newLifeline(t), make(chan struct{}), 0
		job := s.job("flood", line.Addr().String())
		job.Output = func(l spawn.Line) {
			<-release
			delivered += len(l.Text)
		}
		p := s.start(job)
		progress := must(line.Accept())
		defer progress.Close()

		// The process sends a byte for each MiB that it has printed.
		printed := 0
		for ; printed < 64; printed++ {
			check(progress.SetDeadline(time.Now().Add(300 * time.Millisecond)))
			if _, err := progress.Read(make([]byte, 1)); err != nil {
				break
			}
		}
		if printed > 16 {
			t.Errorf("%d MiB were taken from the process", printed)
		}
		p.Kill()
		check(progress.SetDeadline(time.Now().Add(time.Minute)))
		var err error
		for ; err == nil; printed++ {
			_, err = progress.Read(make([]byte, 1))
		}
		close(release)
		if os.IsTimeout(err) || exitCode(p.Wait(t.Context())) != 137 || delivered < (printed-1)<<20 {
			t.Errorf("got %v and %v, and %d bytes of %d MiB", err, p.Wait(t.Context()), delivered, printed-1)
		}
	})
}

func TestStopAsksFirst(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		job := s.job("polite")
		job.Grace = time.Minute
		p := s.start(job)
		s.expect("ready")
		p.Stop()
		s.expect("goodbye")
		check(p.Wait(t.Context()))
	})
}

func TestAPoliteExitAtItsDaemonsShutdownIsNoSuccess(t *testing.T) {
	s := newSite(t).addDaemon("rpcd", 0)
	job := s.job("polite")
	job.Grace = time.Minute
	p := s.start(job)
	s.expect("ready")
	check(s.daemon.Shutdown(t.Context()))
	s.expect("goodbye")
	if err := p.Wait(t.Context()); rpc.CodeOf(err) != rpc.Unavailable || !strings.Contains(err.Error(), "shutting down") {
		t.Errorf("got %v", err)
	}
}

func TestStopThenUsesForce(t *testing.T) {
	hereAndThere(t, func(t *testing.T, s *site) {
		job := s.job("stubborn", newLifeline(t).Addr().String())
		job.Grace = time.Millisecond
		p := s.start(job)
		s.expect("ready")
		s.Close()
		if err := p.Wait(t.Context()); exitCode(err) != 137 {
			t.Errorf("got %v", err)
		}
		if _, err := s.Start(t.Context(), job); err == nil {
			t.Error("a closed application started a process")
		}
	})
}

func TestDescendantsEndToo(t *testing.T) {
	for name, test := range map[string]struct {
		parent string
		end    func(*site, *spawn.Process)
	}{
		"stop":                  {"stay", func(_ *site, p *spawn.Process) { p.Stop() }},
		"kill":                  {"stay", func(_ *site, p *spawn.Process) { p.Kill() }},
		"the parent exits":      {"leave", func(*site, *spawn.Process) {}},
		"the owner goes":        {"stay", func(s *site, _ *spawn.Process) { s.base.Node.Close() }},
		"the daemon goes":       {"stay", func(s *site, _ *spawn.Process) { s.daemon.Close() }},
		"the daemon shuts down": {"stay", func(s *site, _ *spawn.Process) { check(s.daemon.Shutdown(s.t.Context())) }},
	} {
		t.Run(name, func(t *testing.T) {
			s, line := newSite(t).addDaemon("rpcd", 0), newLifeline(t)
			job := s.job("parent", line.Addr().String(), test.parent)
			job.Grace = 50 * time.Millisecond
			p := s.start(job)
			s.expect("ready")
			test.end(s, p)
			line.awaitDeath(t)
			if err := p.Wait(t.Context()); (err == nil) != (test.parent == "leave") {
				t.Errorf("got %v", err)
			}
		})
	}
}

func TestProcessesOnSeveralMachinesFindEachOtherAndTheOwner(t *testing.T) {
	s := newSite(t).addDaemon("rpcd", 2).addDaemon("rpcd", 1)
	node := must(rpc.NewNode(s.key))
	defer node.Close()
	check(node.Listen("127.0.0.1:0"))
	app := must(s.Join(t.Context(), node))
	left := make(chan string, 4)
	app.OnChange(func(e cluster.Event) {
		if e.Left {
			left <- e.Member.Addr
		}
	})

	job := s.job("member", "4")
	job.Count, job.Key = 3, must(s.key.Issue("worker"))
	processes := must(s.Start(t.Context(), job))
	got := []string{(<-s.lines).Text, (<-s.lines).Text, (<-s.lines).Text}
	if slices.Sort(got); strings.Join(got, "") != "helper.0 is 0 of 3\nhelper.1 is 1 of 3\nhelper.2 is 2 of 3\n" {
		t.Fatalf("got %q", got)
	}
	check(app.Await(t.Context(), 4))
	for _, peer := range app.Others().Peers() {
		if check(peer.Connect(t.Context())); peer.Identity() != "worker" {
			t.Errorf("%v is %q", peer, peer.Identity())
		}
	}
	group, stop, err := cluster.Follow(t.Context(), node, s.Source())
	check(err)
	if stop(); group.Len() != 4 {
		t.Errorf("the source lists %v", group.Peers())
	}
	processes[1].Kill()
	if got, want := <-left, must(processes[1].Addr(t.Context())); got != want {
		t.Errorf("%s left, not %s", got, want)
	}
}

func TestADaemonRefuses(t *testing.T) {
	s := newSite(t).addDaemon("rpcd", 2)
	for name, test := range map[string]struct {
		change func(*spawn.Job)
		want   rpc.Code
	}{
		"an unlisted program":     {func(j *spawn.Job) { j.Program = "other" }, rpc.NotFound},
		"a listed program's path": {func(j *spawn.Job) { j.Program = self }, rpc.NotFound},
		"an unlisted caller":      {func(j *spawn.Job) { j.Node = s.node("bob") }, rpc.PermissionDenied},
		"an unlisted variable":    {func(j *spawn.Job) { j.Env = []string{"COLOUR=red", "LD_PRELOAD=hush"} }, rpc.PermissionDenied},
		"a variable it passes on": {func(j *spawn.Job) { j.Env = []string{"PATH=hush"} }, rpc.PermissionDenied},
		"a value with no name":    {func(j *spawn.Job) { j.Env = []string{"hush"} }, rpc.InvalidArgument},
		"an endless grace period": {func(j *spawn.Job) { j.Grace = time.Hour }, rpc.InvalidArgument},
		"too many processes":      {func(j *spawn.Job) { j.Count = 3 }, rpc.ResourceExhausted},
	} {
		job := s.job("idle", "hush")
		test.change(&job)
		if _, err := s.Start(t.Context(), job); rpc.CodeOf(err) != test.want || strings.Contains(err.Error(), "hush") {
			t.Errorf("%s: got %v, want %v", name, err, test.want)
		}
	}
	job := s.job("idle")
	job.Count = 2
	s.start(job) // the failed job has left nothing running
	if log := s.log.String(); strings.Contains(log, "hush") || !strings.Contains(log, "rpcd: started\" caller=ada program=helper") {
		t.Errorf("the log is:\n%s", log)
	}
}

func TestOnlyADaemonIsHandedTheKey(t *testing.T) {
	s := newSite(t).addDaemon("web", 0)
	job := s.job("args")
	if _, err := s.Start(t.Context(), job); !rpc.NotExecuted(err) || s.log.String() != "" {
		t.Errorf("got %v, and the log %s", err, &s.log)
	}
	job.Daemons = []string{"web@" + s.daemon.Addr()}
	s.output(job)
}

func TestAProcessGainsNothingFromItsDaemon(t *testing.T) {
	t.Setenv("DAEMON_SECRET", "hush")
	s := newSite(t).addDaemon("rpcd", 0)
	job := s.job("env")
	job.Env = []string{"COLOUR=red=ish"}
	env := s.output(job)
	if strings.Contains(env, "hush") || strings.Contains(env, "RPCGEN") || !strings.Contains(env, "COLOUR=red=ish\n") || !strings.Contains(env, "RPCD_COUNT=1\n") {
		t.Errorf("the environment is:\n%s", env)
	}
	if got := s.output(s.job("dial", s.daemon.Addr())); got != rpc.Unauthenticated.String()+"\n" {
		t.Errorf("calling the daemon gave %s", got)
	}
}

func TestBadJobsAndPolicies(t *testing.T) {
	s := newSite(t)
	for want, job := range map[string]spawn.Job{
		"no Program":             {},
		"not -1":                 {Program: self, Count: -1},
		"not 1000000":            {Program: self, Count: 1_000_000},
		"needs a Node":           {Program: self, Daemons: []string{"127.0.0.1:1"}},
		"not a daemon's address": {Program: self, Daemons: []string{"127.0.0.1"}, Node: s.node("ada")},
		"no-such-program":        {Program: "./no-such-program", Count: 2},
		"restarted -1 times":     {Program: self, Restarts: -1},
		"is negative":            {Program: self, Backoff: -1},
		"one IP address":         {Program: self, Host: "0.0.0.0"},
		"the key is empty":       {Program: self, Key: new(rpc.Key)},
	} {
		if _, err := s.Start(t.Context(), job); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	allow, programs := []string{"ada"}, map[string]string{"helper": self}
	for want, policy := range map[string]spawn.Policy{
		"allows nobody":  {Programs: programs},
		"no programs":    {Allow: allow},
		`program "gone"`: {Allow: allow, Programs: map[string]string{"gone": "./no-such-program"}},
		"without values": {Allow: allow, Programs: programs, Env: []string{"A=b"}},
	} {
		if _, err := spawn.Serve(s.node("rpcd"), policy); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("got %v, want %s", err, want)
		}
	}
	if _, err := spawn.Self(); !errors.Is(err, spawn.ErrNotSpawned) {
		t.Errorf("got %v", err)
	}
}
