package rpcgen_test

import (
	"encoding/json"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path"
	"regexp"
	"slices"
	"strings"
	"testing"

	lua "github.com/yuin/gopher-lua/parse"

	"github.com/rpcgen/rpcgen/internal/check/manual"
)

const (
	fixtures     = "testdata/manual/"
	readerModule = "example.com/app"
)

// TestBlocks makes a package of each page's blocks, runs the generator on them
// all and compiles them. testdata/manual/README.md has the rules for pages.
func TestBlocks(t *testing.T) {
	t.Parallel()
	checkout, err := os.Getwd()
	term := manual.Terminal{T: t, Dir: t.TempDir()}
	term.Check(err)
	term.Write("go.sum", manual.Read(t, "go.sum"))
	term.Write("go.mod", strings.Replace(manual.Read(t, "go.mod"), manual.Module, readerModule, 1)+
		fmt.Sprintf("require %[1]s v0.0.0\nreplace %[1]s => %[2]q\n", manual.Module, checkout))

	implied := impliedImports(t)
	var packages []string
	for _, page := range pages(t) {
		if page == tutorial {
			continue // TestTutorial runs every block
		}
		name := strings.TrimSuffix(path.Base(page), ".md")
		t.Run(name, func(t *testing.T) {
			w := pageWriter{Terminal: manual.Terminal{T: t, Dir: term.Dir}, name: strings.ToLower(name), imports: maps.Clone(implied)}
			w.writePage(page)
			packages = append(packages, w.packages...)
		})
	}
	if len(packages) > 0 {
		term.Run("go tool rpcgen " + strings.Join(packages, " "))
	}
	term.Run("go build -gcflags=-e ./...")
}

// impliedImports returns import paths by package name. Of two with one name, it has ours or the shorter.
func impliedImports(t *testing.T) map[string]string {
	imports := map[string]string{}
	for pkg := range strings.FieldsSeq((&manual.Terminal{T: t}).Run("go list std")) {
		known := imports[path.Base(pkg)]
		if !strings.Contains(pkg, "internal") && !strings.HasPrefix(pkg, "vendor/") && (known == "" || len(pkg) < len(known)) {
			imports[path.Base(pkg)] = pkg
		}
	}
	for _, folder := range publicPackages(t) {
		imports[path.Base(folder)] = manual.Module + "/" + folder
	}
	return imports
}

// A pageWriter writes the packages of one page.
type pageWriter struct {
	manual.Terminal
	name     string
	imports  map[string]string
	folders  int
	packages []string // those with Go blocks
}

var looksLikeGo = regexp.MustCompile(`(?m)^\s*(//rpcgen:|func \w*\(.*\{$|\w[\w, ]* := )`)

func (w *pageWriter) writePage(page string) {
	common, fixture := w.readFixture("common.go"), w.readFixture(w.name+".go")
	if name := fixtures + w.name + ".proto"; exists(name) {
		w.writeProto(manual.Read(w.T, name))
	}
	var shown []piece
	for _, block := range manual.Blocks(w.T, page) {
		where := fmt.Sprintf("%s:%d", page, block.Line)
		switch block.Language {
		case "go":
			next, err := parseBlock(page, block)
			w.Check(err)
			if slices.ContainsFunc(shown, next.replaces) {
				w.writePackage(shown, fixture, common)
				shown = slices.DeleteFunc(shown, next.replaces)
			}
			shown = append(shown, next)
		case "proto":
			w.writeProto(block.Text)
		case "lua":
			_, err := lua.Parse(strings.NewReader(block.Text), where)
			w.Check(err)
		case "json":
			for values := json.NewDecoder(strings.NewReader(block.Text)); values.More(); {
				if err := values.Decode(new(json.RawMessage)); err != nil {
					w.T.Fatalf("%s: %v", where, err)
				}
			}
		case "sh", "console", "yaml", "text":
			if looksLikeGo.MatchString(block.Text) {
				w.T.Errorf("%s: Go code in a %s block", where, block.Language)
			}
		default:
			w.T.Errorf("%s: no check for the language %q; output is text", where, block.Language)
		}
	}
	if len(shown) > 0 {
		w.writePackage(shown, fixture, common)
	}
}

func exists(name string) bool {
	_, err := os.Stat(name)
	return err == nil
}

func (w *pageWriter) readFixture(name string) []piece {
	if !exists(fixtures + name) {
		return nil
	}
	pieces, err := parseFixture(fixtures+name, manual.Read(w.T, fixtures+name), w.imports)
	w.Check(err)
	return pieces
}

func (w *pageWriter) newFolder() string {
	w.folders++
	return fmt.Sprintf("%s/v%d", w.name, w.folders)
}

// writeProto generates a .proto file's packages, which the page's blocks can then use.
func (w *pageWriter) writeProto(text string) {
	folder := w.newFolder()
	if !regexp.MustCompile(`(?m)^(syntax|edition) *=`).MatchString(text) {
		text = `syntax = "proto3"; ` + text
	}
	if !strings.Contains(text, "go_package") {
		text += `option go_package = "` + readerModule + `/pb";`
	}
	w.Write(folder+"/page.proto", strings.ReplaceAll(text, readerModule, readerModule+"/"+folder))
	w.Run("go tool rpcgen " + folder + "/page.proto")
	w.Check(fs.WalkDir(os.DirFS(w.Dir), folder, func(name string, _ fs.DirEntry, err error) error {
		if pkg := path.Dir(name); path.Ext(name) == ".go" {
			w.imports[path.Base(pkg)] = readerModule + "/" + pkg
		}
		return err
	}))
}

// writePackage writes the blocks, the rest of the page's fixture, and what they use of the common one.
func (w *pageWriter) writePackage(shown, fixture, common []piece) {
	pieces := slices.Clone(shown)
	for _, p := range fixture {
		if !slices.ContainsFunc(shown, p.replaces) {
			pieces = append(pieces, p)
		}
	}
	for i := 0; i < len(pieces); i++ {
		for _, p := range common {
			if pieces[i].needs(p) && !slices.ContainsFunc(pieces, p.replaces) {
				pieces = append(pieces, p)
			}
		}
	}
	imports := maps.Clone(w.imports)
	for _, p := range pieces {
		for _, name := range p.declares {
			delete(imports, name)
		}
	}
	folder := w.newFolder()
	w.packages = append(w.packages, "./"+folder)
	for i, p := range pieces {
		w.Write(fmt.Sprintf("%s/piece%d.go", folder, i), p.source(imports))
	}
}
