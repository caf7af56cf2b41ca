package main

import (
	"testing"
	"time"
)

func TestMain(m *testing.M) {
	runChild()
	m.Run()
}

func TestEveryJobRuns(t *testing.T) {
	for _, j := range jobs {
		t.Run(j.name, func(t *testing.T) {
			t.Parallel()
			if _, err := perform[cost](task{Job: j.name, Size: 3}); err != nil {
				t.Error(err)
			}
		})
	}
}

func TestAHeldMessageIsWeighed(t *testing.T) {
	c, err := perform[cost](task{Job: "message length", Size: 1 << 20})
	if err != nil || c.Bytes < 0.9 || c.Nanoseconds <= 0 {
		t.Errorf("a byte costs %+v, %v", c, err)
	}
}

func TestEveryIdlerRuns(t *testing.T) {
	for _, i := range idlers {
		i.task.Size, i.task.Watch = min(i.task.Size, 2), time.Millisecond
		if _, err := perform[float64](i.task); err != nil {
			t.Error(err)
		}
	}
}
