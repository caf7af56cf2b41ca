package wire_test

import (
	"bytes"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

// listCodec is the codec of a message whose field 1 is a packed list.
func listCodec[E int8 | int32 | uint32 | int64 | uint64]() wire.Codec[[]E] {
	return wire.NewCodec(
		func(b []byte, list []E, o wire.Options) (_ []byte, err error) {
			e := wire.NewEncoder(b, o)
			defer e.Recover(&err)
			return e.Finish(wire.AppendInts(e, b, 1, list))
		},
		func(b []byte, o wire.Options) (list []E, err error) {
			d := wire.NewDecoder(b, o)
			for d.Next() {
				wire.ReadInts(d, &list)
			}
			err = wire.Finish(d, &list, "1:list")
			return list, err
		})
}

func packed(payload []byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, 1, protowire.BytesType), payload)
}

func TestPackedIntegersMatchProtobuf(t *testing.T) {
	r, codec := rand.New(rand.NewPCG(1, 2)), listCodec[uint64]()
	for range 3000 {
		// Each list has numbers of one range of widths.
		least := r.IntN(65)
		most := least + r.IntN(65-least)
		list := make([]uint64, 1+r.IntN(200))
		var payload []byte
		for i := range list {
			list[i] = r.Uint64() >> (least + r.IntN(most-least+1))
			payload = protowire.AppendVarint(payload, list[i])
		}
		want := packed(payload)
		if got, err := codec.Append(make([]byte, 0, r.IntN(2*len(want))), list, wire.Options{}); err != nil || !bytes.Equal(got, want) {
			t.Fatalf("encoding %v:\ngot  %x, %v\nwant %x", list, got, err, want)
		}
		if got, err := codec.Unmarshal(want); err != nil || !slices.Equal(got, list) {
			t.Fatalf("decoding:\ngot  %v, %v\nwant %v", got, err, list)
		}
	}
}

// FuzzPackedIntegers compares the decoder with one that reads a byte at a time.
func FuzzPackedIntegers(f *testing.F) {
	padding := make([]byte, 80)
	for _, fault := range [][]byte{
		{0x80, 0x02},
		protowire.AppendVarint(nil, 1<<32),
		protowire.AppendVarint(nil, 1<<64-1),
		append(bytes.Repeat([]byte{0xff}, 9), 2),
		append(bytes.Repeat([]byte{0x80}, 10), 0),
		append(bytes.Repeat([]byte{0x80}, 70), 0),
	} {
		for _, at := range []int{0, 5, 60} {
			f.Add(slices.Concat(padding[:at], fault, padding))
		}
	}
	f.Fuzz(func(t *testing.T, payload []byte) {
		comparePacked[int8](t, payload)
		comparePacked[int32](t, payload)
		comparePacked[uint32](t, payload)
		comparePacked[int64](t, payload)
	})
}

func comparePacked[E int8 | int32 | uint32 | int64](t *testing.T, payload []byte) {
	var want []E
	valid := true
	for rest := payload; len(rest) > 0; {
		x, n := protowire.ConsumeVarint(rest)
		if valid = n > 0 && uint64(E(x)) == x; !valid {
			want = nil
			break
		}
		want, rest = append(want, E(x)), rest[n:]
	}
	if got, err := listCodec[E]().Unmarshal(packed(payload)); (err == nil) != valid || !slices.Equal(got, want) {
		t.Fatalf("got %T %[1]v, %v; want %v, valid: %v", got, err, want, valid)
	}
}
