package main

import (
	"regexp"
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func TestServesWhileAMajorityLives(t *testing.T) {
	want := regexp.MustCompile(`^(replica \d listens at 127\.0\.0\.1:\d+\n){3}  put colour = red
  get colour: red
killed replica 1: .*
  get colour: red
  put colour = green
  get colour: green
killed replica 2: .*
  get colour fails, as it should: .+
$`)
	if got := localtest.Output(t); !want.MatchString(got) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
