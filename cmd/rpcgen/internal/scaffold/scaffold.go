// Package scaffold adds a first service to a module.
package scaffold

import (
	"bytes"
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
	"text/template"

	"golang.org/x/mod/modfile"
	"golang.org/x/mod/module"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/generate"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gotool"
)

const (
	toolModule = "github.com/rpcgen/rpcgen"
	tool       = toolModule + "/cmd/rpcgen"
)

//go:embed templates
var templates embed.FS

var sources = []string{"service.go", "server.go", "server_test.go", "cmd/main.go"}

// A Result says what Create did, and what is left to do.
type Result struct {
	Files []string // absolute paths
	Root  string   // the module's folder
	Setup []string // the commands that give the module what those files need
}

// CheckName returns an error if a folder of this name cannot hold a service.
func CheckName(name string) error {
	switch {
	case !regexp.MustCompile(`^[a-z][a-z0-9]*$`).MatchString(name):
		return fmt.Errorf("%q cannot name a package: use lower-case letters and then digits too, as in greeter or store2", name)
	case gotool.IsReserved(name):
		return fmt.Errorf("%q has a meaning of its own in Go: choose another name", name)
	}
	return nil
}

// Create makes the package dir, an absolute path that ends in a name which
// CheckName accepts, and generates its stubs. That is left to the last command
// of Setup if the module has yet to get rpcgen. If it fails, it leaves nothing behind.
func Create(ctx context.Context, dir string) (result *Result, err error) {
	root, mod, err := findModule(dir)
	if err != nil {
		return nil, err
	}
	importPath, err := importPathOf(dir, root, mod)
	if err != nil {
		return nil, err
	}
	undo, err := makeFolder(dir)
	defer func() {
		if err != nil {
			undo()
		}
	}()
	if err != nil {
		return nil, err
	}

	result = &Result{Root: root, Setup: setup(root, mod)}
	name := filepath.Base(dir)
	names := map[string]string{"Package": name, "Service": strings.ToUpper(name[:1]) + name[1:], "ImportPath": importPath}
	for _, source := range sources {
		file := filepath.Join(dir, source)
		if err := render(file, "templates/"+source+".tmpl", names); err != nil {
			return nil, err
		}
		result.Files = append(result.Files, file)
	}
	// The service uses wire.Unknown, which the generator must be able to import.
	if mod.Module.Mod.Path != toolModule && !slices.ContainsFunc(mod.Require, func(r *modfile.Require) bool { return r.Mod.Path == toolModule }) {
		result.Setup = append(result.Setup, "go generate "+importPath)
		return result, nil
	}
	plan, err := generate.Prepare(ctx, generate.Options{Dir: dir}, []string{"."})
	if err != nil {
		return nil, err
	}
	for _, change := range plan.Changes {
		result.Files = append(result.Files, change.Path)
	}
	return result, plan.Apply()
}

// findModule returns the folder and go.mod of the module that dir belongs in.
func findModule(dir string) (string, *modfile.File, error) {
	root := gotool.ModuleRoot(filepath.Dir(dir))
	if root == "" {
		return "", nil, fmt.Errorf("%s would be in no module, since no folder above it has a go.mod: run `go mod init example.com/app` first", dir)
	}
	name := filepath.Join(root, "go.mod")
	text, err := os.ReadFile(name)
	if err != nil {
		return "", nil, err
	}
	mod, err := modfile.Parse(name, text, nil)
	if err == nil && mod.Module == nil {
		err = fmt.Errorf("%s has no module line", name)
	}
	return root, mod, err
}

func importPathOf(dir, root string, mod *modfile.File) (string, error) {
	within, err := filepath.Rel(root, dir)
	if err != nil {
		return "", err
	}
	within = filepath.ToSlash(within)
	for folder := range strings.SplitSeq(within, "/") {
		if gotool.Ignores(folder) {
			return "", fmt.Errorf("the go command passes over packages under %s: choose another folder", folder)
		}
	}
	importPath := path.Join(mod.Module.Mod.Path, within)
	return importPath, module.CheckImportPath(importPath)
}

// makeFolder makes dir, which must be new, and its parents. undo removes what it made, after an error too.
func makeFolder(dir string) (undo func(), err error) {
	var parents []string
	for parent := filepath.Dir(dir); !exists(parent); parent = filepath.Dir(parent) {
		parents = append(parents, parent)
	}
	if err = os.MkdirAll(filepath.Dir(dir), 0o777); err == nil {
		err = os.Mkdir(dir, 0o777)
	}
	made := err == nil
	if errors.Is(err, fs.ErrExist) {
		err = fmt.Errorf("%s exists, and init writes only to a new folder: choose another name", dir)
	}
	return func() {
		if made {
			_ = os.RemoveAll(dir)
		}
		for _, parent := range parents {
			_ = os.Remove(parent)
		}
	}, err
}

func exists(name string) bool {
	_, err := os.Lstat(name)
	return err == nil
}

func render(file, source string, names map[string]string) error {
	var text bytes.Buffer
	if err := template.Must(template.ParseFS(templates, source)).Execute(&text, names); err != nil {
		return err
	}
	if err := os.MkdirAll(filepath.Dir(file), 0o777); err != nil {
		return err
	}
	return os.WriteFile(file, text.Bytes(), 0o666)
}

func setup(root string, mod *modfile.File) (commands []string) {
	if !slices.ContainsFunc(mod.Tool, func(t *modfile.Tool) bool { return t.Path == tool }) {
		commands = append(commands, "go get -tool "+tool)
	}
	commands = append(commands, "go mod tidy")
	if exists(filepath.Join(root, "vendor", "modules.txt")) {
		commands = append(commands, "go mod vendor")
	}
	return commands
}
