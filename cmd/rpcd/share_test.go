//go:build unix

package main

import (
	"bufio"
	"context"
	"flag"
	"fmt"
	"io"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/cluster/spawn"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// beMember is a program that joins, and serves Lua.
func beMember() {
	me := must(spawn.Self())
	var callers []string
	me.Node.OnConnect(func(p *rpc.Peer) {
		if p.Member().Incarnation != me.Node.Self().Incarnation {
			callers = append(callers, p.Identity())
		}
	})
	app := must(me.Join(context.Background()))
	must(lua.Register(me.Node, lua.Config{Allow: []string{"console", "ada"}, Members: app.All(), Deadline: time.Minute, Functions: map[string]any{
		"who":     func() (int, int, string) { return me.Index, me.Count, strings.Join(os.Args[2:], "|") },
		"pid":     os.Getpid,
		"say":     func(text string) { fmt.Println(text) },
		"leave":   func() { go func() { check(app.Leave(context.Background())); fmt.Println("left") }() },
		"callers": func() []string { return callers },
		"meet": func(ctx context.Context, member string) (err error) {
			for err == nil && !slices.ContainsFunc(app.Members(), func(m rpc.Member) bool { return m.String() == member }) {
				err = pause(ctx)
			}
			return err
		},
	}}))
	fmt.Println("up at", app.Self())
	select {}
}

// A dialogue is a running rpcd, with its input and its lines.
type dialogue struct {
	*exec.Cmd
	t     *testing.T
	in    io.WriteCloser
	lines *bufio.Scanner
}

func converse(t *testing.T, cmd *exec.Cmd) *dialogue {
	d := &dialogue{cmd, t, must(cmd.StdinPipe()), bufio.NewScanner(must(cmd.StdoutPipe()))}
	cmd.Stderr = cmd.Stdout
	check(cmd.Start())
	t.Cleanup(func() { _ = cmd.Wait() })
	return d
}

// say types a line, skips to the first that matches, and returns the pattern's last group.
func (d *dialogue) say(input, pattern string) string {
	d.t.Helper()
	fmt.Fprintln(d.in, input)
	var skipped []string
	for want := regexp.MustCompile(pattern); d.lines.Scan(); skipped = append(skipped, d.lines.Text()) {
		if match := want.FindStringSubmatch(d.lines.Text()); match != nil {
			return match[len(match)-1]
		}
	}
	d.t.Fatalf("after %q got %q, want %s", input, skipped, pattern)
	return ""
}

// A bench is a machine with a cluster key, and a program called jobd.
type bench struct {
	t         *testing.T
	root      *rpc.Key
	key, jobd string
}

func newBench(t *testing.T) *bench {
	b := &bench{t: t, root: rpc.NewKey(), jobd: filepath.Join(t.TempDir(), "jobd")}
	b.key = keyFile(t, b.root, "")
	check(os.Symlink(self, b.jobd))
	return b
}

func (b *bench) run(args ...string) *exec.Cmd {
	cmd := command(b.t, append([]string{"run", "--app-key", b.key}, args...)...)
	home := b.t.TempDir() // as if each run were another user's
	cmd.Env = append(cmd.Env, "XDG_CACHE_HOME="+home, "HOME="+home, "TMPDIR="+home)
	return cmd
}

func (b *bench) console(args ...string) *exec.Cmd {
	return command(b.t, append([]string{"console", "--key", keyFile(b.t, b.root, "ada")}, args...)...)
}

func TestTheConsoleOfARunAddsAndStops(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	d := converse(t, b.run("-n", "2", "--console", b.jobd, "member"))
	d.say(":on 1\nwho()", `^jobd.1 \| 1, 2, ""$`)
	d.say(":add 1\n:on 2\n#members(), who()", `^jobd.2 \| 3, 2, 1, ""$`)
	d.say(fmt.Sprintf(`:add 1 '%s' member "two words" $x`, self)+"\n:on 3\nwho()", `^rpcd.test.3 \| 3, 1, "two words\|\$x"$`)
	d.say(":stop "+d.say(":members", `^  0  (jobd.0 at \S+)$`), `^rpcd: stopped jobd.0$`)
	d.say(":stop jobd.2\n:members", `^  1  jobd.1 at \S+$`)
	d.say(":on all\n#members()", `^jobd.1 \| 2$`)
	d.say(":stop 1\n:stop 3\n:add 1\nwho()", `^jobd.4 \| 4, 1, ""$`)
	if d.in.Close(); d.Wait() != nil {
		t.Errorf("got %v", d.ProcessState)
	}

	for script, want := range map[string]string{":add 0": "at least 1", ":add 1 'x": "not closed", ":stop 7": "not a running process"} {
		cmd := b.run("--console", b.jobd, "member")
		cmd.Stdin = strings.NewReader(script)
		expect(t, cmd, exitRunFailed, want)
	}
}

func TestASeparateConsoleAddsAndStopsWithTheApplicationsKey(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	addr := converse(t, b.run("--app", "shop", b.jobd, "member")).say("", `up at (\S+)#`)
	attach := func(args ...string) *exec.Cmd {
		return command(t, append([]string{"console", "--app", "shop", "--app-key", b.key}, args...)...)
	}
	d := converse(t, attach())
	d.say(fmt.Sprintf(":add 2 '%s' member\n#members()", b.jobd), `^jobd.0 \| 3$`)
	d.say(":add\t1 true", `^rpcd: added true.3$`)
	d.say(":stop 1\n#members()", `^jobd.2 \| 2$`)
	d.say(":stop 0", `stops only those that it has started`)
	if err := d.Wait(); d.ProcessState.ExitCode() != exitFailed {
		t.Errorf("got %v", err)
	}

	ada := keyFile(t, b.root, "ada")
	expect(t, attach("--key", ada, addr, "-e", ":add 1"), exitFailed, `write :add N PROGRAM`)
	expect(t, attach("--key", ada, "--app-key", ada, addr), exitFailed, `started with another key`)
	expect(t, attach("-e", ":add 1 sh -c 'exit 7'"), 7, `exit code 7`)
	script := filepath.Join(t.TempDir(), "two words.lua")
	check(os.WriteFile(script, []byte("return 5"), 0o600))
	expect(t, attach("--on", "0", "-e", `:load "`+script+`"`, "-e", ":quit", "-e", "6"), 0, `^jobd.0 \| 5\n$`)
	expect(t, attach("--app", "other"), exitFailed, `no application with this --app`)
}

var suspend = flag.Bool("suspend", false, "also test a suspended run, which takes five seconds")

func TestRunsJoinOnceASuspendedOneResumes(t *testing.T) {
	if !*suspend {
		t.Skip("it needs -suspend")
	}
	t.Parallel()
	b := newBench(t)
	first := converse(t, b.run(b.jobd, "member"))
	theirs := first.say("", `up at (\S+)`)
	check(first.Process.Signal(syscall.SIGSTOP))
	defer func() { _ = first.Process.Signal(syscall.SIGCONT) }()
	_, err := syscall.Wait4(first.Process.Pid, nil, syscall.WUNTRACED, nil)
	check(err)
	second := converse(t, b.run("--console", b.jobd, "member"))
	second.say("", `may be suspended`)
	second.say("1", `^jobd.0 \| 1$`)
	check(first.Process.Signal(syscall.SIGCONT))
	second.say(fmt.Sprintf("meet(%q) return #members()", theirs), `^jobd.0.* \| 2$`)
	// Both runs have a jobd.0 now.
	second.say(":stop "+unpinned(theirs), `^rpcd: (stopped|".*" is not a running process)`)
	if second.in.Close(); second.Wait() == nil {
		t.Error("it stopped its own")
	}
}

func TestASeparateConsoleFollowsRestartsAndAdditions(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	first := converse(t, b.run("--restart", "1", "--backoff", "1ms", b.jobd, "member"))
	zero := first.say("", `up at (\S+)`)
	one := converse(t, b.run(b.jobd, "member")).say("", `^jobd.1 \| up at (\S+)`)
	meet := func() {
		expect(t, b.console(zero, "--on", "0", "-e", fmt.Sprintf("meet(%q)", one)), 0, `^$`)
		expect(t, b.console(one, "--on", "1", "-e", fmt.Sprintf("meet(%q)", zero)), 0, `^$`)
	}
	meet()

	d := converse(t, b.console(unpinned(zero)))
	d.say(":on 1\nwho()", `^jobd.1 \| 1, 1, ""$`)
	check(syscall.Kill(must(strconv.Atoi(d.say(":on 0\npid()", `^jobd.0 \| (\d+)$`))), syscall.SIGKILL))
	first.say("", `^rpcd: jobd.0: signal: killed; restart 1 of 1`)
	zero = first.say("", `up at (\S+)`)
	meet()
	d.say("who()", `^jobd.0 \| 0, 1, ""$`)
}

func TestASeparateConsoleOutlastsItsOnlyMember(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	run := converse(t, b.run("--restart", "1", "--backoff", "1ms", b.jobd, "member"))
	addr := run.say("", `up at (\S+)#`)
	d := converse(t, b.console(addr))
	check(syscall.Kill(must(strconv.Atoi(d.say("pid()", `^jobd.0 \| (\d+)$`))), syscall.SIGKILL))
	if run.say("", `up at (\S+)#`) != addr {
		t.Skip("another program took the port")
	}
	d.say("who()", `^jobd.0 \| 0, 1, ""$`)
}

func TestARunJoinsPastTheRecordOfAKilledOne(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	hold := []string{"sh", "-c", `echo $RPCD_INDEX of $RPCD_COUNT; exec sleep 1000`}
	first := converse(t, b.run(hold...))
	first.say("", `^sh.0 \| 0 of 1$`)
	converse(t, b.run(hold...)).say("", `^sh.1 \| 1 of 1$`)
	check(first.Process.Kill())
	_ = first.Wait()
	expect(t, b.run("echo", "hi"), 0, `^rpcd: adding to the running application "main"\necho.0 \| hi\n$`)
	expect(t, b.run("--app", "other", "echo", "hi"), 0, `^rpcd: starting "other" as a new application.*--join.*\necho.0 \| hi\n$`)
}

func TestARunIsNotAmongItsMembersCallers(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	addr := converse(t, b.run(b.jobd, "member")).say("", `up at (\S+)#`)
	expect(t, b.run("--join", addr, "true"), 0, `adding`) // so the first run has called the member
	expect(t, b.console(addr, "-e", "table.concat(callers(), ',')"), 0, `\| "ada(,ada)*"\n$`)
}

func TestAConsoleOpensBesideAProcessThatHasLeft(t *testing.T) {
	t.Parallel()
	b := newBench(t)
	first := converse(t, b.run(b.jobd, "member"))
	expect(t, b.console(first.say("", `up at (\S+)#`), "-e", "leave()"), 0, `^$`)
	first.say("", `left`)
	converse(t, b.run("--console", b.jobd, "member")).say("who()", `^jobd.1 \| 1, 1, ""$`)
}

func TestARunInAnotherNetworkNamespaceSaysThatItIsNew(t *testing.T) {
	t.Parallel()
	isolate := []string{"unshare", "-rn", "sh", "-c", `ip link set lo up && exec "$@"`, "sh"}
	probe := exec.Command(isolate[0], append(isolate[1:], "true")...)
	if err := probe.Run(); err != nil {
		t.Skip("there are no network namespaces:", err)
	}
	b := newBench(t)
	converse(t, b.run(b.jobd, "member")).say("", `up at`)
	cmd := b.run("echo", "hi")
	cmd.Path, cmd.Args = probe.Path, append(isolate, cmd.Args...)
	expect(t, cmd, 0, `^rpcd: starting "main" as a new application.*\necho.0 \| hi\n$`)
}

func TestCtrlCDuringABackoff(t *testing.T) {
	t.Parallel()
	d := converse(t, command(t, "run", "--restart", "1", "--backoff", "1h", "false"))
	d.say("", `restart 1 of 1`)
	check(d.Process.Signal(os.Interrupt))
	if err := d.Wait(); d.ProcessState.ExitCode() != 130 {
		t.Errorf("got %v", err)
	}
}

func TestMembersAreFoundByNumberNameOrAddress(t *testing.T) {
	members := arrange([]member{
		{addr: "a:1#f", name: "web.10"}, {addr: "b:1#f", name: "job.d.9"}, {addr: "c:1#f"},
		{addr: "d:1#f", name: "web.1"}, {addr: "e:1#f", name: "web.1"},
	})
	var labels []string
	for _, m := range members {
		labels = append(labels, m.label())
	}
	if got := strings.Join(labels, ", "); got != "c:1, web.1 at d:1, web.1 at e:1, job.d.9, web.10" {
		t.Errorf("got %s", got)
	}
	for which, want := range map[string]string{
		"9": "b:1#f", "web.10": "a:1#f", "c:1": "c:1#f", "web.1 at e:1": "e:1#f",
		"1": "ambiguous: it may be web.1 at d:1 or web.1 at e:1", "web.1": "ambiguous", "3": "not a member", "": "not a member",
	} {
		if m, err := find(members, which); !strings.Contains(fmt.Sprint(m.addr, err), want) {
			t.Errorf("%q: got %v and %v, want %s", which, m, err, want)
		}
	}
}
