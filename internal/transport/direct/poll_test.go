package direct

import (
	"testing"
	"testing/fstest"
	"time"
)

// polledShare returns the part of many waits that a Poller polls in, after it has had as many to settle.
// A wait takes longer if the reader sleeps.
func polledShare(lone, spare bool, takes func(i int) time.Duration) float64 {
	const waits, waking = 50_000, 40 * time.Microsecond
	var (
		p     Poller
		now   time.Duration
		count int
	)
	for i := range 2 * waits {
		p.Wrote(lone || i%4 != 0)
		if !p.expects() {
			continue
		}
		polls, took := p.mayPoll(now, func() bool { return spare }), takes(i)
		if !polls || took > pollTime {
			took += waking
		}
		p.waited(now, now+took, polls)
		if now += took; polls && i >= waits {
			count++
		}
	}
	return float64(count) / waits
}

func TestPollingIsOnlyForLoneCallsBackToBack(t *testing.T) {
	always := func(d time.Duration) func(int) time.Duration { return func(int) time.Duration { return d } }
	slowEvery := func(n int) func(int) time.Duration {
		return func(i int) time.Duration {
			if i%n == 0 {
				return time.Millisecond
			}
			return 10 * time.Microsecond
		}
	}
	for name, c := range map[string]struct {
		share, least, most float64
	}{
		"back to back":               {polledShare(true, true, always(10*time.Microsecond)), 1, 1},
		"with a rare pause":          {polledShare(true, true, slowEvery(50)), 1, 1},
		"with other calls in flight": {polledShare(false, true, always(10*time.Microsecond)), 0, 0},
		"without a spare processor":  {polledShare(true, false, always(10*time.Microsecond)), 0, 0},
		"far apart or far away":      {polledShare(true, true, always(500*time.Microsecond)), 0, 0},
		"just too slow":              {polledShare(true, true, always(150*time.Microsecond)), 0, 0.01},
		"on a slow machine":          {polledShare(true, true, always(70*time.Microsecond)), 1, 1},
		"on a busy machine":          {polledShare(true, true, slowEvery(3)), 0, 0.01},
	} {
		if c.share < c.least || c.share > c.most {
			t.Errorf("%s: it polls in %v of the waits, want %v to %v", name, c.share, c.least, c.most)
		}
	}
}

func TestQuotas(t *testing.T) {
	for _, c := range []struct {
		groups, file, content string
		want                  bool
	}{
		{"0::/\n", "cpu.max", "50000 100000\n", true},
		{"0::/\n", "cpu.max", "max 100000\n", false},
		{"0::/pods/a\n", "pods/cpu.max", "200000 100000\n", true},
		{"0::/pods/a\n", "pods/b/cpu.max", "200000 100000\n", false},
		{"3:cpuset:/\n2:cpu,cpuacct:/docker/a\n0::/\n", "cpu/cpu.cfs_quota_us", "50000\n", true},
		{"2:cpu,cpuacct:/\n", "cpu/cpu.cfs_quota_us", "-1\n", false},
		{"", "cpu.max", "50000 100000\n", false},
	} {
		root := fstest.MapFS{"proc/self/cgroup": {Data: []byte(c.groups)}, "sys/fs/cgroup/" + c.file: {Data: []byte(c.content)}}
		if got := hasQuota(root); got != c.want {
			t.Errorf("%+v: got %v", c, got)
		}
	}
}
