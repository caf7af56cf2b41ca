package main

import (
	"os"
	"strings"
	"testing"
)

const store = `package kv

import "context"

type Item struct {
	Value string
	Version int64
}

//rpcgen:service
type Store interface {
	Get(ctx context.Context, key string) (Item, error)
	Drop(ctx context.Context, key string) error
}
`

// newStore returns a project whose lock does not follow from its source alone.
func newStore(t *testing.T) *project {
	p := newProject(t, files{"kv/store.go": store})
	p.rpcgen("./kv")
	p.edit("kv/store.go", "\tValue string", "\tOwner string\n\tValue string")
	p.rpcgen("./kv")
	p.contains(p.read("kv/kv.rpc.proto"), "owner = 3")
	return p
}

func TestGenerateThenCheck(t *testing.T) {
	p := newProject(t, files{"kv/store.go": store, "kv/use.go": "package kv\n\nvar _ Store = NewStoreClient(nil)\n", "plain/plain.go": "package plain\n"})
	p.contains(p.inert(exitStale, "check"), "kv/kv.rpc.go: missing", "kv/kv.rpc.proto: missing")
	if out := p.in("kv").rpcgen(); out != "" {
		t.Errorf("a plain success printed %q", out)
	}
	p.generated("kv/kv.rpc.go", "kv/kv.rpc.proto")
	p.goCommand("vet", "./...")
	p.inert(0, "./...")
	p.contains(p.inert(0, "./plain"), "nothing to generate")

	for _, name := range []string{"kv/store.go", "kv/kv.rpc.go", "kv/kv.rpc.proto"} {
		p.write(files{name: "\ufeff" + strings.ReplaceAll(p.read(name), "\n", "\r\n")})
	}
	p.inert(0, "./...")

	p.edit("kv/store.go", "Version int64", "Version int64; Flags uint8")
	p.contains(p.inert(exitStale, "check", "./kv"), "kv/kv.rpc.go: stale")
	p.contains(p.rpcgen("-v", "./kv"), "kv/kv.rpc.go: updated")
	p.inert(0, "check")
}

func TestOneRunReportsEveryFaultAndWritesNothing(t *testing.T) {
	p := newProject(t, files{
		"good/store.go":  store,
		"a/store.go":     strings.Replace(store, "Value string", "Value chan int", 1),
		"b/store.go":     strings.Replace(store, "Drop(ctx context.Context, ", "Drop(", 1),
		"c/store.go":     store,
		"c/kv.rpc.go":    "package kv\n\n// Mine.\n",
		"d/store.go":     store,
		"d/kv.rpc.proto": "syntax = \"proto3\";\npackage mine;\n",
		"e/bad.proto":    "syntax = \"proto3\";\nmessage M { Nope n = 1; }\n",
	})
	p.contains("\n"+p.inert(exitFailed, "./...", "e/bad.proto", "e/absent.proto"),
		"\na/store.go:6:", "\nb/store.go:13:", "\nc/kv.rpc.go: ", "\nd/kv.rpc.proto", "\ne/bad.proto:2:13:", "\ne/absent.proto: no such file")
	p.contains(p.inert(exitFailed, "./absent"), "absent")
}

func TestBreakingChangeNeedsTheFlag(t *testing.T) {
	p := newStore(t)
	p.edit("kv/store.go", "Version int64", "Version string")
	p.contains(p.inert(exitBreaking, "./kv"), "kv/store.go:8:", "-breaking")
	p.inert(exitBreaking, "check")
	p.rpcgen("./kv", "--breaking")
	p.inert(0, "check")
}

func TestLockSurvivesRenames(t *testing.T) {
	p := newStore(t)
	p.rename("kv/store.go", "kv/api.go")
	p.rename("kv", "cache")
	p.edit("cache/api.go", "package kv", "package cache")
	p.rpcgen("./cache")
	p.generated("cache/cache.rpc.go", "cache/cache.rpc.proto")
	p.contains(p.read("cache/cache.rpc.proto"), "package kv;", "owner = 3")
	p.contains(p.read("cache/cache.rpc.go"), "\npackage cache\n", `"kv.Store"`)

	p.remove("cache/cache.rpc.proto")
	p.contains(p.rpcgen("./cache"), "field numbers start afresh")
}

func TestOutputGoesWithItsSourceButNumbersSurvive(t *testing.T) {
	p := newStore(t)
	source, lock := p.read("kv/store.go"), p.read("kv/kv.rpc.proto")
	p.write(files{"kv/mine.rpc.go": "package kv\n"})
	p.remove("kv/store.go")
	p.contains(p.inert(exitStale, "check"), "kv/kv.rpc.go: obsolete")
	p.contains(p.rpcgen("./..."), "keeps the field numbers")
	p.generated("kv/mine.rpc.go", "kv/kv.rpc.proto.retired")
	p.inert(0, "check")

	p.write(files{"kv/store.go": source})
	p.rpcgen("./kv")
	p.generated("kv/mine.rpc.go", "kv/kv.rpc.go", "kv/kv.rpc.proto")
	if got := p.read("kv/kv.rpc.proto"); got != lock {
		t.Errorf("the lock came back as\n%s\nand was\n%s", got, lock)
	}

	p.remove("kv/store.go")
	p.remove("kv/mine.rpc.go")
	p.rpcgen("-breaking", "./kv")
	p.generated()
}

func conflict(ours, theirs string) string {
	return "<<<<<<< HEAD\n" + ours + "=======\n" + theirs + ">>>>>>> topic\n"
}

func TestMergeConflicts(t *testing.T) {
	p := newStore(t)
	stubs, lock := p.read("kv/kv.rpc.go"), p.read("kv/kv.rpc.proto")
	for _, broken := range []string{stubs + conflict("var a int\n", "var b int\n"), conflict(stubs, stubs), ""} {
		p.write(files{"kv/kv.rpc.go": broken})
		p.rpcgen("./kv")
		if p.read("kv/kv.rpc.go") != stubs {
			t.Fatal("the stubs were not restored")
		}
	}
	p.write(files{"kv/kv.rpc.proto": lock + conflict("", "")})
	p.contains(p.inert(exitFailed, "-breaking", "./kv"), "kv/kv.rpc.proto:", "merge conflict")
}

func TestBuildTags(t *testing.T) {
	admin := "//go:build admin\n\npackage kv\n\nimport \"context\"\n\n//rpcgen:service\ntype Admin interface{ Wipe(context.Context, Item) error }\n"
	p := newProject(t, files{"kv/store.go": store, "kv/admin.go": admin})
	p.rpcgen("-tags", "admin,other", "./kv")
	p.inert(0, "./kv")
	p.goCommand("build", "./...")
	p.write(files{"kv/use.go": "//go:build admin\n\npackage kv\n\nvar _ = NewAdminClient\n"})
	p.goCommand("build", "-tags=admin", "./...")
	p.remove("kv/admin.go")
	p.remove("kv/use.go")
	p.rpcgen("-breaking", "./kv")
	p.generated("kv/kv.rpc.go", "kv/kv.rpc.proto")
}

func TestWorkspace(t *testing.T) {
	p := newProject(t, files{
		"go.work":      "go 1.26.0\n\nuse (\n\t.\n\t./lib\n)\n",
		"lib/kv/kv.go": store,
		"api/api.go":   "package api\n\nimport (\"context\"; \"example.com/lib/kv\")\n\n//rpcgen:service\ntype API interface{ Put(context.Context, kv.Item) error }\n",
		"echo.proto":   echoProto("example.com/lib/echopb"),
	})
	// A workspace reads the go.mod of every requirement, which the module cache need not have.
	p.write(files{"go.mod": "module example.com/app\n\ngo 1.26.0\n", "lib/go.mod": "module example.com/lib\n\ngo 1.26.0\n"})
	p.rpcgen("./api", "example.com/lib/kv", "echo.proto")
	p.generated("api/api.rpc.go", "api/api.rpc.proto", "lib/kv/kv.rpc.go", "lib/kv/kv.rpc.proto", "lib/echopb/echo.pb.go", "lib/echopb/echopbrpc/echo.rpc.go")
	p.contains(p.read("api/api.rpc.go"), `"example.com/lib/kv"`)
	p.contains(p.read("lib/echopb/echopbrpc/echo.rpc.go"), `"example.com/lib/echopb"`)
	p.in("lib").inert(0, "check")
}

func TestVendoring(t *testing.T) {
	p := newProject(t, files{
		"dep/kv/kv.go": store,
		"log/log.go":   "package log\n\nimport (\"example.com/dep/kv\"; _ \"" + rpcgenModule + "/runtime/wire\")\n\n//rpcgen:message\ntype Entry struct{ Item kv.Item }\n",
	})
	p.dependency("dep", "example.com/dep")
	p.goCommand("mod", "vendor")
	p.remove("dep")
	p.rpcgen("./...")
	p.generated("log/log.rpc.go", "log/log.rpc.proto")
	p.goCommand("build", "./...")
	p.contains(p.inert(exitFailed, "example.com/dep/kv"), "example.com/dep/kv")
	if _, err := os.Stat(p.path("vendor/example.com/dep/kv/kv.rpc.go")); err == nil {
		t.Error("a dependency was written to")
	}
}

func TestRuntimeMismatchIsAReadableCompileError(t *testing.T) {
	p := newProject(t, files{"kv/store.go": store})
	p.rpcgen("./kv")
	p.edit("kv/kv.rpc.go", "SupportsGeneratedCodeVersion", "SupportsGeneratedCodeVersion99")
	p.contains(p.run(1, "go", "build", "./..."), "undefined: stub.SupportsGeneratedCodeVersion99")
	p.contains(p.rpcgen("-v", "./kv"), "kv/kv.rpc.go: updated")
}
