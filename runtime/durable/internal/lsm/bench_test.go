package lsm_test

import (
	"fmt"
	"math/rand/v2"
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/durable/internal/record"
)

func heap() float64 {
	var stats runtime.MemStats
	runtime.GC()
	runtime.ReadMemStats(&stats)
	return float64(stats.HeapAlloc) / (1 << 20)
}

// BenchmarkAMillionRecords has one caller make commits of 64 changes, with values of 100 bytes, on a real disk.
func BenchmarkAMillionRecords(b *testing.B) {
	const records, batch = 1_000_000, 64
	key := func(n int) string { return fmt.Sprintf("account/%012d", int64(n)*387_420_489%records) } // scattered
	for b.Loop() {
		files, empty := must(disk.Dir(b.TempDir())), heap()
		store, stop, err := start(b, files, 4<<20, 4<<10)
		if err != nil {
			b.Fatal(err)
		}
		var slowest time.Duration
		measure := func(unit string, commits int, condition uint64, pick func(i int) int) {
			began, changes, value := time.Now(), make([]record.Change, batch), []byte(strings.Repeat("v", 100))
			for i := range commits {
				for j := range changes {
					changes[j] = record.Change{Key: key(pick(i*batch + j)), If: condition, Action: record.Put, Value: value}
				}
				sent := time.Now()
				if outcome := must(store.Commit(b.Context(), changes)); outcome.Unmet != nil {
					b.Fatal(outcome)
				}
				slowest = max(slowest, time.Since(sent))
			}
			b.ReportMetric(float64(commits)/time.Since(began).Seconds(), unit)
		}
		measure("inserts-commits/s", records/batch, record.Absent, func(i int) int { return i })
		measure("cold-commits/s", 2000, record.Present, func(i int) int { return i })
		measure("hot-commits/s", 3000, record.Present, func(i int) int { return i % 1000 })
		b.ReportMetric(slowest.Seconds()*1000, "slowest-ms")
		b.ReportMetric(heap()-empty, "heap-MiB")

		began := time.Now()
		for range 20_000 {
			k := key(rand.N(records))
			must(store.List(b.Context(), k, k+"\x00", 1))
		}
		b.ReportMetric(20_000/time.Since(began).Seconds(), "reads/s")

		stop()
		began = time.Now()
		if _, stop, err = start(b, files, 4<<20, 4<<10); err != nil {
			b.Fatal(err)
		}
		b.ReportMetric(time.Since(began).Seconds()*1000, "reopen-ms")
		stop()
	}
}
