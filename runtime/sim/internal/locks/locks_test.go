package locks

import (
	"slices"
	"testing"
	"unsafe"
)

var places [8]byte

// hold names a lock, a goroutine and its group by small numbers.
func hold(lock, goroutine, group int, shared bool) Hold[int] {
	return Hold[int]{Lock: unsafe.Pointer(&places[lock]), Goroutine: unsafe.Pointer(&places[goroutine]), Group: group, Shared: shared}
}

func TestAReleaseWakesOneWriterOrAllReadersOfEachGroup(t *testing.T) {
	var table Table[int]
	holder := hold(0, 0, 1, false)
	table.Take(holder)
	table.EndTurn()
	waiters := []Hold[int]{hold(0, 1, 1, false), hold(0, 2, 1, true), hold(0, 3, 2, true), hold(0, 4, 2, false), hold(0, 5, 2, true)}
	for _, w := range waiters {
		if table.Free(w, false) {
			t.Fatalf("%v may take a held lock", w)
		}
		table.Wait(w)
	}
	if held, woken := table.Release(holder); !held || !slices.Equal(woken, []Hold[int]{waiters[0], waiters[2], waiters[4]}) {
		t.Errorf("it woke %v", woken)
	}
	if held, _ := table.Release(holder); held {
		t.Error("a lock was released twice")
	}
}

func TestAReaderGoesAfterAWaitingWriterAndCanDeadlock(t *testing.T) {
	var table Table[int]
	reader, writer := hold(0, 1, 1, true), hold(0, 2, 1, false)
	table.Take(reader)
	table.EndTurn()
	if !table.Free(reader, false) {
		t.Error("readers exclude one another")
	}
	if table.Wait(writer); table.Free(reader, false) || !table.Free(reader, true) || len(table.Deadlocked()) > 0 {
		t.Error("a waiting writer does not hold up just the new readers")
	}
	if table.Wait(reader); !slices.Equal(table.Deadlocked(), []Hold[int]{reader}) {
		t.Errorf("deadlocked: %v", table.Deadlocked())
	}
	if left := table.Clear(); !slices.Equal(left, []Hold[int]{reader}) || !table.Free(writer, false) {
		t.Errorf("%v was left", left)
	}
}
