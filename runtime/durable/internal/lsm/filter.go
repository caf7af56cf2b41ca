package lsm

import "hash/crc32"

// A filter is a Bloom filter of one block's keys, with ten bits for each. It is wrong about one absent key in a hundred.
type filter []byte

const probes = 6

func hashOf(key []byte) uint32 { return crc32.Checksum(key, castagnoli) }

func newFilter(hashes []uint32) filter {
	f := make(filter, len(hashes)*10/8+1)
	for _, hash := range hashes {
		for probe := range probes {
			at, bit := f.locate(hash, probe)
			f[at] |= bit
		}
	}
	return f
}

func (f filter) mayHave(hash uint32) bool {
	for probe := range probes {
		if at, bit := f.locate(hash, probe); f[at]&bit == 0 {
			return false
		}
	}
	return true
}

func (f filter) locate(hash uint32, probe int) (at uint64, bit byte) {
	const odd = 0x9e3779b97f4a7c15
	mixed := (uint64(hash)<<8 | uint64(probe)) * odd
	mixed = (mixed ^ mixed>>32) * odd >> 32
	return mixed >> 3 % uint64(len(f)), 1 << (mixed & 7)
}
