package layers

import (
	"os/exec"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/rpcgen/rpcgen"

// rows lists folders, lowest layer first. The longest one that holds a package gives its row.
var rows = [][]string{
	{"internal/ring", "internal/logs", "internal/dot", "internal/stacks", "internal/opaque", "internal/protofield", "internal/frame", "internal/sched", "internal/transport", "internal/schema", "internal/keys", "internal/hostfile", "internal/filename", "internal/dirsync", "internal/textfile", "internal/luatext"},
	{"runtime/loop", "runtime/wire", "runtime/disk"},
	{"internal/transport/quic", "internal/transport/tcp", "internal/memnet"},
	{"internal/cases", "internal/status", "internal/events", "internal/buffer", "internal/metadata", "internal/mux", "internal/desc", "internal/weakmap"},
	{"internal/compress", "internal/detour", "internal/dial", "internal/export", "internal/handlerctx", "internal/intercept", "internal/ledger", "internal/limits", "internal/observe", "internal/stream", "internal/watch"},
	{"internal/engine"},
	{"internal/call", "internal/group", "internal/catalog", "internal/setup"},
	{"runtime/rpc"},
	{"runtime/stub"},
	{"runtime/cluster", "runtime/durable", "runtime/actor", "runtime/pubsub", "runtime/rpctest", "runtime/rpchttp", "runtime/sim"},
	{"idl", "gen", "rpcvet", "internal/reflection", "internal/protoschema"},
	{"cmd", "contrib", "examples"},
	{"internal/check"},
}

func rowOf(t *testing.T, path string) (row int) {
	t.Helper()
	longest := 0
	for i, folders := range rows {
		for _, folder := range folders {
			if strings.HasPrefix(path+"/", module+"/"+folder+"/") && len(folder) > longest {
				row, longest = i, len(folder)
			}
		}
	}
	if longest == 0 {
		t.Errorf("%s is in no row", path)
	}
	return row
}

func list(t *testing.T, args ...string) []string {
	t.Helper()
	out, err := exec.CommandContext(t.Context(), "go", append([]string{"list"}, args...)...).Output()
	if err != nil {
		t.Fatal(err)
	}
	return slices.DeleteFunc(strings.Split(string(out), "\n"), func(line string) bool { return line == "" })
}

func TestPackagesImportOnlyFromLowerLayers(t *testing.T) {
	for _, line := range list(t, "-f", `{{if .GoFiles}}{{.ImportPath}} {{join .Imports " "}}{{end}}`, module+"/...") {
		paths := strings.Fields(line)
		row := rowOf(t, paths[0])
		for _, imported := range paths[1:] {
			if strings.HasPrefix(imported, module+"/") && rowOf(t, imported) > row {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}

func TestTheRuntimeLinksLittle(t *testing.T) {
	const goid = "github.com/petermattis/goid"
	for pkg, allowed := range map[string][]string{
		"internal/engine": {module, goid},
		"runtime/stub":    {module, goid, "github.com/quic-go/quic-go", "golang.org/x/crypto", "golang.org/x/net", "golang.org/x/sys"},
		"runtime/sim":     {module, goid, "github.com/quic-go/quic-go", "golang.org/x/crypto", "golang.org/x/net", "golang.org/x/sys"},
	} {
		for _, linked := range list(t, "-deps", "-f", "{{with .Module}}{{.Path}}{{end}}", module+"/"+pkg) {
			if !slices.Contains(allowed, linked) {
				t.Errorf("%s links %s", pkg, linked)
			}
		}
	}
}

// A user's module may not import this module's internal packages.
func TestExamplesCanBeCopied(t *testing.T) {
	const imports = `{{.ImportPath}} {{join .Imports " "}} {{join .TestImports " "}} {{join .XTestImports " "}}`
	for _, line := range list(t, "-f", imports, module+"/examples/...") {
		paths := strings.Fields(line)
		for _, imported := range paths[1:] {
			if strings.Contains(imported+"/", "/internal/") {
				t.Errorf("%s imports %s", paths[0], imported)
			}
		}
	}
}

// Stale stubs must not stop the generator from building.
func TestTheGeneratorLinksNoStubs(t *testing.T) {
	for _, files := range list(t, "-deps", "-f", "{{.ImportPath}} {{.GoFiles}}", module+"/cmd/rpcgen") {
		if strings.Contains(files, ".rpc.go") {
			t.Error(files)
		}
	}
}
