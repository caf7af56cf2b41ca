package main

import (
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

func TestTheMiddleServesWhileItWaits(t *testing.T) {
	const want = `A asks B for 3 teas, and B asks C, which has no price for tea yet
  B quotes 250 cents for 1 x coffee, with 1 call still waiting
  B quotes 500 cents for 2 x coffee, with 1 call still waiting
  B quotes 750 cents for 3 x coffee, with 1 call still waiting
C gets a price for tea
  B quotes 540 cents for 3 x tea
`
	if got := localtest.Output(t); got != want {
		t.Errorf("got:\n%s\nwant:\n%s", got, want)
	}
}
