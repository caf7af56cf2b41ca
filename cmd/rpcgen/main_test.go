package main

import (
	"bytes"
	"errors"
	"io"
	"io/fs"
	"maps"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"golang.org/x/mod/modfile"
)

const (
	rpcgenModule = "github.com/rpcgen/rpcgen"
	asCommand    = "RPCGEN_TEST_AS_COMMAND"
	impatient    = "RPCGEN_TEST_IMPATIENT"
)

// TestMain lets the test binary stand in for the command.
func TestMain(m *testing.M) {
	if os.Getenv(asCommand) != "" {
		if os.Getenv(impatient) != "" {
			requestWait = 0
		}
		main()
		return
	}
	os.Exit(m.Run())
}

// A project is a user's folder. Its modules get their dependencies from this
// checkout and the module cache, without a network.
type project struct {
	*testing.T
	dir   string
	stdin io.Reader
	env   []string
}

type files = map[string]string

// newProject returns a project that is the module example.com/app.
func newProject(t *testing.T, content files) *project {
	t.Parallel()
	p := &project{T: t, dir: t.TempDir()}
	p.module(".", "example.com/app")
	p.write(content)
	return p
}

func (p *project) must(err error) {
	p.Helper()
	if err != nil {
		p.Fatal(err)
	}
}

func (p *project) module(dir, path string) {
	checkout, err := filepath.Abs("../..")
	p.must(err)
	ours := &project{T: p.T, dir: checkout}
	mod, err := modfile.Parse("go.mod", []byte(ours.read("go.mod")), nil)
	p.must(err)
	p.must(errors.Join(mod.AddModuleStmt(path), mod.DropTool(rpcgenModule+"/cmd/rpcgen"),
		mod.AddRequire(rpcgenModule, "v0.0.0"), mod.AddReplace(rpcgenModule, "", checkout, "")))
	mod.Cleanup()
	text, err := mod.Format()
	p.must(err)
	p.write(files{dir + "/go.mod": string(text), dir + "/go.sum": ours.read("go.sum")})
}

// dependency makes the module in dir one that the project requires.
func (p *project) dependency(dir, path string) {
	p.module(dir, path)
	p.write(files{"go.mod": p.read("go.mod") + "require " + path + " v0.0.0\nreplace " + path + " => ./" + dir + "\n"})
}

func (p *project) in(dir string) *project { return &project{T: p.T, dir: p.path(dir)} }

func (p *project) path(name string) string { return filepath.Join(p.dir, filepath.FromSlash(name)) }

func (p *project) write(content files) {
	p.Helper()
	for name, text := range content {
		p.must(os.MkdirAll(filepath.Dir(p.path(name)), 0o777))
		p.must(os.WriteFile(p.path(name), []byte(text), 0o666))
	}
}

func (p *project) read(name string) string {
	p.Helper()
	text, err := os.ReadFile(p.path(name))
	p.must(err)
	return string(text)
}

func (p *project) edit(name, old, replacement string) {
	p.Helper()
	p.contains(p.read(name), old)
	p.write(files{name: strings.ReplaceAll(p.read(name), old, replacement)})
}

func (p *project) rename(from, to string) { p.must(os.Rename(p.path(from), p.path(to))) }
func (p *project) remove(name string)     { p.must(os.RemoveAll(p.path(name))) }

func (p *project) contains(text string, wants ...string) {
	p.Helper()
	for _, want := range wants {
		if !strings.Contains(filepath.ToSlash(text), want) {
			p.Fatalf("no %q in:\n%s", want, text)
		}
	}
}

// snapshot returns every file, after its time of modification.
func (p *project) snapshot() files {
	all := files{}
	p.must(fs.WalkDir(os.DirFS(p.dir), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			if name == ".git" || name == "vendor" {
				return fs.SkipDir
			}
			return err
		}
		info, err := entry.Info()
		if err == nil {
			all[name] = info.ModTime().String() + p.read(name)
		}
		return err
	}))
	return all
}

// generated requires that the project's generated files are exactly those named.
func (p *project) generated(want ...string) {
	p.Helper()
	var got []string
	for name := range p.snapshot() {
		if strings.Contains(name, ".rpc.") || strings.Contains(name, ".pb.") {
			got = append(got, name)
		}
	}
	slices.Sort(got)
	slices.Sort(want)
	if !slices.Equal(got, want) {
		p.Fatalf("generated files:\n got %q\nwant %q", got, want)
	}
}

func (p *project) run(code int, program string, args ...string) string {
	p.Helper()
	cmd := exec.CommandContext(p.Context(), program, args...)
	cmd.Dir, cmd.Stdin = p.dir, p.stdin
	cmd.Env = append(cmd.Environ(), asCommand+"=1", "GOPROXY=off", "GOFLAGS=-buildvcs=false", "GOWORK=", "GORACE=atexit_sleep_ms=0")
	cmd.Env = append(cmd.Env, p.env...)
	var out bytes.Buffer
	cmd.Stdout, cmd.Stderr = &out, &out
	if err := cmd.Run(); cmd.ProcessState == nil || cmd.ProcessState.ExitCode() != code {
		p.Fatalf("%s %q: %v, want exit code %d:\n%s", filepath.Base(program), args, err, code, &out)
	}
	return out.String()
}

func (p *project) exits(code int, args ...string) string {
	p.Helper()
	self, err := os.Executable()
	p.must(err)
	return p.run(code, self, args...)
}

// rpcgen runs the command, which must succeed.
func (p *project) rpcgen(args ...string) string {
	p.Helper()
	return p.exits(0, args...)
}

// inert runs the command, which must exit with code and touch no file.
func (p *project) inert(code int, args ...string) string {
	p.Helper()
	before := p.snapshot()
	out := p.exits(code, args...)
	if !maps.Equal(before, p.snapshot()) {
		p.Fatalf("rpcgen %q changed files:\n%s", args, out)
	}
	return out
}

func (p *project) goCommand(args ...string) string {
	p.Helper()
	return p.run(0, "go", args...)
}

func TestUsage(t *testing.T) {
	p := newProject(t, nil)
	p.contains(p.rpcgen("-help"), "go tool rpcgen ./...", "keygen", "Exit codes")
	p.contains(p.rpcgen("help", "check"), "-against")
	if version := p.rpcgen("version"); !strings.HasPrefix(version, "rpcgen ") || version != p.rpcgen("-version") {
		t.Errorf("version: %q", version)
	}
	for want, args := range map[string][]string{
		"unknown flag":           {"-braking", "."},
		"needs an argument":      {"-out"},
		"none is named":          {"-out", "gen", "."},
		"file.proto=import/path": {"-M", "a.proto", "a.proto"},
		"needs a git revision":   {"check", "-against="},
		"did you mean check?":    {"chekc"},
		"name of the file":       {"keygen"},
	} {
		p.contains(p.inert(exitUsage, args...), want, " -h` for usage")
	}
}

func TestGettingTheToolGetsTheRuntime(t *testing.T) {
	p := &project{T: t, dir: "."}
	p.contains(p.goCommand("list", "-tags=tools", "-deps"), "runtime/rpc\n", "runtime/stub\n", "runtime/wire/protomsg\n")
}

func TestKeygenNeverReplacesAKey(t *testing.T) {
	p := newProject(t, nil)
	p.rpcgen("keygen", "cluster.key")
	p.contains(p.read("cluster.key"), "BEGIN RPCGEN")
	p.contains(p.inert(exitFailed, "keygen", "cluster.key"), "exists")
}
