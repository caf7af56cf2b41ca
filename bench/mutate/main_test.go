package main

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestEveryMutationStillApplies(t *testing.T) {
	root, err := moduleRoot(t.Context())
	if err != nil {
		t.Fatal(err)
	}
	for _, m := range mutations {
		path, mutated, err := m.apply(root)
		if err == nil {
			_, err = parser.ParseFile(token.NewFileSet(), path, mutated, 0)
		}
		if err != nil {
			t.Errorf("%s: %v", m.name, err)
		}
	}
}
