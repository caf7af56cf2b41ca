package sched

import (
	"log/slog"
	"testing"
)

func TestGoroutinesAreToldApartWhenTheQuickWayIsWrong(t *testing.T) {
	defer func(usual func() int64) { goroutineID = usual }(goroutineID)
	mine := idFromStack()
	for name, quick := range map[string]func() int64{
		"always zero":         func() int64 { return 0 },
		"right only for this": func() int64 { return mine },
		"another field":       func() int64 { return idFromStack() - 1 },
	} {
		goroutineID = verified(quick)
		if got := GoroutineID(); got != mine {
			t.Errorf("%s: goroutine %d is called %d", name, mine, got)
		}
		l := NewLoop(System, slog.Default())
		inside, looked := make(chan *Loop), make(chan struct{})
		l.Post(Func(func() {
			inside <- CurrentLoop()
			<-looked
		}))
		if in, out := <-inside, CurrentLoop(); in != l || out != nil {
			t.Errorf("%s: the fiber is on loop %p of %p, and a goroutine on %p", name, in, l, out)
		}
		close(looked)
		l.Close()
	}
}

func TestAQuickWayThatIsRightIsUsed(t *testing.T) {
	calls := 0
	id := verified(func() int64 { calls++; return idFromStack() })
	before := calls
	if id(); calls != before+1 {
		t.Error("it was not called")
	}
}
