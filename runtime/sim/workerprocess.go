package sim

import (
	"bytes"
	"encoding/gob"
	"encoding/json"
	"flag"
	"os"
	"os/exec"
	"runtime/debug"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/sim/internal/rerun"
)

const (
	workerFolderPrefix = "rpcgen-sim-worker-"
	// exitGrace is how long a worker has for the test's own clearing up.
	exitGrace = 3 * time.Second
	// keptOutput is how much of the end of a worker's output is kept.
	keptOutput = 32 << 10
)

// How this process was started. A worker starts in the same way, and makes the test's changes to these itself.
var (
	startArguments   = slices.Clone(os.Args)
	startEnvironment = os.Environ()
	startFolder, _   = os.Getwd()
)

// needsOneProcess reports whether some tool is watching this process, and would miss what workers do.
func needsOneProcess() bool {
	given := func(name string) bool {
		f := flag.Lookup("test." + name)
		return f == nil || f.Value.String() != f.DefValue
	}
	if slices.ContainsFunc([]string{"cpuprofile", "memprofile", "blockprofile", "mutexprofile", "trace", "fuzz", "fuzzworker"}, given) ||
		testing.CoverMode() != "" && !given("gocoverdir") {
		return true
	}
	// Debuggers build without optimizations.
	info, ok := debug.ReadBuildInfo()
	return ok && slices.ContainsFunc(info.Settings, func(s debug.BuildSetting) bool {
		return s.Key == "-gcflags" && strings.Contains(s.Value, "-N")
	})
}

// workerArguments keeps the flags of this process, -test.gocoverdir among them, through which coverage is merged.
func workerArguments(test string) []string {
	arguments := slices.Clone(startArguments[1:])
	flagsEnd := max(len(arguments)-flag.NArg(), 0)
	if flagsEnd > 0 && arguments[flagsEnd-1] == "--" {
		flagsEnd--
	}
	return slices.Insert(arguments, flagsEnd, "-test.run="+rerun.Pattern(test), "-test.count=1", "-test.cpu=", "-test.timeout=0",
		"-test.bench=", "-test.coverprofile=", "-test.testlogfile=", "-test.artifacts=false")
}

// A workerProcess is the parent's handle on a worker.
type workerProcess struct {
	cmd    *exec.Cmd
	orders chan order
	// hear is called with each answer, and with nil once the process has gone.
	hear   func(*answer)
	exited chan struct{}

	unread []byte // the start of a line
	output []byte // may be read once the process has exited
}

// startWorker starts one that keeps its temporary files in folder.
func startWorker(job assignment, folder string, hear func(*answer)) (*workerProcess, error) {
	binary, err := os.Executable()
	if err != nil {
		return nil, err
	}
	cmd := exec.Command(binary, workerArguments(job.Call.Test)...)
	p := &workerProcess{cmd: cmd, orders: make(chan order, batchesInHand+1), hear: hear, exited: make(chan struct{})}
	cmd.Dir, cmd.Stdout, cmd.Stderr, cmd.WaitDelay = startFolder, p, p, time.Second
	// The race detector would otherwise wait for a second at the exit.
	cmd.Env = append(slices.Clone(startEnvironment), "GOMAXPROCS=1", "GORACE="+os.Getenv("GORACE")+" atexit_sleep_ms=0")
	for _, name := range []string{workerVariable, "TMPDIR", "TMP", "GOTMPDIR"} {
		cmd.Env = append(cmd.Env, name+"="+folder)
	}
	in, err := cmd.StdinPipe()
	if err == nil {
		err = cmd.Start()
	}
	if err != nil {
		return nil, err
	}
	go func() {
		// A write fails only if the worker has gone, which is heard of below.
		out := gob.NewEncoder(in)
		_ = out.Encode(job)
		for o := range p.orders {
			_ = out.Encode(o)
		}
	}()
	go func() {
		_ = cmd.Wait()
		close(p.exited)
		hear(nil)
	}()
	return p, nil
}

// Write takes the worker's output, and picks the answers out of it.
func (p *workerProcess) Write(b []byte) (int, error) {
	text := append(p.unread, b...)
	whole := bytes.LastIndexByte(text, '\n') + 1
	for line := range bytes.Lines(text[:whole]) {
		printed, encoded, marked := bytes.Cut(line, []byte(answerMark))
		p.output = append(p.output, printed...)
		if a := new(answer); marked {
			if json.Unmarshal(encoded, a) != nil {
				a.Failure = "has a garbled answer"
			}
			p.hear(a)
		}
	}
	p.unread, p.output = text[max(whole, len(text)-keptOutput):], p.output[max(len(p.output)-keptOutput, 0):]
	if len(b) < 4096 {
		time.Sleep(5 * time.Millisecond) // or each quick seed would cost a switch between processes
	}
	return len(b), nil
}

// end gives the last order.
func (p *workerProcess) end(report *Report) {
	p.orders <- order{Report: report}
	close(p.orders)
}

// wait returns the end of the worker's output, once it has exited or been killed at the deadline.
func (p *workerProcess) wait(deadline time.Time) string {
	defer time.AfterFunc(time.Until(deadline), func() { _ = p.cmd.Process.Kill() }).Stop()
	<-p.exited
	return string(p.output)
}
