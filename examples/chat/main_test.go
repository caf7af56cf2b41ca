package main

import (
	"regexp"
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func TestTheRoomSurvivesItsCrash(t *testing.T) {
	const want = `alice says "Hello!"
  a subscriber hears: alice: Hello!
bob says "/me"
  that fails: panic
bob says "/me waves"
  a subscriber hears: * bob waves
alice says "Did the lights just flicker?"
  a subscriber hears: alice: Did the lights just flicker?
carol comes late, and calls the archive
  1. alice: Hello!
  2. * bob waves
  3. alice: Did the lights just flicker?
`
	crash := regexp.MustCompile(`fails: .*panic.*`)
	if got := crash.ReplaceAllString(localtest.Output(t), "fails: panic"); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
