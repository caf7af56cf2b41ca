package sim

import (
	"math/bits"
	"sync/atomic"
	"time"
)

// All arithmetic here is on integers, so that a seed means the same on every processor.

const golden = 0x9e3779b97f4a7c15

// scramble is the finalizer of SplitMix64.
func scramble(x uint64) uint64 {
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}

// mix extends the hash h with values.
func mix(h uint64, values ...uint64) uint64 {
	for _, v := range values {
		h = scramble(scramble(h+golden) ^ v)
	}
	return h
}

// hashOf is FNV-1a.
func hashOf[S string | []byte](s S) uint64 {
	h := uint64(14695981039346656037)
	for i := range len(s) {
		h = (h ^ uint64(s[i])) * 1099511628211
	}
	return h
}

func bit(set bool) uint64 {
	if set {
		return 1
	}
	return 0
}

// An rng is a source of random numbers. Each link, process and fault has its
// own, so that taking one fault out of a run disturbs little else.
type rng struct{ state atomic.Uint64 }

func newRNG(seed uint64, purpose string, of ...uint64) *rng {
	s := new(rng)
	s.state.Store(mix(mix(seed, hashOf(purpose)), of...))
	return s
}

func (s *rng) Uint64() uint64 { return scramble(s.state.Add(golden)) }

func (s *rng) below(n int) int { return int(s.between(0, int64(n-1))) }

func (s *rng) oneIn(n int) bool { return s.below(n) == 0 }

func (s *rng) between(low, high int64) int64 {
	offset, _ := bits.Mul64(s.Uint64(), uint64(high-low+1))
	return low + int64(offset)
}

// spread makes every doubling from low to high equally likely.
func spread[N int | time.Duration](s *rng, low, high N) N {
	if high <= low {
		return low
	}
	top := s.between(int64(bits.Len64(uint64(low))), int64(bits.Len64(uint64(high))))
	return N(s.between(max(int64(low), 1<<top>>1), min(int64(high), 1<<top-1)))
}
