package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestEachStrategyGetsARow(t *testing.T) {
	var out strings.Builder
	if err := compare(&out, 1, 500_000); err != nil {
		t.Fatal(err)
	}
	for _, name := range strategies {
		if !regexp.MustCompile(name + ` .* \d+\.\d\dx \| (met|missed)`).MatchString(out.String()) {
			t.Errorf("no figure for %s in:\n%s", name, &out)
		}
	}
}
