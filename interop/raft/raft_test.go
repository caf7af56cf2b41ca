package raft

import (
	"flag"
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim"
)

var study = flag.Bool("study", false, "look for each bug in every variant, and from five starting seeds")

var bugs = []Bug{
	CommitsEarlierTerm, VoteNotPersisted, TermNotSynced, AcknowledgesBeforeSync, CountsStaleVote,
	TruncatesOnLateBatch, LongerLogWins, ReadsWithoutQuorum, CommitsPastBatch, TakesStaleAnswer,
}

var variants = []struct {
	name string
	Config
}{
	{"three", Config{Servers: []string{"a", "b", "c"}, Heartbeat: 50 * time.Millisecond, Election: 150 * time.Millisecond, MaxBatch: 1}},
	{"five", Config{Servers: []string{"a", "b", "c", "d", "e"}, Heartbeat: 100 * time.Millisecond, Election: time.Second, MaxBatch: 4}},
	{"oneMethod", Config{Servers: []string{"a", "b", "c"}, Heartbeat: 15 * time.Millisecond, Election: 60 * time.Millisecond, MaxBatch: 3, OneMethod: true}},
	{"noOp", Config{Servers: []string{"a", "b", "c"}, Heartbeat: 75 * time.Millisecond, Election: 300 * time.Millisecond, MaxBatch: 2, NoOp: true}},
}

func TestTheCorrectRaftPasses(t *testing.T) {
	for _, v := range variants {
		t.Run(v.name, func(t *testing.T) {
			seeds := 20
			if *study {
				seeds = 500
			}
			fruitful := 0
			sim.Run(t, func(w *sim.World) {
				c := simulate(w, v.Config)
				if w.Wait(); c.acknowledged > 0 {
					fruitful++
				}
			}, sim.Seeds(seeds), sim.OneProcess())
			// A cluster that commits nothing is safe, and shows nothing.
			if fruitful < seeds/2 {
				t.Errorf("only %d runs of %d committed anything", fruitful, seeds)
			}
		})
	}
}

func TestEachBugIsFoundAndShrunk(t *testing.T) {
	firsts, tried := []string{flag.Lookup("sim.first").Value.String()}, variants[:1]
	defer func(first string) { _ = flag.Set("sim.first", first) }(firsts[0])
	if *study {
		firsts, tried = []string{"1", "1001", "2001", "3001", "4001"}, variants
	}
	for _, v := range tried {
		for _, v.Bug = range bugs {
			if v.Bug == TakesStaleAnswer && len(v.Servers) == 3 {
				continue // a batch that has been accepted is on a majority already
			}
			for _, first := range firsts {
				t.Run(fmt.Sprintf("%s/%s/%s", v.name, v.Bug, first), func(t *testing.T) {
					if err := flag.Set("sim.first", first); err != nil {
						t.Fatal(err)
					}
					report := sim.Run(t, func(w *sim.World) { simulate(w, v.Config) }, sim.MustFail())
					faults := report.Failure.Faults
					if t.Logf("%d seeds, %d faults", report.Runs, len(faults)); len(faults) > 10 {
						t.Errorf("too many faults are left: %q", faults)
					}
				})
			}
		}
	}
}

func TestFaultsTellApartTheMessagesOfOneMethod(t *testing.T) {
	config := variants[0].Config
	config.OneMethod, config.Bug = true, CommitsEarlierTerm
	report := sim.Run(t, func(w *sim.World) { simulate(w, config) }, sim.MustFail())
	if faults := strings.Join(report.Failure.Faults, "\n"); !strings.Contains(faults, "starts to call Peer.Exchange {batch}") {
		t.Errorf("no fault was aimed at a first batch:\n%s", faults)
	}
}
