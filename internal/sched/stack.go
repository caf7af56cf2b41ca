package sched

// The room that a call's goroutine needs: in the engine, with package protobuf, and with connect-go and net/http.
type (
	CallStack  [3 << 10]byte
	ProtoStack [6 << 10]byte
	HTTPStack  [10 << 10]byte
)

// GrowStack gives a new goroutine that much stack. That is cheap now, with few
// frames to move, and costly from deep in a handler.
func GrowStack[Room CallStack | ProtoStack | HTTPStack]() { reserve[Room](-1) }

// reserve has the room in its frame. With at below zero, it touches none of that.
//
//go:noinline
func reserve[Room CallStack | ProtoStack | HTTPStack](at int) byte {
	if at < 0 {
		return 0
	}
	var room Room
	return room[at]
}
