package main

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"
)

// A plugin's output names no source, so `rpcgen check` passes over it.
func TestTheStubsAreCurrent(t *testing.T) {
	const stubs = "grpc_testingrpc/test.rpc.go"
	fresh := t.TempDir()
	if err := generate(fresh); err != nil {
		t.Fatal(err)
	}
	want, err := os.ReadFile(filepath.Join(fresh, stubs))
	if err != nil {
		t.Fatal(err)
	}
	if got, err := os.ReadFile(filepath.Join("..", stubs)); err != nil || !bytes.Equal(got, want) {
		t.Errorf("%s is stale (%v): run `go generate ./internal/testservice` in interop", stubs, err)
	}
}
