package main

import (
	"regexp"
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func TestTheMoneyAddsUpThroughKills(t *testing.T) {
	want := regexp.MustCompile(`^5 accounts open with 100000 each, on 3 members
(period \d: paid \d+ in interest, \d+ transfers so far; kill -9 .*\n){6}[1-9]\d* transfers were made, .*
(  \w+ +\d+\n){5}the money adds up: \d+ = 500000 at the start \+ [1-9]\d* of interest
$`)
	if got := localtest.Output(t, "-period", "500ms"); !want.MatchString(got) {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
