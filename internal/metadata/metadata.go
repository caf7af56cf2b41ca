// Package metadata encodes the keys and values that go with a request or response,
// and carries those of outgoing calls in contexts.
package metadata

import (
	"slices"
	"strings"

	"github.com/rpcgen/rpcgen/internal/frame"
)

// Metadata is a list of fields in which each value follows its key.
const (
	keyField   = 1
	valueField = 2
	// headerEndField, in a reply's metadata, follows the pairs that are its header.
	headerEndField = 3
	// pairOverhead is the most that the tags and lengths of a key and its value take.
	pairOverhead = 8
)

// Typical is enough bytes for the metadata of a call that carries a W3C traceparent and no more.
const Typical = 72

// Append adds a pair.
func Append(b []byte, key, value string) []byte {
	return frame.AppendBytes(frame.AppendBytes(b, keyField, strings.ToLower(key)), valueField, value)
}

// Replace returns a copy of b with one value for key.
func Replace(b []byte, key, value string) []byte {
	replaced := make([]byte, 0, len(b)+len(key)+len(value)+pairOverhead)
	Each(b, func(k, v []byte) {
		if string(k) != key {
			replaced = frame.AppendBytes(frame.AppendBytes(replaced, keyField, k), valueField, v)
		}
	})
	return Append(replaced, key, value)
}

// EndHeader returns a copy of b whose pairs count as the header of a reply.
func EndHeader(b []byte) []byte { return frame.AppendNumber(slices.Clip(b), headerEndField, 1) }

// Each stops at a malformed field: what precedes it is still good.
func Each(b []byte, visit func(key, value []byte)) {
	var key []byte
	_ = frame.Fields(b, func(f frame.Field) {
		switch f.Number {
		case keyField:
			key = f.Bytes
		case valueField:
			visit(key, f.Bytes)
		}
	})
}

// Decode returns the values by key. They all share one allocation.
func Decode(b []byte) (decoded map[string][]string) {
	var (
		text strings.Builder
		key  string
	)
	text.Grow(len(b))
	_ = frame.Fields(b, func(f frame.Field) { // as in Each
		from := text.Len()
		text.Write(f.Bytes)
		switch s := text.String()[from:]; f.Number {
		case keyField:
			key = s
		case valueField:
			if decoded == nil {
				decoded = map[string][]string{}
			}
			decoded[key] = append(decoded[key], s)
		}
	})
	return decoded
}

// Split divides the metadata of a reply at the end of its header.
func Split(b []byte) (_, _ map[string][]string) {
	var header, trailer []byte
	_ = frame.Fields(b, func(f frame.Field) { // as in Each
		switch f.Number {
		case headerEndField:
			header, trailer = append(header, trailer...), nil
		case keyField, valueField:
			trailer = frame.AppendBytes(trailer, byte(f.Number), f.Bytes)
		}
	})
	return Decode(header), Decode(trailer)
}
