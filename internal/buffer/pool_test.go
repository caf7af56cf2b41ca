package buffer

import "testing"

func TestABufferHasTheRoomAskedForAndLittleMore(t *testing.T) {
	for room := 0; room < 1<<27; room += 1 + room/100 {
		class := classFor(room)
		if got := roomOf(class); got < room || got > max(room+room/4, MinRoom) || classOf(got) != class {
			t.Fatalf("%d bytes get class %d, with room for %d", room, class, got)
		}
		if odd := max(room, MinRoom); roomOf(classOf(odd)) > odd {
			t.Fatalf("a buffer of %d bytes is pooled with those of %d", odd, roomOf(classOf(odd)))
		}
	}
}

func TestThePlaceholderIsNeverHandedOut(t *testing.T) {
	for range 100 {
		first, second := New(largeRoom), New(largeRoom)
		if first == second || min(cap(first.Bytes), cap(second.Bytes)) < largeRoom {
			t.Fatalf("buffers with room for %d and %d bytes, not two for %d", cap(first.Bytes), cap(second.Bytes), largeRoom)
		}
		first.Release()
		second.Release()
	}
}
