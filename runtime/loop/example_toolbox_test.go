package loop_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
)

// onFiber runs f as a fiber of a new loop.
func onFiber(f func(ctx context.Context) error) {
	l := loop.New()
	defer l.Close()
	if err := l.Do(context.Background(), f); err != nil {
		log.Fatal(err)
	}
}

func ExampleSelect() {
	onFiber(func(ctx context.Context) error {
		jobs := loop.NewChan[string](1)
		jobs.TrySend("compile")
		for idle := false; !idle; {
			err := loop.Select(ctx,
				jobs.OnRecv(func(job string, _ bool) { fmt.Println("job:", job) }),
				loop.Timeout(time.Millisecond, func() { idle = true }),
			)
			if err != nil {
				return err
			}
		}
		fmt.Println("idle")
		return nil
	})
	// Output:
	// job: compile
	// idle
}

// The first failure cancels the other fibers, and Wait returns once they have ended.
func ExampleScope() {
	onFiber(func(ctx context.Context) error {
		scope := loop.NewScope(ctx)
		scope.Go(func(ctx context.Context) error {
			defer fmt.Println("the slow one has stopped")
			return loop.Sleep(ctx, time.Hour)
		})
		scope.Go(func(context.Context) error { return errors.New("no such user") })
		fmt.Println(scope.Wait())
		return nil
	})
	// Output:
	// the slow one has stopped
	// no such user
}

// The futures of a generated Future stub combine in the same way.
func ExampleAll() {
	price, setPrice := loop.NewFuture[int]()
	primary, _ := loop.NewFuture[int]()
	replica, setReplica := loop.NewFuture[int]()

	total := loop.Then(loop.All(price, loop.Any(primary, replica)), func(v []int) (int, error) {
		return v[0] * v[1], nil
	})
	setPrice(7, nil)
	setReplica(3, nil)
	fmt.Println(total.Await(context.Background()))
	// Output: 21 <nil>
}

func ExampleObservable() {
	onFiber(func(ctx context.Context) error {
		celsius := loop.NewObservable(20)
		scope := loop.NewScope(ctx)
		scope.Go(func(ctx context.Context) error {
			for c, err := range celsius.Watch(ctx) {
				if err != nil {
					return err
				}
				if fmt.Println(c*9/5+32, "°F"); c == 100 {
					break
				}
			}
			return nil
		})
		loop.Yield()
		celsius.Set(100)
		return scope.Wait()
	})
	// Output:
	// 68 °F
	// 212 °F
}

func ExampleRecvFrom() {
	onFiber(func(ctx context.Context) error {
		_, err := loop.RecvFrom(ctx, time.After(time.Millisecond))
		fmt.Println("rang:", err)
		return nil
	})
	// Output: rang: <nil>
}

// Two fibers of one loop copy a file over a socket. Each blocking step runs off the loop.
func Example_socketAndFile() {
	onFiber(func(ctx context.Context) error {
		var (
			dir      string
			listener net.Listener
		)
		if err := loop.Blocking(func() (err error) { dir, err = os.MkdirTemp("", "example"); return err }); err != nil {
			return err
		}
		defer loop.Blocking(func() error { return os.RemoveAll(dir) }) //nolint:errcheck // only tidies up
		if err := loop.Blocking(func() (err error) { listener, err = net.Listen("tcp", "127.0.0.1:0"); return err }); err != nil {
			return err
		}
		defer listener.Close()

		scope := loop.NewScope(ctx)
		scope.Go(func(ctx context.Context) error { return serveFile(ctx, listener, filepath.Join(dir, "greeting")) })
		scope.Go(func(ctx context.Context) error {
			var text []byte
			err := loop.Blocking(func() error {
				conn, err := new(net.Dialer).DialContext(ctx, "tcp", listener.Addr().String())
				if err != nil {
					return err
				}
				defer conn.Close()
				// Blocking always waits for its function: closing the socket is what ends it early.
				defer context.AfterFunc(ctx, func() { conn.Close() })()
				text, err = io.ReadAll(conn)
				return err
			})
			fmt.Printf("received %q\n", text)
			return err
		})
		return scope.Wait()
	})
	// Output: received "hello"
}

func serveFile(ctx context.Context, listener net.Listener, path string) error {
	if err := loop.Blocking(func() error { return os.WriteFile(path, []byte("hello"), 0o600) }); err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { listener.Close() })()
	return loop.Blocking(func() error {
		conn, err := listener.Accept()
		if err != nil {
			return err
		}
		defer conn.Close()
		text, err := os.ReadFile(path)
		if err == nil {
			_, err = conn.Write(text)
		}
		return err
	})
}

// A generator is a fiber that keeps its place between values, and may wait for them.
func Example_generator() {
	onFiber(func(ctx context.Context) error {
		next, stop := loop.Pull(func(yield func(int) bool) {
			for a, b := 1, 1; yield(a); a, b = b, a+b {
				if loop.Sleep(ctx, time.Millisecond) != nil {
					return
				}
			}
		})
		defer stop()
		for n, ok := next(); ok && n < 20; n, ok = next() {
			fmt.Print(n, " ")
		}
		return nil
	})
	// Output: 1 1 2 3 5 8 13
}

// Each fiber of a dataflow network runs once its inputs are bound, whatever order it was started in.
func Example_dataflow() {
	onFiber(func(ctx context.Context) error {
		scope := loop.NewScope(ctx)
		defer scope.Close()
		gate := func(out *loop.Var[int], op func(a, b int) int, a, b *loop.Var[int]) {
			scope.Go(func(ctx context.Context) error {
				in, err := loop.All(a, b).Await(ctx)
				if err != nil {
					return err
				}
				return out.Bind(op(in[0], in[1]))
			})
		}
		x, y := loop.NewVar[int](), loop.NewVar[int]()
		sum, difference, product := loop.NewVar[int](), loop.NewVar[int](), loop.NewVar[int]()
		gate(product, func(a, b int) int { return a * b }, sum, difference)
		gate(sum, func(a, b int) int { return a + b }, x, y)
		gate(difference, func(a, b int) int { return a - b }, x, y)

		if err := errors.Join(x.Bind(5), y.Bind(3)); err != nil {
			return err
		}
		fmt.Println(product.Await(ctx))
		fmt.Println(x.Bind(6))
		return nil
	})
	// Output:
	// 16 <nil>
	// the variable is already bound
}

// stage starts a fiber that sends on what f makes of each item, unless f drops it.
func stage[T, U any](scope *loop.Scope, in *loop.Chan[T], f func(T) (_ U, keep bool)) *loop.Chan[U] {
	out := loop.NewChan[U](0)
	scope.Go(func(ctx context.Context) error {
		defer out.Close()
		for item, err := range in.All(ctx) {
			if err != nil {
				return err
			}
			if result, keep := f(item); keep {
				if err := out.Send(ctx, result); err != nil {
					return err
				}
			}
		}
		return nil
	})
	return out
}

func Example_mapAndFilter() {
	onFiber(func(ctx context.Context) error {
		scope := loop.NewScope(ctx)
		defer scope.Close()

		numbers := loop.NewChan[int](6)
		for n := range numbers.Cap() {
			numbers.TrySend(n)
		}
		numbers.Close()
		odd := stage(scope, numbers, func(n int) (int, bool) { return n, n%2 == 1 })
		bars := stage(scope, odd, func(n int) (string, bool) { return strings.Repeat("*", n), true })
		for bar, err := range bars.All(ctx) {
			if err != nil {
				return err
			}
			fmt.Println(bar)
		}
		return nil
	})
	// Output:
	// *
	// ***
	// *****
}

// A fiber that fails reports the fault and waits, with its stack intact. A
// handler repairs the cause, and the fiber retries just the step that failed.
func Example_repairAndRetry() {
	type fault struct {
		missing  string
		repaired func(struct{}, error)
	}
	onFiber(func(ctx context.Context) error {
		prices := map[string]int{"tea": 3, "jam": 4}
		faults := loop.NewChan[fault](0)

		scope := loop.NewScope(ctx)
		defer scope.Close()
		scope.Go(func(ctx context.Context) error {
			for f, err := range faults.All(ctx) {
				if err != nil {
					return err
				}
				fmt.Println("no price for", f.missing)
				prices[f.missing] = 10
				f.repaired(struct{}{}, nil) // or an error, to give up
			}
			return nil
		})

		total := 0
		for _, item := range []string{"tea", "cake", "jam"} {
			for prices[item] == 0 {
				repair, repaired := loop.NewFuture[struct{}]()
				if err := faults.Send(ctx, fault{item, repaired}); err != nil {
					return err
				}
				if _, err := repair.Await(ctx); err != nil {
					return err
				}
			}
			total += prices[item]
			fmt.Println(item, total)
		}
		return nil
	})
	// Output:
	// tea 3
	// no price for cake
	// cake 13
	// jam 17
}

// solutions yields the result of each run of try that succeeds. In try, amb(n)
// returns a number from 1 to n. Go cannot copy a stack, so backtracking runs try
// again, with the same choices up to the last one that has an alternative.
func solutions[T any](try func(amb func(n int) int) (T, bool)) func(yield func(T) bool) {
	type choice struct{ taken, of int }
	return func(yield func(T) bool) {
		var path []choice
		for {
			depth := 0
			result, ok := try(func(n int) int {
				if depth++; depth > len(path) {
					path = append(path, choice{1, n})
				}
				return path[depth-1].taken
			})
			if ok && !yield(result) {
				return
			}
			for len(path) > 0 && path[len(path)-1].taken == path[len(path)-1].of {
				path = path[:len(path)-1]
			}
			if len(path) == 0 {
				return
			}
			path[len(path)-1].taken++
		}
	}
}

// Backtracking choice. The search is a fiber, which stays parked in mid-search
// until the next solution is wanted.
func Example_amb() {
	onFiber(func(context.Context) error {
		next, stop := loop.Pull(solutions(func(amb func(int) int) ([3]int, bool) {
			c := amb(100)
			b := amb(c)
			a := amb(b)
			return [3]int{a, b, c}, a*a+b*b == c*c
		}))
		defer stop()
		for range 3 {
			triangle, _ := next()
			fmt.Println(triangle)
		}
		return nil
	})
	// Output:
	// [3 4 5]
	// [6 8 10]
	// [5 12 13]
}
