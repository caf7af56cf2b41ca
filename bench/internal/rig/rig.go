// Package rig measures calls between processes, for the benchmarks' commands.
package rig

import (
	"cmp"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"io"
	"log"
	"maps"
	"os"
	"os/signal"
	"slices"
	"strings"
	"time"
)

// A plan is what to measure.
type plan struct {
	entries          []Entry
	workloads        []Workload
	rounds           int
	warmup, duration time.Duration
	profiles         string
	place            func(Workload) Place
}

// A Suite is what one command measures.
type Suite struct {
	Contenders map[string]Contender
	// Entries and Workloads are the defaults of the flags.
	Entries, Workloads string
	// Patterns are what a workload must begin with, if there are any.
	Patterns []string
	// Rounds and Duration are the defaults of their flags, if not 5 and a second.
	Rounds   int
	Duration time.Duration
	Targets  []Target
	// Roles are further kinds of child, for [Start]. What they encode, the parent hears.
	Roles map[string]func(Job, *json.Encoder)
	// Place says where a workload runs, if not on loopback.
	Place func(Workload) Place
	// Prepare starts what all the samples share, if anything.
	Prepare func(context.Context) (stop func())
	// Studies are measurements of other kinds. The flag -study runs one in place of the contenders.
	Studies map[string]Study
}

// A Place has the commands that the processes run behind, and the servers' address there.
type Place struct {
	Server, Client []string
	Host           string
}

// Main is a command's main function. It parses the flags, measures and prints, and then
// makes any further measurements.
func (s Suite) Main(further ...func(ctx context.Context, rounds int) error) {
	log.SetFlags(0)
	if s.RunChild() {
		return
	}
	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt)
	defer stop()

	p := plan{place: s.Place}
	entries := flag.String("c", s.Entries, "contenders, each `name[+option...]`:\n"+s.describeContenders())
	workloads := flag.String("w", s.Workloads, "workloads, each "+s.describeWorkloads())
	flag.IntVar(&p.rounds, "rounds", cmp.Or(s.Rounds, 5), "samples of each contender and workload")
	flag.DurationVar(&p.warmup, "warmup", 300*time.Millisecond, "time before each sample is measured")
	flag.DurationVar(&p.duration, "d", cmp.Or(s.Duration, time.Second), "measured time of each sample")
	flag.StringVar(&p.profiles, "prof", "", "write the last round's CPU and allocation profiles to this `folder`")
	var study string
	if s.Studies != nil {
		flag.StringVar(&study, "study", "", fmt.Sprint("measure one of ", slices.Sorted(maps.Keys(s.Studies)), " in place of the contenders"))
	}
	asJSON := JSONFlag()
	flag.Parse()
	if flag.NArg() > 0 || p.rounds < 1 || study != "" && s.Studies[study] == nil {
		flag.Usage()
		os.Exit(2)
	}
	p.entries = Must(parseList(*entries, s.parseEntry))
	p.workloads = Must(parseList(*workloads, s.parseWorkload))

	for _, e := range p.entries {
		if !s.Contenders[e.Name].Spreads && slices.ContainsFunc(p.workloads, func(w Workload) bool { return w.Connections > 0 }) {
			log.Fatalf("%s cannot choose its number of connections", e.Name)
		}
	}

	progress := io.Writer(os.Stderr)
	if *asJSON {
		progress = io.Discard
	}
	release := func() {}
	if s.Prepare != nil {
		release = s.Prepare(ctx)
	}
	if study != "" {
		figures, err := s.Studies[study].Run(ctx, p.rounds)
		release()
		Check(err)
		printStudy(os.Stdout, figures, *asJSON)
		return
	}
	rows, err := p.run(ctx, progress)
	release()
	Check(err)
	if *asJSON {
		for _, r := range rows {
			Check(WriteFigures(os.Stdout, Figure{r.load.String(), r.entry.String(), r.samples}))
		}
		return
	}
	printTable(os.Stdout, rows)
	printTargets(os.Stdout, rows, s.Targets)
	for _, measure := range further {
		Check(measure(ctx, p.rounds))
	}
}

// Try takes a brief sample of each contender, without options and with all of them.
// It fails on a wrong reply, and when there is none.
func (s Suite) Try(ctx context.Context, load Workload) error {
	var entries []Entry
	for _, name := range slices.Sorted(maps.Keys(s.Contenders)) {
		entries = append(entries, Entry{Name: name})
		if options := s.Contenders[name].Options; options != nil {
			entries = append(entries, Entry{name, options})
		}
	}
	for _, e := range entries {
		if err := try(ctx, e, load); err != nil {
			return err
		}
	}
	return nil
}

// try takes longer samples only if the machine is too busy for a short one.
func try(ctx context.Context, e Entry, load Workload) error {
	p := plan{entries: []Entry{e}, workloads: []Workload{load}, rounds: 1, duration: 20 * time.Millisecond}
	rows, err := p.run(ctx, io.Discard)
	for errors.Is(err, errTooShort) && p.duration < time.Second {
		p.duration *= 4
		rows, err = p.run(ctx, io.Discard)
	}
	for _, r := range rows {
		if s := r.samples[0]; s.P50 > s.P99 || s.CPU <= 0 {
			return fmt.Errorf("%v measured %+v", r.entry, s)
		}
	}
	return err
}

func (p plan) run(ctx context.Context, progress io.Writer) ([]row, error) {
	secrets, err := NewSecrets()
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(secrets)

	var rows []row
	for _, w := range p.workloads {
		for _, e := range p.entries {
			// One process has no transport to choose.
			if !w.Local || !e.Has(TCP) && !e.Has(QUIC) {
				rows = append(rows, row{entry: e, load: w})
			}
		}
	}
	for round := range p.rounds {
		fmt.Fprintf(progress, "round %d of %d\n", round+1, p.rounds)
		for i, r := range rows {
			s, err := p.sample(ctx, Job{Entry: r.entry, Load: r.load, Secrets: secrets, Profiles: p.profiles})
			if err != nil {
				return nil, fmt.Errorf("%v at %v: %w", r.entry, r.load, err)
			}
			rows[i].samples = append(r.samples, s)
		}
	}
	return rows, nil
}

func parseList[T any](list string, parse func(string) (T, error)) ([]T, error) {
	var values []T
	for text := range strings.SplitSeq(list, ",") {
		v, err := parse(strings.TrimSpace(text))
		if err != nil {
			return nil, err
		}
		values = append(values, v)
	}
	return values, nil
}

// Check ends the process on an error: a sample with a failed call is worthless.
func Check(err error) {
	if err != nil {
		log.Fatal(err)
	}
}

func Must[T any](v T, err error) T {
	Check(err)
	return v
}
