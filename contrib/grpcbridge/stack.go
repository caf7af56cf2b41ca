package grpcbridge

// growStack gives a call's goroutine the stack that connect-go and net/http
// need, while it has few frames to move. With at below zero, it touches none of that.
//
//go:noinline
func growStack(at int) byte {
	if at < 0 {
		return 0
	}
	var room [10 << 10]byte
	return room[at]
}
