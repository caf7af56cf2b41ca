package actor

import "testing"

func TestOnlyAFullMailboxHasItsReceiverMakeRoom(t *testing.T) {
	var o occupancy
	if o.add(); o.full(2) || o.take() {
		t.Fatal("one item of two wants room")
	}
	o.add()
	if o.add(); !o.full(2) {
		t.Fatal("two items of two leave room")
	}
	if o.refuseBatch(); !o.take() || !o.freed() {
		t.Fatal("a refused batch gets no notice")
	}
	if o.take() || o.owesNotice() || o.received() != o.arrivals() {
		t.Error("an empty mailbox still wants room")
	}
}
