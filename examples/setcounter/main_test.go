package main

import (
	"os"
	"strings"
	"sync"
	"testing"

	"github.com/rpcgen/rpcgen/examples/local/localtest"
)

func TestMain(m *testing.M) { localtest.Main(m, main) }

var studyOnce = sync.OnceValues(newStudy)

func studied(t *testing.T) study {
	t.Helper()
	s, err := studyOnce()
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestTheManualHasTheTable(t *testing.T) {
	manual, err := os.ReadFile("README.md")
	if err != nil {
		t.Fatal(err)
	}
	var table strings.Builder
	if err := studied(t).write(&table); err != nil {
		t.Fatal(err)
	}
	if !strings.Contains(strings.ReplaceAll(string(manual), "\r", ""), "```text\n"+table.String()+"```") {
		t.Errorf("README.md does not have:\n%s", &table)
	}
}

func TestTheTableCoversExactlyTheSettingsThatDisagree(t *testing.T) {
	all := studied(t)
	causes := all.causes()
	for with, found := range all {
		if covered := anyCovers(causes, with); covered != (found != nil) {
			t.Errorf("%v: covered is %v, with the counterexample %v", with, covered, found)
		}
	}
}

func TestOneSetting(t *testing.T) {
	t.Parallel()
	for args, want := range map[string]string{
		"network=outage":                   "6. call Take() = {Size: 1, Count: 2}",
		"Network=Outage counter=skips-old": "The two always agree.",
		"-dot network=outage":              `breaks: the count ends up as the size", peripheries=2, color=red3`,
	} {
		t.Run(args, func(t *testing.T) {
			t.Parallel()
			if got := localtest.Output(t, strings.Fields(args)...); !strings.Contains(got, want) {
				t.Errorf("want %q in:\n%s", want, got)
			}
		})
	}
}

func TestAnUnknownValueIsRefused(t *testing.T) {
	err := run(t.Output(), false, maxChanges, []string{"pool=heap"})
	if err == nil || !strings.Contains(err.Error(), "pool=fifo|stack|priority") {
		t.Error(err)
	}
}
