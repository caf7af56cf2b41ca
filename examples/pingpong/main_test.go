package main

import (
	"fmt"
	"regexp"
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func TestItPlaysInOneProcessAndInTwo(t *testing.T) {
	got := localtest.Output(t)
	last := regexp.MustCompile(`process (\d+), pong 3 from process (\d+)\n$`).FindStringSubmatch(got)
	if last == nil || last[1] == last[2] {
		t.Fatalf("the last pong is not from another process:\n%s", got)
	}
	want := fmt.Sprintf(`In one process
  ping 1 from process %[1]s, pong 1 from process %[1]s
  ping 2 from process %[1]s, pong 2 from process %[1]s
  ping 3 from process %[1]s, pong 3 from process %[1]s
In two processes
  ping 1 from process %[1]s, pong 1 from process %[2]s
  ping 2 from process %[1]s, pong 2 from process %[2]s
  ping 3 from process %[1]s, pong 3 from process %[2]s
`, last[1], last[2])
	if got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
