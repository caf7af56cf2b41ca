package stacks

import (
	"slices"
	"testing"
)

func TestFramesHidesOnlyTheMachinery(t *testing.T) {
	stack := "goroutine 7 [running]:\n" +
		"panic({0x1, 0x2})\n\t/go/src/runtime/panic.go:1 +0x1\n" +
		"panicwatch.Run()\n\t/app/run.go:2 +0x1\n" +
		"app/internal/sched.Cron(...)\n\t/app/internal/sched/cron.go:3\n" +
		"main.main.Inlined.func1()\n\t" + machineryFolders[0] + "job.go:4 +0x1\n"
	var got []string
	for f := range Frames(stack) {
		got = append(got, f.Name())
	}
	if want := []string{"panicwatch.Run", "sched.Cron"}; !slices.Equal(got, want) {
		t.Errorf("got %q, want %q", got, want)
	}
}
