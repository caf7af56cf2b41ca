package main

import (
	"os"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/manual"
)

func TestInitPrintsStepsThatWork(t *testing.T) {
	for folder, existing := range map[string]files{
		"greeter":      nil,
		"internal/rpc": {"main.go": "package main\n\nfunc main() {}\n", "internal/kv/store.go": store},
	} {
		t.Run(folder, func(t *testing.T) {
			t.Parallel()
			term := manual.NewTerminal(t, t.TempDir(), "../..")
			term.Type("go mod init example.com/app")
			p := &project{T: t, dir: term.Dir}
			p.write(existing)
			if existing != nil {
				p.rpcgen("./...")
			}
			before := p.snapshot()
			printed := p.rpcgen("init", folder)
			after := p.snapshot()
			for name := range after {
				if _, old := before[name]; !old {
					p.contains(printed, "created "+name+"\n")
				} else if before[name] != after[name] {
					t.Errorf("%s changed", name)
				}
			}

			var last string
			for line := range strings.Lines(printed) {
				if step, ok := strings.CutPrefix(line, "  "); ok {
					last = term.Type(step)
				}
			}
			if last != "Hello, world!\n" {
				t.Errorf("the call printed %q", last)
			}
			term.Run("go vet ./...")
			p.inert(0, "check")
			if unformatted := term.Run("go fmt ./" + folder + "/..."); unformatted != "" {
				t.Errorf("not formatted: %s", unformatted)
			}
			if again := p.rpcgen("init", "other"); strings.Contains(again, "go get") || strings.Contains(again, "keygen") {
				t.Errorf("steps that are done already:\n%s", again)
			}
		})
	}
}

func TestInitNamesClashWithNothing(t *testing.T) {
	p := newProject(t, nil)
	for name := range strings.FieldsSeq("server service context string test v2 client stub") {
		p.rpcgen("init", name)
	}
	p.goCommand("vet", "./...")
}

func TestInitFromElsewhere(t *testing.T) {
	p := newProject(t, files{"docs/notes.txt": ""})
	p.module("lib", "example.com/lib")
	p.contains(p.rpcgen("init", "lib/api/"), "In the folder lib,", "go test ./api\n")
	p.contains(p.read("lib/api/cmd/main.go"), `"example.com/lib/api"`)
	p.contains(p.in("docs").rpcgen("init", "../api"), "In the folder ", "go test ./api\n")
}

func TestInitRefuses(t *testing.T) {
	p := newProject(t, files{"taken/service.go": "package taken\n", "file": "mine"})
	for _, name := range []string{"", ".", "..", "Greeter", "user-store", "a_test", "9lives", "grüß", "func", "main", "init"} {
		p.contains(p.inert(exitUsage, "init", name), "name")
	}
	p.inert(exitUsage, "init")
	for folder, want := range map[string]string{
		"taken": "exists", "file": "exists", "file/api": "file",
		"testdata/api": "passes over", "_old/api": "passes over", "my apps/api": "invalid char", "con": "Windows",
	} {
		p.contains(p.inert(exitFailed, "init", folder), want)
	}

	p.write(files{"go.mod": strings.Replace(p.read("go.mod"), "\ngo 1.", "\ngo 99.", 1)})
	p.env = []string{"GOTOOLCHAIN=local"}
	p.contains(p.inert(exitFailed, "init", "new/api"), "requires go")
	if _, err := os.Stat(p.path("new")); err == nil {
		t.Error("a failure left a folder behind")
	}

	p.remove("go.mod")
	p.contains(p.inert(exitFailed, "init", "api"), "go mod init")
}
