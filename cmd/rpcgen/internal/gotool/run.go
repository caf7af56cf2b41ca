// Package gotool runs the go command, and knows its rules for files and folders.
package gotool

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"strings"
)

// A Runner says where, and with what settings, a program runs.
type Runner struct {
	Dir    string
	Env    []string // added to the environment
	Hidden []string // files that go list is to treat as absent
}

// Run returns a program's output, or an error with what it complained of.
func (r Runner) Run(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	cmd.Dir = r.Dir
	cmd.Env = append(cmd.Environ(), r.Env...)
	out, err := cmd.Output()
	if exit, ok := errors.AsType[*exec.ExitError](err); ok && len(exit.Stderr) > 0 {
		err = errors.New(strings.TrimSpace(string(exit.Stderr)))
	}
	if err != nil {
		return nil, fmt.Errorf("%s %s: %w", program, args[0], err)
	}
	return out, nil
}

// List returns the output of go list.
func (r Runner) List(ctx context.Context, args ...string) ([]byte, error) {
	if len(r.Hidden) > 0 {
		overlay, err := overlayWithout(r.Hidden)
		if err != nil {
			return nil, err
		}
		defer os.Remove(overlay)
		args = append([]string{"-overlay=" + overlay}, args...)
	}
	return r.Run(ctx, "go", append([]string{"list"}, args...)...)
}

// ListJSON decodes the output of go list, whose arguments must ask for JSON.
func ListJSON[T any](ctx context.Context, r Runner, args ...string) ([]T, error) {
	out, err := r.List(ctx, args...)
	if err != nil {
		return nil, err
	}
	var list []T
	for decoder := json.NewDecoder(bytes.NewReader(out)); decoder.More(); {
		var item T
		if err := decoder.Decode(&item); err != nil {
			return nil, fmt.Errorf("go list: %w", err)
		}
		list = append(list, item)
	}
	return list, nil
}

// overlayWithout writes a temporary file that makes the go command overlook the named files.
func overlayWithout(names []string) (string, error) {
	overlay := struct{ Replace map[string]string }{map[string]string{}}
	for _, name := range names {
		overlay.Replace[name] = ""
	}
	f, err := os.CreateTemp("", "rpcgen-overlay")
	if err != nil {
		return "", err
	}
	return f.Name(), errors.Join(json.NewEncoder(f).Encode(overlay), f.Close())
}
