package frame

import "encoding/binary"

// Cut parses the first frame of b into f, and returns what follows it. It
// reports false if b does not start with a whole frame.
func (f *Frame) Cut(b []byte) (rest []byte, ok bool) {
	if len(b) < prefixSize {
		return nil, false
	}
	end := prefixSize + int(binary.LittleEndian.Uint32(b)>>8)
	if end > len(b) || f.parse(Kind(b[0]), b[prefixSize:end]) != nil {
		return nil, false
	}
	return b[end:], true
}
