//go:build unix

package main

import (
	"bufio"
	"context"
	"fmt"
	"io"
	"net"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var self = must(os.Executable())

// The test binary is also rpcd, and a program that holds a socket until it ends.
func TestMain(m *testing.M) {
	switch {
	case len(os.Args) > 1 && os.Args[1] == "rpcd":
		os.Args = os.Args[1:]
		main()
	case len(os.Args) > 1 && os.Args[1] == "hold":
		signal.Ignore(syscall.SIGTERM)
		defer must(net.Dial("tcp", os.Args[2])).Close()
		time.Sleep(time.Hour)
	case len(os.Args) > 1 && os.Args[1] == "member":
		beMember()
	default:
		m.Run()
	}
}

func check(err error) {
	if err != nil {
		panic(err)
	}
}

func must[T any](value T, err error) T {
	check(err)
	return value
}

func command(t *testing.T, args ...string) *exec.Cmd {
	ctx, cancel := context.WithTimeout(t.Context(), 5*time.Minute)
	t.Cleanup(cancel)
	cmd := exec.CommandContext(ctx, self, append([]string{"rpcd"}, args...)...)
	cmd.Env = append(os.Environ(), "GORACE=atexit_sleep_ms=0")
	cmd.SysProcAttr = &syscall.SysProcAttr{Setpgid: true}
	return cmd
}

// On a busy machine, a node may report that it fell back to TCP.
var transportWarning = regexp.MustCompile(`.* WARN rpcgen: .*\n`)

// expect runs cmd, and checks its exit code and that its output and error together match a pattern.
func expect(t *testing.T, cmd *exec.Cmd, code int, pattern string) {
	t.Helper()
	output, _ := cmd.CombinedOutput()
	output = transportWarning.ReplaceAll(output, nil)
	if cmd.ProcessState.ExitCode() != code || !regexp.MustCompile(pattern).Match(output) {
		t.Errorf("%q: got %v and:\n%.2000s\nwant %d and:\n%s", cmd.Args[2:], cmd.ProcessState, output, code, pattern)
	}
}

func TestExitCodes(t *testing.T) {
	for _, test := range []struct {
		args   []string
		code   int
		output string
	}{
		{[]string{"run", "echo", "$HOME", "-n"}, 0, `^echo.0 \| \$HOME -n\n$`},
		{[]string{"run", "--raw", "-e", "A=b", "sh", "-c", `printf "$A"; cat`}, 0, `^b$`},
		{[]string{"run", "-n", "3", "sh", "-c", `[ $RPCD_INDEX = 1 ] && exit 9; sleep 1000`}, 9, `^rpcd: sh.1: exit code 9\n`},
		{[]string{"run", "-k", "-n", "2", "sh", "-c", `exit 4`}, 4, `^(rpcd: sh.\d: exit code 4\n){2}$`},
		{[]string{"run", "--restart", "2", "--backoff", "1ms", "sh", "-c", `exit 3`}, 3,
			`^rpcd: sh.0: exit code 3; restart 1 of 2 in 1ms\n.*restart 2 of 2 in 2ms\nrpcd: sh.0: exit code 3; giving up after restart 2 of 2\n$`},
		{[]string{"run", "--restart", "1", "--backoff", "1ms", "-n", "2", "sh", "-c", `[ $RPCD_INDEX = 1 ] && exit 9; sleep 1000`}, 9, `^(rpcd: sh.1: exit code 9; .*\n){2}$`},
		{[]string{"run", "--restart", "1", "--backoff", "1ms", "-k", "-n", "2", "sh", "-c", `exit 4`}, 4, `^(rpcd: sh.\d: exit code 4; .*\n){4}$`},
		{[]string{"run", "--restart", "1", "echo", "once"}, 0, `^echo.0 \| once\n$`},
		{[]string{"run", "--restart", "1", "./no-such-program"}, 127, `^rpcd: .*no such file.*\n$`},
		{[]string{"run", "--restart", "-1", "true"}, 2, `-1 times`},
		{[]string{"run", "--backoff", "1s", "true"}, 2, `goes with --restart`},
		{[]string{"run", "--join", "127.0.0.1:1", "true"}, 2, `--app-key`},
		{[]string{"run", "--listen", ":7000", "true"}, 2, `one IP address`},
		{[]string{"run", "sh", "-c", `kill -9 $$`}, 137, `signal: killed`},
		{[]string{"run", "./no-such-program"}, 127, `no such file`},
		{[]string{"run", "./main.go"}, 125, `permission denied`},
		{[]string{"run", "-e", "NO_SUCH_VARIABLE", "true"}, 125, `no such variable`},
		{[]string{"run"}, 2, `takes the program`},
		{[]string{"run", "-n", "0", "true"}, 2, `at least 1`},
		{[]string{"run", "--on", "127.0.0.1:1", "true"}, 2, `--key`},
		{[]string{"run", "--on", "", "true"}, 2, `is empty`},
		{[]string{"serve", "true"}, 2, `needs --key, --allow`},
		{[]string{"run", "-n", "5000", "true"}, 2, `4096`},
		{[]string{"run", "--grace", "10m", "true"}, 2, `up to 5m`},
		{[]string{"run", "-e", "=x", "true"}, 2, `NAME=value`},
		{[]string{"serve", "--key", "k", "--allow", "ada,", "true"}, 2, `empty name`},
		{[]string{"console"}, 2, `needs --key`},
		{[]string{"spawn"}, 2, `no command "spawn"`},
	} {
		expect(t, command(t, test.args...), test.code, test.output)
	}
}

func TestOutputThatCannotBeWrittenIsAFailure(t *testing.T) {
	readOnly := must(os.Open(os.DevNull))
	defer readOnly.Close()
	for _, raw := range []string{"--raw=false", "--raw"} {
		cmd, stderr := command(t, "run", raw, "printf", "hi"), new(strings.Builder)
		cmd.Stdout, cmd.Stderr = readOnly, stderr
		if err := cmd.Run(); cmd.ProcessState.ExitCode() != exitRunFailed || !strings.Contains(stderr.String(), "output was lost") {
			t.Errorf("%s: got %v and %s", raw, err, stderr)
		}
	}
}

func TestLinesOfSeveralProcessesStayApart(t *testing.T) {
	output := must(command(t, "run", "-n", "3", "sh", "-c", `i=0; while [ $i -lt 2000 ]; do printf "$RPCD_INDEX:"; echo $i; i=$((i+1)); done; printf end`).Output())
	var want []string
	for p := range 3 {
		for i := range 2000 {
			want = append(want, fmt.Sprintf("sh.%d | %[1]d:%d\n", p, i))
		}
		want = append(want, fmt.Sprintf("sh.%d | end\n", p))
	}
	got := slices.Collect(strings.Lines(string(output)))
	slices.SortStableFunc(got, func(a, b string) int { return strings.Compare(a[:4], b[:4]) })
	if !slices.Equal(got, want) {
		t.Errorf("got %d lines:\n%.500s", len(got), output)
	}
}

// holders starts cmd with the arguments of a shell whose child holds a socket, and
// waits for two of those. The shell and its child ignore SIGTERM.
func holders(t *testing.T, cmd *exec.Cmd) (awaitDeaths func()) {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	defer listener.Close()
	check(listener.(*net.TCPListener).SetDeadline(time.Now().Add(time.Minute)))
	cmd.Args = append(cmd.Args, "-n", "2", "sh", "-c", `trap "" TERM; "$0" hold "$1" & wait`, self, listener.Addr().String())
	check(cmd.Start())
	conns := []net.Conn{must(listener.Accept()), must(listener.Accept())}
	return func() {
		for _, conn := range conns {
			check(conn.SetDeadline(time.Now().Add(time.Minute)))
			if _, err := io.Copy(io.Discard, conn); os.IsTimeout(err) {
				t.Error("a process was left behind")
			}
			conn.Close()
		}
	}
}

func TestRunLeavesNothingBehind(t *testing.T) {
	for name, test := range map[string]struct {
		signals []syscall.Signal
		grace   string
		want    string
	}{
		"Ctrl-C":      {[]syscall.Signal{syscall.SIGINT}, "10ms", "exit status 130"},
		"kill":        {[]syscall.Signal{syscall.SIGTERM}, "10ms", "exit status 143"},
		"two signals": {[]syscall.Signal{syscall.SIGINT, syscall.SIGTERM}, "5m", "exit status 1(30|43)"},
		"kill -9":     {[]syscall.Signal{syscall.SIGKILL}, "5m", "signal: killed"},
	} {
		t.Run(name, func(t *testing.T) {
			cmd := command(t, "run", "--grace", test.grace)
			awaitDeaths := holders(t, cmd)
			for _, s := range test.signals {
				check(syscall.Kill(-cmd.Process.Pid, s))
			}
			awaitDeaths()
			if err := cmd.Wait(); !regexp.MustCompile(test.want).MatchString(fmt.Sprint(err)) {
				t.Errorf("got %v, want %s", err, test.want)
			}
		})
	}
}

func TestAnInterruptedBuildLeavesNoFiles(t *testing.T) {
	bin, temp := t.TempDir(), t.TempDir()
	const slowGo = "#!/bin/sh\nmkdir \"${GOTMPDIR:-$TMPDIR}/go-build\"; echo >&2; exec sleep 1000\n"
	check(os.WriteFile(filepath.Join(bin, "go"), []byte(slowGo), 0o700))
	cmd := command(t, "run", bin)
	cmd.Env = append(cmd.Env, "PATH="+bin+":"+os.Getenv("PATH"), "TMPDIR="+temp, "GOTMPDIR=")
	building := must(cmd.StderrPipe())
	check(cmd.Start())
	must(building.Read(make([]byte, 1)))
	check(cmd.Process.Signal(os.Interrupt))
	err := cmd.Wait()
	if left := must(os.ReadDir(temp)); len(left) > 0 || cmd.ProcessState.ExitCode() != 130 {
		t.Errorf("got %v, and %v was left", err, left)
	}
}

// keyFile saves the key for name, or for "" the cluster key.
func keyFile(t *testing.T, root *rpc.Key, name string) string {
	key, path := root, filepath.Join(t.TempDir(), "test.key")
	if name != "" {
		key = must(root.Issue(name))
	}
	check(key.Save(path))
	return path
}

func startDaemon(t *testing.T, root *rpc.Key) (daemon *exec.Cmd, addr string) {
	daemon = command(t, "serve", "--listen", "127.0.0.1:0", "--key", keyFile(t, root, "rpcd"), "--allow", "eve, ada", "sh", "say=echo")
	output := must(daemon.StdoutPipe())
	check(daemon.Start())
	t.Cleanup(func() { _ = daemon.Wait() })
	return daemon, strings.Fields(must(bufio.NewReader(output).ReadString('\n')))[2]
}

func TestRunOnDaemons(t *testing.T) {
	root, hosts := rpc.NewKey(), filepath.Join(t.TempDir(), "hosts.txt")
	_, first := startDaemon(t, root)
	_, second := startDaemon(t, root)
	check(os.WriteFile(hosts, []byte("\ufeff# ours\r\n"+second+"\r\n"), 0o600))
	ada := keyFile(t, root, "ada")
	expect(t, command(t, "run", "--key", ada, "--on", first, "--hosts", hosts, "say", "hi"), 0, `^(say.[01] \| hi\n){2}$`)
	expect(t, command(t, "run", "--key", ada, "--on", " "+first, "echo"), 127, `no program "echo", only \["say" "sh"\]`)
	expect(t, command(t, "run", "--key", keyFile(t, root, "bob"), "--on", first, "say"), 125, `bob`)
	expect(t, command(t, "serve", "--listen", "127.0.0.1:0", "--key", keyFile(t, root, ""), "--allow", "ada", "echo"), 1, `is a cluster key`)
}

func TestProcessesEndWithTheirDaemon(t *testing.T) {
	for _, s := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(s.String(), func(t *testing.T) {
			t.Parallel()
			root := rpc.NewKey()
			daemon, addr := startDaemon(t, root)
			owner := command(t, "run", "--grace", "10ms", "--key", keyFile(t, root, "ada"), "--on", addr)
			awaitDeaths := holders(t, owner)
			check(daemon.Process.Signal(s))
			awaitDeaths()
			if err := owner.Wait(); owner.ProcessState.ExitCode() != exitRunFailed {
				t.Errorf("the owner ended with %v", err)
			}
		})
	}
}

func TestProcessesEndWithAKilledOwner(t *testing.T) {
	t.Parallel()
	root := rpc.NewKey()
	_, addr := startDaemon(t, root)
	owner := command(t, "run", "--grace", "10ms", "--key", keyFile(t, root, "ada"), "--on", addr)
	awaitDeaths := holders(t, owner)
	check(owner.Process.Kill())
	_ = owner.Wait()
	awaitDeaths()
}

func TestRunBuildsAPackageAndOpensAConsole(t *testing.T) {
	t.Parallel()
	goCache := strings.TrimSpace(string(must(exec.Command("go", "env", "GOCACHE").Output())))
	cmd := command(t, "run", "-n", "2", "--console", "../../examples/ticker")
	cmd.Env = append(cmd.Env, "GOCACHE="+goCache, "XDG_CACHE_HOME="+t.TempDir())
	cmd.Stdin = strings.NewReader(":on ticker.1\nsetStep(5)\n:on all\nname(), #members()\n")
	output, err := cmd.CombinedOutput()
	for _, want := range []string{`ticker.0 | "ticker.0", 2`, `ticker.1 | "ticker.1", 2`, "ticker.1 | the step is now 5"} {
		if err != nil || !strings.Contains(string(output), want+"\n") || strings.Contains(string(output), "ticker.0 | the step") {
			t.Errorf("got %v and:\n%s\nwant %s", err, output, want)
		}
	}
}

func TestConsole(t *testing.T) {
	root := rpc.NewKey()
	var addrs []string
	var groups []*rpc.Group
	for range 2 {
		node := must(rpc.NewNode(root))
		defer node.Close()
		group := node.Group()
		must(lua.Register(node, lua.Config{Allow: []string{"ada"}, Members: group, Deadline: time.Minute}))
		check(node.Listen("127.0.0.1:0"))
		addrs, groups = append(addrs, node.Addr()), append(groups, group)
	}
	for _, group := range groups {
		group.Set(addrs...)
	}
	ada, patch := keyFile(t, root, "ada"), filepath.Join(t.TempDir(), "a patch.lua")
	check(os.WriteFile(patch, []byte("\ufeff#!/usr/bin/env lua\r\nx = x + 1\r\nreturn x\r\n"), 0o600))
	wide := filepath.Join(t.TempDir(), "wide.lua")
	check(os.WriteFile(wide, []byte("\xff\xfex\x00=\x001\x00"), 0o600))
	for _, test := range []struct {
		script string
		flags  []string
		code   int
		output string
	}{
		{"\ufeffx = 1\r\n\r\nfunction f()\r\n  return x +\r\n1\r\nend\r\nf()", nil, 0, `^(\S+ \| 2\n){2}$`},
		{":members\n:on 2\n:load " + patch + "\n:on all\nx\n:quit\nx\n", nil, 0, `^  1  \S+\n  2  \S+\n\S+ \| 2\n\S+ \| 1\n\S+ \| 2\n$`},
		{"#!/usr/bin/env lua\r:on 1\rs = [[a\r\rb]] -- long\r#s\r\xe9\r", nil, 1, `^\S+ \| 4\nrpcd: standard input is not UTF-8.*line 7.*\n$`},
		{":on 1\nt = {\n" + strings.Repeat("'}', -- end\n", 20_000) + "}\n#t\n", nil, 0, `^\S+ \| 20000\n$`},
		{"s = [[a\n\nb]]\n#s -- long\n", nil, 0, `^(\S+ \| 4\n){2}$`},
		{"", []string{"--on", addrs[1], "-e", "self()"}, 0, `^` + addrs[1] + ` \| "` + addrs[1] + `"\n$`},
		{"error('boom')\nprint('after')\n", nil, 1, `^(\S+ \| error: .*boom\n){2}$`},
		{"\ufeff#!/usr/bin/env lua\n6 * 7\n", nil, 0, `^(\S+ \| 42\n){2}$`},
		{"", []string{"-e", "#!/usr/bin/env lua\nerror('here')"}, 1, `chunk:2: here`},
		{":load " + wide + "\n", nil, 1, `^rpcd: .*wide.lua is not UTF-8.*\n$`},
		{"\n\nx = 'caf\xe9'\n", nil, 1, `^rpcd: standard input is not UTF-8.*line 3.*\n$`},
		{"if x then\n", nil, 1, `^rpcd: chunk at EOF`},
		{"x = = 1\n", nil, 1, `^rpcd: chunk line:1`},
		{":on 3\n", nil, 1, `not a member`},
		{":add 1\n", nil, 1, `--app and --app-key`},
		{":what\n", nil, 1, `the commands are`},
		{"", []string{"--key", keyFile(t, root, "bob")}, 1, `no member serves Lua to this key`},
	} {
		cmd := command(t, append([]string{"console", "--key", ada, addrs[0]}, test.flags...)...)
		cmd.Stdin = strings.NewReader(test.script)
		expect(t, cmd, test.code, test.output)
	}
}
