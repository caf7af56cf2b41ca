package lsm

import (
	"encoding/binary"
	"hash/crc32"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const (
	magic      = "rds"
	format     = 1
	headerSize = 16
)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// A place is where a frame starts. The header's checksum covers it, so that a frame is valid nowhere else.
type place struct {
	file   string
	offset int64
}

func (p place) damaged() error {
	return rpc.Errorf(rpc.DataLoss, "the store's file %s is damaged at byte %d", p.file, p.offset)
}

func (p place) checksum(header []byte) uint32 {
	return crc32.Update(crc32.Checksum([]byte(p.file), castagnoli)^uint32(p.offset), castagnoli, header[:12])
}

// newFrame returns room for a header, to which entries are appended.
func newFrame() []byte { return make([]byte, headerSize) }

// seal fills in a frame's header.
func (p place) seal(frame []byte) []byte {
	copy(frame, magic)
	frame[3] = format
	binary.LittleEndian.PutUint32(frame[4:], uint32(len(frame)-headerSize))
	binary.LittleEndian.PutUint32(frame[8:], crc32.Checksum(frame[headerSize:], castagnoli))
	binary.LittleEndian.PutUint32(frame[12:], p.checksum(frame))
	return frame
}

func (p place) hasHeader(data []byte) bool {
	return len(data) >= headerSize && string(data[:3]) == magic && binary.LittleEndian.Uint32(data[12:]) == p.checksum(data)
}

// open returns the contents of the frame with which data starts.
func (p place) open(data []byte) ([]byte, error) {
	if !p.hasHeader(data) {
		return nil, p.damaged()
	}
	if data[3] > format {
		return nil, rpc.Errorf(rpc.FailedPrecondition, "the store's file %s has format %d, and this release reads only up to %d", p.file, data[3], format)
	}
	size, body := uint64(binary.LittleEndian.Uint32(data[4:])), data[headerSize:]
	if size > uint64(len(body)) || crc32.Checksum(body[:size], castagnoli) != binary.LittleEndian.Uint32(data[8:]) {
		return nil, p.damaged()
	}
	return body[:size], nil
}

// entries returns all those of a frame's contents.
func (p place) entries(body []byte) (all []entry, err error) {
	for len(body) > 0 {
		var e entry
		if body = e.decode(body); body == nil {
			return nil, p.damaged()
		}
		all = append(all, e)
	}
	return all, nil
}

// An entry is a record, or the tombstone of one.
type entry struct {
	key, value []byte
	version    uint64
	// hides is the size of the record that the older tables have for this key, or zero. So a merge
	// knows how much it would free, and a tombstone goes as soon as it has met its record.
	hides   uint64
	deleted bool
}

// size is about what the entry takes in a file, and never zero.
func (e *entry) size() uint64 { return uint64(len(e.key) + len(e.value) + 6) }

// void reports whether the entry says nothing.
func (e *entry) void() bool { return e.deleted && e.hides == 0 }

func (e *entry) appendTo(b []byte) []byte {
	length := uint64(len(e.value)) << 1
	if e.deleted {
		length = 1
	}
	for _, n := range [...]uint64{uint64(len(e.key)), length, e.version, e.hides} {
		b = binary.AppendUvarint(b, n)
	}
	return append(append(b, e.key...), e.value...)
}

// decode points e into b, and returns the rest of b, or nil if it is malformed.
func (e *entry) decode(b []byte) []byte {
	var numbers [4]uint64
	for i := range numbers {
		n, width := binary.Uvarint(b)
		if width <= 0 {
			return nil
		}
		numbers[i], b = n, b[width:]
	}
	key, value := numbers[0], numbers[1]>>1
	if key > uint64(len(b)) || value > uint64(len(b))-key {
		return nil
	}
	e.key, e.value = b[:key], b[key:key+value]
	e.deleted, e.version, e.hides = numbers[1]&1 == 1, numbers[2], numbers[3]
	return b[key+value:]
}
