package rpcvet_test

import (
	"fmt"

	"golang.org/x/tools/go/analysis"
	"golang.org/x/tools/go/analysis/passes/copylock"

	"github.com/rpcgen/rpcgen/rpcvet"
)

// A linter lists the analyzer among its others, and gives them to a driver such as multichecker.Main.
func Example() {
	analyzers := []*analysis.Analyzer{copylock.Analyzer, rpcvet.Analyzer}
	fmt.Println(analyzers, analysis.Validate(analyzers))
	// Output: [copylocks rpcvet] <nil>
}
