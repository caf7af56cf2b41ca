package main

import (
	"regexp"
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func TestNoIncrementIsLost(t *testing.T) {
	want := regexp.MustCompile(`^textbook: 5 processes .* 200 times each, and it holds 1000 \(.+\)
cluster.Mutex: 5 processes .* 2000 times each, and it holds 10000 \(.+\)
$`)
	if got := localtest.Output(t); !want.MatchString(got) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
