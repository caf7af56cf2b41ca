package main

import (
	"context"
	"crypto/sha256"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"runtime"
)

// executable returns program, or if that is the folder of a Go package, builds it.
func executable(ctx context.Context, program string) (string, error) {
	if _, err := exec.LookPath(program); err == nil {
		return program, nil
	}
	info, err := os.Stat(program)
	if err != nil {
		return program, nil // starting it gives the error
	}
	dir, err := filepath.Abs(program)
	if err != nil || !info.IsDir() {
		return dir, err
	}
	// A folder is always built to the same path, so go skips linking when nothing has changed.
	cache, err := os.UserCacheDir()
	if err != nil {
		return "", err
	}
	sum := sha256.Sum256([]byte(dir))
	out := filepath.Join(cache, "rpcd", fmt.Sprintf("%x", sum[:8]), filepath.Base(dir))
	if runtime.GOOS == "windows" {
		out += ".exe"
	}
	build := exec.CommandContext(ctx, "go", "build", "-buildvcs=false", "-o", out, ".")
	build.Dir, build.Stderr = dir, os.Stderr
	// An interrupted go leaves its work folder behind.
	work, err := os.MkdirTemp(os.Getenv("GOTMPDIR"), "rpcd-build")
	if err != nil {
		return "", err
	}
	defer os.RemoveAll(work)
	build.Env = append(build.Environ(), "GOTMPDIR="+work)
	if err := build.Run(); err != nil {
		return "", fmt.Errorf("build the Go program in %s: %w", program, err)
	}
	if _, err := exec.LookPath(out); err != nil {
		return "", fmt.Errorf("the Go package in %s is not a program: its name is not main", program)
	}
	return out, nil
}
