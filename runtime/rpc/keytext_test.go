package rpc_test

import (
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestAKeySurvivesAsText(t *testing.T) {
	key, err := rpc.NewKey().Issue("ada")
	if err != nil {
		t.Fatal(err)
	}
	text, err := key.Reveal()
	if err != nil {
		t.Fatal(err)
	}
	if again, err := rpc.ParseKey(text); err != nil || again.String() != key.String() {
		t.Errorf("got %v, %v; want %v", again, err, key)
	}
	if _, err := rpc.ParseKey(text[:len(text)/2]); err == nil || !strings.Contains(err.Error(), "cut short") {
		t.Errorf("half a key gave %v", err)
	}
}
