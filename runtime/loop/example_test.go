package loop_test

import (
	"context"
	"fmt"
	"os"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// Fibers share state without locks, and overlap their waits.
func Example() {
	l := loop.New()
	defer l.Close()

	total := 0
	done, complete := loop.NewFuture[int]()
	for i := 1; i <= 3; i++ {
		l.Go(func(ctx context.Context) {
			_ = loop.Sleep(ctx, time.Millisecond)
			if total += i; total == 6 {
				complete(total, nil)
			}
		})
	}
	fmt.Println(done.Await(context.Background()))
	// Output: 6 <nil>
}

// Any callback API becomes a blocking call.
func ExamplePark() {
	lookUp := func(name string, callback func(int, error)) { go callback(len(name), nil) }

	length, err := loop.Park(context.Background(), func(resume func(int, error)) {
		lookUp("gopher", resume)
	})
	fmt.Println(length, err)
	// Output: 6 <nil>
}

// File and socket I/O goes through Blocking, so that the loop runs on.
func ExampleBlocking() {
	l := loop.New()
	defer l.Close()

	err := l.Do(context.Background(), func(context.Context) error {
		return loop.Blocking(func() error {
			_, err := os.Stdout.WriteString("written off the loop\n")
			return err
		})
	})
	fmt.Println(err)
	// Output:
	// written off the loop
	// <nil>
}
