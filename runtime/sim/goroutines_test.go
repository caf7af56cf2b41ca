package sim_test

import (
	"context"
	cryptorand "crypto/rand"
	"errors"
	"fmt"
	"hash/maphash"
	"log"
	oldrand "math/rand"
	"math/rand/v2"
	"os"
	"os/exec"
	"regexp"
	"runtime"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

func needOverlay(t *testing.T) {
	t.Helper()
	if !sim.HasOverlay() {
		t.Skip("it needs go tool rpcgen test")
	}
}

func needPlain(t *testing.T) {
	t.Helper()
	if sim.HasOverlay() {
		t.Skip("it is about plain go test")
	}
}

// onNode runs work as a goroutine of a node.
func onNode(w *sim.World, name string, work func()) *sim.Node {
	return w.Node(name, func(*sim.Node) { go work() })
}

var (
	lazyToken = sync.OnceValue(func() string {
		done := make(chan bool)
		go close(done)
		<-done
		return cryptorand.Text()
	})
	lazyTable = &struct {
		sync.Mutex
		filled atomic.Bool
	}{}
)

// useLazyTables does work in the first run of a process only.
func useLazyTables() {
	if lazyToken(); !lazyTable.filled.Load() {
		for range 20 {
			lazyTable.Lock()
			for range map[int]int{1: 1, 2: 2} {
				lazyTable.filled.Store(true)
			}
			lazyTable.Unlock()
		}
	}
}

// sources returns, for each thing that could differ between two runs, what it gave in this one.
func sources(w *sim.World) map[string]string {
	seen := map[string]string{}
	var noting sync.Mutex
	note := func(source string, v any) {
		noting.Lock()
		defer noting.Unlock()
		seen[source] += fmt.Sprint(v, " ")
	}
	w.Client("a", func(context.Context, *rpc.Node) error {
		useLazyTables()
		note("math/rand", rand.Uint64())
		note("the first math/rand", oldrand.Int())
		note("crypto/rand", cryptorand.Text())
		note("maphash", maphash.String(maphash.MakeSeed(), "x"))
		var once sync.Once
		once.Do(func() { note("a sync.Once", rand.Uint64()) })
		for _, size := range []int{5, 100, 3000} {
			names, pointers := map[string]int{}, map[any]int{}
			for i := range size {
				names[fmt.Sprint(i)], pointers[new(i)] = i, i
			}
			var byName, byPointer []int
			for _, i := range names {
				byName = append(byName, i)
			}
			for key, i := range pointers {
				byPointer = append(byPointer, i)
				delete(pointers, key)
			}
			if note(fmt.Sprint("a map of ", size), byName); len(byPointer) != size || len(pointers) > 0 {
				return fmt.Errorf("a loop met %d of %d pointers", len(byPointer), size)
			}
			note(fmt.Sprint("a map of pointers, ", size), byPointer)
			var shared sync.Map
			for _, i := range byPointer {
				shared.Store(new(i), i)
			}
			for key, i := range shared.Range {
				note(fmt.Sprint("a sync.Map of pointers, ", size), i)
				shared.Delete(key)
			}
			for key := range shared.Range {
				return fmt.Errorf("a loop over a sync.Map missed %d", *key.(*int))
			}
		}
		var (
			all     sync.WaitGroup
			mu      sync.Mutex
			x, y    = make(chan int), make(chan int)
			numbers = make(chan int)
		)
		close(x)
		close(y)
		for i := range 4 {
			select {
			case <-x:
				note("select", "x")
			case <-y:
				note("select", "y")
			}
			all.Add(1)
			time.AfterFunc(time.Second, func() { mu.Lock(); note("timers", i); mu.Unlock(); all.Done() })
			all.Go(func() {
				for range 3 {
					mu.Lock()
					note("locks", i)
					mu.Unlock()
				}
				numbers <- i
			})
		}
		for range 4 {
			i := <-numbers
			mu.Lock()
			note("channels", i)
			mu.Unlock()
		}
		all.Wait()
		return nil
	})
	w.Wait()
	return seen
}

func TestEverySourceFollowsTheSeed(t *testing.T) {
	needOverlay(t)
	const seeds = 24 // a map of five has few orders, and one of them is likely
	runs, distinct := map[uint64]string{}, map[string]map[string]bool{}
	sim.Run(t, func(w *sim.World) {
		seen := sources(w)
		if earlier, again := runs[w.Seed()]; again && earlier != fmt.Sprint(seen) {
			w.Errorf("the same seed gave %.300s and then %.300s", earlier, fmt.Sprint(seen))
		}
		runs[w.Seed()] = fmt.Sprint(seen)
		for source, v := range seen {
			if distinct[source] == nil {
				distinct[source] = map[string]bool{}
			}
			distinct[source][v] = true
		}
	}, sim.Seeds(seeds), sim.Recheck(1), sim.OneProcess())
	for source, values := range distinct {
		if len(values) < 3 {
			t.Errorf("%s gave %d different results in %d seeds", source, len(values), seeds)
		}
	}
	if os.Getenv(childVariable) != "" {
		fmt.Println("run:", runs[5])
		return
	}
	// Seed 5 is the first run of each of these processes.
	for _, setting := range []string{"GOMAXPROCS=1", "GOMAXPROCS=8", "GOGC=5"} {
		child := exec.Command(os.Args[0], "-test.run=^"+t.Name()+"$", "-sim.first=5")
		child.Env = append(os.Environ(), childVariable+"=1", setting)
		if out, err := child.CombinedOutput(); err != nil || !strings.Contains(string(out), "run: "+runs[5]+"\n") {
			t.Errorf("with %s, seed 5 differs: %v\n%.1000s", setting, err, out)
		}
	}
}

func TestFaultsStopANodesGoroutinesAndTimers(t *testing.T) {
	needOverlay(t)
	for name, c := range map[string]struct {
		fault, end func(*sim.Node)
		goesOn     bool
	}{
		"crash": {(*sim.Node).Crash, func(*sim.Node) {}, false},
		"kill":  {(*sim.Node).Kill, func(*sim.Node) {}, false},
		"pause": {(*sim.Node).Pause, (*sim.Node).Resume, true},
	} {
		sim.Run(t, func(w *sim.World) {
			var ticks [3]atomic.Int64
			var again func()
			again = func() { ticks[0].Add(1); time.AfterFunc(time.Millisecond, again) }
			a := onNode(w, "a", func() {
				defer ticks[1].Add(1000)
				again()
				go func() {
					for range time.Tick(time.Millisecond) {
						ticks[1].Add(1)
					}
				}()
				for {
					time.Sleep(time.Millisecond)
					ticks[2].Add(1)
				}
			})
			counts := func() [3]int64 { return [3]int64{ticks[0].Load(), ticks[1].Load(), ticks[2].Load()} }
			w.Sleep(10500 * time.Microsecond)
			c.fault(a)
			w.Sleep(time.Second)
			if got := counts(); got != [3]int64{11, 10, 10} {
				w.Errorf("%s: the counts are %v", name, got)
			}
			c.end(a)
			w.Sleep(10 * time.Millisecond)
			if got := counts(); (min(got[0], got[1], got[2]) > 11) != c.goesOn {
				w.Errorf("%s: afterwards the counts are %v", name, got)
			}
		}, sim.Seeds(3))
	}
}

func TestAGoroutineThatCrashesItsNodeStops(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		w.Node("a", func(n *sim.Node) {
			go func() {
				n.Crash()
				w.Errorf("it went on")
			}()
		})
	}, sim.Seeds(3))
}

var (
	packageLock    sync.Mutex
	packageChannel = make(chan int)
	packagePool    = sync.Pool{New: func() any { return make(chan int, 1) }}
)

func TestNothingOutlivesARun(t *testing.T) {
	needOverlay(t)
	var before, after runtime.MemStats
	goroutines := runtime.NumGoroutine()
	runtime.GC()
	runtime.ReadMemStats(&before)
	sim.Run(t, func(w *sim.World) {
		var (
			mu    sync.RWMutex
			group sync.WaitGroup
			cond  = sync.NewCond(new(sync.Mutex))
			never = make(chan [1 << 10]byte)
			heavy = make([]byte, 1<<20)
		)
		group.Add(1)
		mu.Lock()
		waits := []func(){
			func() { <-never }, func() { never <- <-never }, func() { <-packageChannel },
			func() { time.Sleep(time.Hour) }, group.Wait, group.Wait, mu.Lock, mu.RLock, func() { select {} },
			func() { packageLock.Lock(); <-never },
			func() { cond.L.Lock(); defer cond.L.Unlock(); defer cond.Broadcast(); cond.Wait() },
			func() {
				defer func() { go group.Wait(); <-never }()
				defer func() { panic("after the run") }()
				select {
				case <-never:
				case <-time.After(time.Hour):
				}
			},
		}
		for _, name := range []string{"lives", "crashes"} {
			w.Node(name, func(*sim.Node) {
				c := packagePool.Get().(chan int)
				c <- 1
				packagePool.Put(c)
				runtime.SetFinalizer(new([64]byte), func(*[64]byte) { close(c) })
				for _, wait := range waits {
					go func() { wait(); heavy[0]++ }()
				}
			})
		}
		last := onNode(w, "last", group.Wait)
		w.Sleep(time.Second)
		last.Crash()
	}, sim.Seeds(50), sim.OneProcess())
	runtime.GC()
	runtime.ReadMemStats(&after)
	if now, grown := runtime.NumGoroutine(), int64(after.HeapAlloc-before.HeapAlloc); now > goroutines+2 || grown > 10<<20 {
		t.Errorf("goroutines went from %d to %d, and the heap grew by %d bytes", goroutines, now, grown)
	}
	if !packageLock.TryLock() {
		t.Fatal("a package's lock is still held")
	}
	packageLock.Unlock()
	select {
	case packageChannel <- 1:
		t.Error("an ended goroutine still receives")
	default:
	}
}

func TestAWaitForAGoroutineOutsideTheRunTakesNoTime(t *testing.T) {
	needOverlay(t)
	requests, replies := make(chan int), make(chan int)
	defer close(requests)
	go func() {
		for n := range requests {
			replies <- 2 * n
		}
	}()
	sim.Run(t, func(w *sim.World) {
		w.Client("a", func(context.Context, *rpc.Node) error {
			for n := range 20 {
				requests <- n
				select {
				case <-replies:
				case <-time.After(1):
					return errors.New("time has passed")
				}
			}
			return nil
		})
	}, sim.Seeds(10), sim.Recheck(1))
}

// twoCalls has two clients call a parallel handler at about the same time.
func twoCalls(w *sim.World, handle func(request string)) {
	serve(w, "server", rpc.Parallel, func(_ context.Context, request []byte) ([]byte, error) { handle(string(request)); return nil, nil })
	for _, name := range []string{"a", "b"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			_, err := probe(node, "server").Echo(ctx, []byte(name))
			return err
		})
	}
}

func TestRacesOfLogicAreFound(t *testing.T) {
	needOverlay(t)
	f := mustFail(t, func(w *sim.World) {
		var mu sync.Mutex
		seats := 1
		twoCalls(w, func(string) {
			mu.Lock()
			free := seats > 0
			mu.Unlock()
			mu.Lock()
			defer mu.Unlock()
			if free {
				seats--
			}
		})
		w.Invariant("no seat is sold twice", func() error {
			mu.Lock()
			defer mu.Unlock()
			if seats < 0 {
				return errors.New("oversold")
			}
			return nil
		})
	}, sim.Seeds(60))
	wantText(t, f.Message, "oversold")
	wantText(t, f.Replay, "go tool rpcgen test ")

	f = mustFail(t, func(w *sim.World) {
		locks := map[string][2]*sync.Mutex{"a": {new(sync.Mutex), new(sync.Mutex)}}
		locks["b"] = [2]*sync.Mutex{locks["a"][1], locks["a"][0]}
		twoCalls(w, func(name string) {
			for _, mu := range locks[name] {
				mu.Lock()
				defer mu.Unlock()
			}
		})
	})
	wantText(t, f.Message+f.Detail, "deadlock: goroutines wait for locks", "server waits for a lock", "goroutines_test.go")
}

func TestRacesOfAtomicsAreFound(t *testing.T) {
	needOverlay(t)
	// Each returns a function that should report true only once.
	for name, newClaim := range map[string]func() func() bool{
		"Int64": func() func() bool {
			var n atomic.Int64
			return func() bool { return n.Load() == 0 && n.Add(1) > 0 }
		},
		"Bool": func() func() bool {
			var b atomic.Bool
			return func() bool {
				taken := b.Load()
				b.Store(true)
				return !taken
			}
		},
		"Pointer": func() func() bool {
			var p atomic.Pointer[int]
			return func() bool { return p.Load() == nil && p.Swap(new(int)) != new(int) }
		},
		"sync.Map": func() func() bool {
			var m sync.Map
			return func() bool {
				_, taken := m.Load("seat")
				m.Store("seat", true)
				return !taken
			}
		},
		"Value": func() func() bool {
			var v atomic.Value
			return func() bool { return v.Load() == nil && v.Swap(1) != 2 }
		},
	} {
		t.Run(name, func(t *testing.T) { mustFail(t, claimTwice(newClaim), sim.Seeds(60)) })
	}
	sim.Run(t, claimTwice(func() func() bool {
		var b atomic.Bool
		return func() bool { return !b.Load() && b.CompareAndSwap(false, true) }
	}), sim.Seeds(60))
}

func claimTwice(newClaim func() func() bool) func(*sim.World) {
	return func(w *sim.World) {
		var winners atomic.Int32
		claim := newClaim()
		twoCalls(w, func(string) {
			if claim() && winners.Add(1) > 1 {
				w.Errorf("both have won")
			}
		})
	}
}

func TestATimerEndsASelectOnAGoChannel(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		w.Client("a", func(ctx context.Context, _ *rpc.Node) error {
			start, fired := time.Now(), 0
			silent, count := loop.OnRecvFrom(make(chan int), nil), func() { fired++ }
			err := errors.Join(
				loop.Select(ctx, silent, loop.Timeout(time.Second, count)),
				loop.Select(ctx, silent, loop.NewTimer(time.Second).OnFire(count)))
			if took := time.Since(start); fired != 2 || took != 2*time.Second {
				w.Errorf("%d fired in %v", fired, took)
			}
			return err
		})
	}, sim.Seeds(5))
}

func TestGoroutinesThatTimersWakeApartStillRace(t *testing.T) {
	needOverlay(t)
	for _, after := range []func(time.Duration, func()){
		func(d time.Duration, f func()) { go func() { time.Sleep(d); f() }() },
		func(d time.Duration, f func()) { time.AfterFunc(d, f) },
	} {
		mustFail(t, func(w *sim.World) {
			var mu sync.Mutex
			seats := 1
			book := func() {
				mu.Lock()
				free := seats > 0
				mu.Unlock()
				mu.Lock()
				defer mu.Unlock()
				if free {
					if seats--; seats < 0 {
						w.Errorf("oversold")
					}
				}
			}
			w.Node("a", func(*sim.Node) { after(time.Millisecond, book); after(2*time.Millisecond, book) })
		}, sim.Seeds(60))
	}
}

func TestALoopThatYieldsLetsTimePass(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		w.Client("a", func(context.Context, *rpc.Node) error {
			var fired atomic.Bool
			time.AfterFunc(time.Second, func() { fired.Store(true) })
			for !fired.Load() {
				runtime.Gosched()
			}
			return nil
		})
	}, sim.Seeds(3))
}

func TestALoneGoroutineIsNeverStalled(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		onNode(w, "a", func() {
			defer time.AfterFunc(time.Hour, func() {}).Stop()
			var mu sync.Mutex
			began, want := time.Now(), time.Duration(0)
			for i := range 20 {
				if i%4 == 0 {
					time.Sleep(time.Millisecond)
					mu.Lock()
					want += time.Millisecond
					mu.Unlock()
				}
				mu.Lock()
				if took := time.Since(began); took != want {
					w.Errorf("%v have passed, not %v", took, want)
				}
				mu.Unlock()
			}
		})
	}, sim.Seeds(50))
}

func TestADeadlockThatNoClientWaitsForFails(t *testing.T) {
	needOverlay(t)
	f := mustFail(t, func(w *sim.World) {
		var mu sync.RWMutex
		w.Node("a", func(*sim.Node) {
			go func() { mu.RLock(); defer mu.RUnlock(); mu.RLock(); defer mu.RUnlock() }()
			go func() { mu.Lock(); defer mu.Unlock() }()
		})
	})
	wantText(t, f.Message+f.Detail, "deadlock", "(*RWMutex).RLock", "(*RWMutex).Lock")
}

func TestNoInvariantOrFaultMeetsAPreemptedCriticalSection(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		var outer, inner sync.Mutex // which all nodes share
		var in, out, checks int
		for _, name := range []string{"a", "b"} {
			w.Node(name, func(*sim.Node) {
				for range 3 {
					go func() {
						for range 10 {
							outer.Lock()
							in++
							inner.Lock()
							out++
							inner.Unlock()
							outer.Unlock()
							time.Sleep(time.Millisecond)
						}
					}()
				}
			})
		}
		w.Invariant("balanced", func() error {
			if checks++; in != out {
				return fmt.Errorf("%d and %d", in, out)
			}
			return nil
		})
		w.Chaos(sim.Crashes | sim.Pauses)
		w.Sleep(time.Second)
		outer.Lock()
		defer outer.Unlock()
		if checks == 0 {
			w.Errorf("the invariant was never checked")
		}
	}, sim.Seeds(100))
}

func TestAnInvariantGoesPastALockThatIsHeldAcrossAWait(t *testing.T) {
	needOverlay(t)
	body := func(last int) func(*sim.World) {
		return func(w *sim.World) {
			var mu sync.Mutex
			value := new(0)
			onNode(w, "a", func() {
				mu.Lock()
				defer mu.Unlock()
				value = nil
				time.Sleep(time.Millisecond)
				value = new(1)
				time.Sleep(time.Millisecond)
				value = new(last)
			})
			w.Invariant("even", func() error {
				mu.Lock()
				defer mu.Unlock()
				if *value%2 != 0 {
					return fmt.Errorf("it is %d", *value)
				}
				return nil
			})
		}
	}
	sim.Run(t, body(2), sim.Seeds(5))
	wantText(t, mustFail(t, body(3)).Message, "it is 3")
}

func TestAGoroutinesDeathFailsItsRun(t *testing.T) {
	needOverlay(t)
	quiet := log.New(new(strings.Builder), "", 0)
	for want, die := range map[string]func(){
		"panic in a goroutine: corrupt": func() { panic("corrupt") },
		"nil pointer":                   func() { time.AfterFunc(time.Millisecond, func() { _ = *(*testing.T)(nil) }) },
		"os.Exit(1) was called":         func() { quiet.Fatal("corrupt") },
	} {
		f := mustFail(t, func(w *sim.World) {
			if w.Seed() == 7 {
				onNode(w, "a", die)
			}
		})
		wantText(t, f.Message+f.Detail+f.Trace+f.Replay+".", want, "goroutines_test.go", "FAIL", "7.")
	}
}

func TestAFatalErrorNamesItsSeed(t *testing.T) {
	needOverlay(t)
	out, _ := failInChild(t, func() {
		sim.Run(t, func(w *sim.World) {
			if w.Seed() == 3 {
				onNode(w, "a", new(sync.Mutex).Unlock)
			}
		})
	})
	if !regexp.MustCompile(`unlock of unlocked mutex\s+goroutine .*seed 3,`).MatchString(out) {
		t.Errorf("%.500s", out)
	}
}

func TestACrashComesBetweenAGoroutinesWrites(t *testing.T) {
	needOverlay(t)
	f := mustFail(t, func(w *sim.World) {
		w.Node("a", func(n *sim.Node) {
			names, _ := n.Disk().List()
			if len(names) == 1 && names[0] == "first" {
				w.Errorf("only the first file is there")
			}
			go func() {
				_ = disk.WriteFile(n.Disk(), "first", nil)
				_ = disk.WriteFile(n.Disk(), "second", nil)
			}()
		})
		w.Chaos(sim.Crashes)
	})
	wantText(t, f.Message, "only the first")
}

func TestANodeMadeOnAGoroutineIsSimulated(t *testing.T) {
	needOverlay(t)
	sim.Run(t, func(w *sim.World) {
		serve(w, "server", rpc.OnLoop, nil)
		done := make(chan error)
		onNode(w, "client", func() {
			node, err := rpc.NewNode(rpc.NewKey())
			if err == nil {
				err = echo(context.Background(), node, "server")
			}
			done <- err
		})
		if err := <-done; err != nil {
			w.Errorf("%v", err)
		}
	}, sim.Seeds(5))
}

func TestPlainGoTestNamesTheCommandForWhatItCannotSimulate(t *testing.T) {
	needPlain(t)
	for name, body := range map[string]func(*sim.World){
		"a goroutine that waits": func(w *sim.World) { onNode(w, "a", func() { time.Sleep(time.Second) }) },
		"a goroutine that calls": func(w *sim.World) {
			w.Client("a", func(ctx context.Context, node *rpc.Node) error {
				if w.Seed() == 7 {
					go func() { _ = echo(ctx, node, "a") }()
				}
				return nil
			})
		},
		"a sleep through a crash": func(w *sim.World) {
			a := w.Client("a", func(context.Context, *rpc.Node) error { time.Sleep(time.Second); return nil })
			w.Sleep(time.Millisecond)
			a.Crash()
			w.Sleep(time.Minute)
		},
		"a clock that jumps": func(w *sim.World) { w.Node("a", nil).JumpClock(time.Hour) },
		"clock faults":       func(w *sim.World) { w.Chaos(sim.Clocks | sim.Crashes) },
	} {
		t.Run(name, func(t *testing.T) {
			// Not even a test that must fail is satisfied by this.
			if out, again := failInChild(t, func() { sim.Run(t, body, sim.MustFail()) }); again != nil {
				wantText(t, out, "plain go test cannot simulate", "go tool rpcgen test")
			}
		})
	}
}
