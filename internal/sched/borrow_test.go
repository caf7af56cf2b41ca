package sched

import (
	"log/slog"
	"runtime"
	"testing"
)

// borrowed returns once b has borrowed a new loop.
func borrowed(t *testing.T, b *Borrower) *Loop {
	l := NewLoop(System, slog.Default())
	t.Cleanup(l.Close)
	l.Post(Func(func() {}))
	for b.Borrow(l); b.loop == nil; b.Borrow(l) {
		runtime.Gosched()
	}
	return l
}

func awaitTurn(l *Loop) {
	ran := make(chan struct{})
	l.Post(Func(func() { close(ran) }))
	<-ran
}

func TestABorrowerRunsTheTurnsAndGivesTheLoopBack(t *testing.T) {
	b := Borrower{Replace: func() {}} // a busy machine may make any turn last
	l, ran := borrowed(t, &b), false
	l.Post(Func(func() { ran = true }))
	if runtime.Gosched(); ran {
		t.Fatal("the driver has run a turn of a borrowed loop")
	}
	if b.RunTurns(); !ran {
		t.Fatal("the borrower has not run the turn")
	}
	awaitTurn(l)
}

func TestABorrowerIsReplacedIfATurnLastsOrEndsIt(t *testing.T) {
	for name, turn := range map[string]func(replaced chan struct{}){
		"it blocks": func(replaced chan struct{}) { <-replaced },
		"it exits":  func(chan struct{}) { runtime.Goexit() },
	} {
		t.Run(name, func(t *testing.T) {
			replaced, ended := make(chan struct{}), make(chan struct{})
			b := Borrower{Replace: func() { close(replaced) }}
			l := borrowed(t, &b)
			l.Post(Func(func() { turn(replaced) }))
			go func() {
				defer close(ended)
				if b.RunTurns() {
					t.Error("the borrower has kept its job")
				}
			}()
			<-replaced
			<-ended
			awaitTurn(l)
		})
	}
}
