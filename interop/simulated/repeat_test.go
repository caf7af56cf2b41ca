package simulated

import (
	"flag"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strconv"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/sim"
)

var (
	seeds     = flag.Int("seeds", 24, "how many seeds each library must pass and repeat")
	freshSeed = flag.Int("fresh", 0, "run only this `seed`, and print its digest")
)

var libraries = []struct {
	name string
	body func(*sim.World)
}{{"hashicorp", hashicorpRaft}, {"etcd", etcdRaft}, {"grpc", grpcGo}, {"http", netHTTP}}

func firstSeed() int { return must(strconv.Atoi(flag.Lookup("sim.first").Value.String())) }

// runSeed makes one run in this process, which must pass.
func runSeed(t *testing.T, body func(*sim.World), seed int) sim.Report {
	t.Helper()
	defer func(before int) { check(flag.Set("sim.first", fmt.Sprint(before))) }(firstSeed())
	check(flag.Set("sim.first", fmt.Sprint(seed)))
	return sim.Run(t, body, sim.Seeds(1), sim.Recheck(0), sim.OneProcess())
}

// Each seed runs three times, with GOMAXPROCS 1, 2 and 8: twice here, and once as the first run of a new process.
func TestLibrariesPassAndRepeat(t *testing.T) {
	needOverlay(t)
	defer runtime.SetDefaultGOMAXPROCS()
	for _, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			if *freshSeed != 0 {
				fmt.Printf("digest %x\n", runSeed(t, library.body, *freshSeed).Digest)
				return
			}
			digests, faults := map[uint64]bool{}, 0
			for seed := firstSeed(); seed < firstSeed()+*seeds; seed++ {
				procs := func(run int) int { return []int{1, 2, 8}[(seed+run)%3] }
				runtime.GOMAXPROCS(procs(0))
				once := runSeed(t, library.body, seed)
				runtime.GOMAXPROCS(procs(1))
				if again := runSeed(t, library.body, seed); again.Digest != once.Digest {
					t.Fatalf("seed %d gives the digest %x, and then %x", seed, once.Digest, again.Digest)
				}
				fresh := exec.CommandContext(t.Context(), os.Args[0], "-test.run=^"+t.Name()+"$", fmt.Sprint("-fresh=", seed))
				fresh.Env = append(os.Environ(), fmt.Sprint("GOMAXPROCS=", procs(2)))
				if out, err := fresh.CombinedOutput(); err != nil || !strings.Contains(string(out), fmt.Sprintf("digest %x\n", once.Digest)) {
					t.Fatalf("seed %d gives the digest %x, but a new process says (%v):\n%s", seed, once.Digest, err, out)
				}
				digests[once.Digest] = true
				faults += once.Faults
			}
			if len(digests) != *seeds || faults < *seeds {
				t.Errorf("%d seeds gave only %d different runs, with %d faults", *seeds, len(digests), faults)
			}
		})
	}
}

func TestLibrariesLeaveNothingBehind(t *testing.T) {
	needOverlay(t)
	for _, library := range libraries {
		t.Run(library.name, func(t *testing.T) {
			// The first batch fills the tables and caches that a process keeps.
			batch := func() (goroutines int, heap int64) {
				sim.Run(t, library.body, sim.Seeds(*seeds), sim.Recheck(0), sim.OneProcess())
				runtime.GC()
				runtime.GC() // for what pools and finalizers have kept
				var memory runtime.MemStats
				runtime.ReadMemStats(&memory)
				return runtime.NumGoroutine(), int64(memory.HeapAlloc)
			}
			goroutines, heap := batch()
			goroutinesAfter, heapAfter := batch()
			t.Logf("goroutines: %d, then %d; heap: %d KiB, then %d KiB", goroutines, goroutinesAfter, heap>>10, heapAfter>>10)
			// A goroutine of the last run may still be on its way out.
			if goroutinesAfter > goroutines+2 || heapAfter > heap+256<<10 {
				t.Errorf("%d more runs have left something behind", *seeds)
			}
		})
	}
}
