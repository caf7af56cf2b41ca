package main

import (
	"fmt"
	"io"
	"os"
	"strings"
)

// A progress line redraws itself on a terminal. A pipe or file gets a line for each quarter.
type progress struct {
	out      io.Writer
	terminal bool
	total    int
}

const barWidth, lineWidth = 30, 60

func newProgress(total int) progress {
	info, err := os.Stdout.Stat()
	return progress{os.Stdout, err == nil && info.Mode()&os.ModeCharDevice != 0, total}
}

func (p progress) show(done int) {
	line := fmt.Sprintf("  [%-*s] %d/%d tasks", barWidth, strings.Repeat("#", done*barWidth/p.total), done, p.total)
	if p.terminal {
		fmt.Fprint(p.out, "\r", line)
	} else if done*4/p.total > (done-1)*4/p.total {
		fmt.Fprintln(p.out, line)
	}
}

// say prints a line that stays.
func (p progress) say(format string, args ...any) {
	if p.terminal {
		fmt.Fprintf(p.out, "\r%*s\r", lineWidth, "")
	}
	fmt.Fprintf(p.out, "  "+format+"\n", args...)
}
