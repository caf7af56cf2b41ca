package sched

import (
	"bytes"
	"runtime"
	"strconv"
	"sync"

	"github.com/petermattis/goid"
)

// goroutineID is goid.Get where that works. It reads the runtime's own record of
// a goroutine, whose layout any Go release may change.
var goroutineID = verified(goid.Get)

// GoroutineID identifies the calling goroutine or fiber.
func GoroutineID() int64 { return goroutineID() }

// verified returns quick if it agrees with the runtime, and else idFromStack.
// It asks several goroutines, since a wrong field may match one by chance.
func verified(quick func() int64) func() int64 {
	agrees := make(chan bool)
	for range 3 {
		go func() { agrees <- quick() == idFromStack() }()
		if !<-agrees {
			return idFromStack
		}
	}
	return quick
}

// A buffer that is passed to runtime.Stack escapes to the heap.
var stackHeaders = sync.Pool{New: func() any { return new([64]byte) }}

// idFromStack takes microseconds, because the runtime walks the whole stack.
func idFromStack() int64 {
	buffer := stackHeaders.Get().(*[64]byte)
	defer stackHeaders.Put(buffer)
	header := buffer[:runtime.Stack(buffer[:], false)]
	digits, _, _ := bytes.Cut(bytes.TrimPrefix(header, []byte("goroutine ")), []byte(" "))
	id, err := strconv.ParseInt(string(digits), 10, 64)
	if err != nil {
		panic("rpcgen: " + runtime.Version() + " gives no goroutine's number in its stack traces")
	}
	return id
}
