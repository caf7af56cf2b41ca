package main

import (
	"bytes"
	"context"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// A pace is how long to measure.
type pace struct {
	rounds   int
	duration time.Duration
}

// A trial is one run of a folder's command. Its rows share the peers' figures.
type trial struct {
	folder string
	// isTest says that the command is the folder's test.
	isTest bool
	// flags returns those beside -json and -rounds.
	flags func(trial, pace) []string
	rows  []row
	// warmup is the least that a suite runs before each sample.
	warmup time.Duration
}

// suite returns a trial of a [rig.Suite] at one workload, whose samples take a
// multiple of the usual time.
func suite(folder, load string, stretch time.Duration, rows ...row) trial {
	for i := range rows {
		rows[i].load = load
	}
	return trial{folder: folder, rows: rows, flags: func(t trial, p pace) []string {
		var entries []string
		for _, r := range t.rows {
			for _, e := range r.entries() {
				if !slices.Contains(entries, e) {
					entries = append(entries, e)
				}
			}
		}
		d := stretch * p.duration
		return []string{"-c", strings.Join(entries, ","), "-w", load, "-d", d.String(), "-warmup", max(d/2, t.warmup).String()}
	}}
}

// warmedFor is for a suite that is slow to reach its steady state.
func (t trial) warmedFor(d time.Duration) trial {
	t.warmup = d
	return t
}

func fixed(flags ...string) func(trial, pace) []string {
	return func(trial, pace) []string { return flags }
}

// programs builds each command once, into dir.
type programs struct {
	dir   string
	built map[string]error
}

func (ps programs) run(ctx context.Context, t trial, p pace) ([]rig.Figure, error) {
	// Windows needs the extension, and the others do not mind it.
	program := filepath.Join(ps.dir, t.folder+".exe")
	if _, tried := ps.built[t.folder]; !tried {
		verb := []string{"build"}
		if t.isTest {
			verb = []string{"test", "-c"}
		}
		_, ps.built[t.folder] = output(ctx, "go", append(verb, "-o", program, "./"+t.folder)...)
	}
	if err := ps.built[t.folder]; err != nil {
		return nil, fmt.Errorf("building ./%s: %w", t.folder, err)
	}
	out, err := output(ctx, program, append([]string{"-json", "-rounds", fmt.Sprint(p.rounds)}, t.flags(t, p)...)...)
	if err != nil {
		return nil, fmt.Errorf("running ./%s: %w", t.folder, err)
	}
	return parseFigures(out)
}

func output(ctx context.Context, program string, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, program, args...)
	// An interrupt lets the command remove its files.
	cmd.Cancel = func() error { return cmd.Process.Signal(os.Interrupt) }
	cmd.Stderr, cmd.WaitDelay = os.Stderr, 3*time.Second
	return cmd.Output()
}

// parseFigures skips other lines, such as a test's verdict.
func parseFigures(out []byte) (figures []rig.Figure, _ error) {
	for line := range bytes.Lines(out) {
		if line[0] == '{' {
			var f rig.Figure
			if err := json.Unmarshal(line, &f); err != nil {
				return nil, err
			}
			figures = append(figures, f)
		}
	}
	return figures, nil
}
