package frame

import (
	"bytes"
	"encoding/hex"
	"errors"
	"io"
	"math"
	"reflect"
	"strings"
	"testing"
	"testing/iotest"
)

var samples = []Frame{
	{Kind: Ping, Payload: []byte{}},
	{Kind: Call, ID: 3, Method: 1, Window: 2, Timeout: 1000, Metadata: []byte("md"), Payload: []byte("hi")},
	{Kind: Part, ID: 1, Size: 1 << 20, Payload: bytes.Repeat([]byte("x"), 300_000)},
	{
		Kind: 200, ID: math.MaxUint64, Method: math.MaxUint64, Window: math.MaxUint64, Timeout: math.MaxUint64,
		Size: math.MaxUint64, Flags: math.MaxUint64, Metadata: make([]byte, 20_000), Status: make([]byte, 20_000), Payload: []byte{},
	},
}

func TestFramesSurviveAnyCutOfTheStream(t *testing.T) {
	var stream []byte
	for _, f := range samples {
		before := len(stream)
		if stream = f.Append(stream); len(stream)-before > f.MaxEncodedSize() {
			t.Errorf("a frame took %d bytes, over its bound of %d", len(stream)-before, f.MaxEncodedSize())
		}
	}
	for _, cut := range []func(io.Reader) io.Reader{iotest.OneByteReader, iotest.HalfReader, iotest.DataErrReader} {
		r := NewReader(cut(bytes.NewReader(stream)))
		var got Frame
		for i, want := range samples {
			if err := r.Read(&got); err != nil || !reflect.DeepEqual(got, want) {
				t.Fatalf("frame %d differs: %v", i, err)
			}
		}
		if err := r.Read(&got); !errors.Is(err, io.EOF) {
			t.Errorf("at the end: %v", err)
		}
	}
}

// The same bytes are the example in docs/wire.md.
func TestTheEncodingIsFixed(t *testing.T) {
	const want = "040f0000030801100218e80732026d64006869"
	if got := hex.EncodeToString(samples[1].Append(nil)); got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}

func TestUnknownFieldsAreSkipped(t *testing.T) {
	body := append(AppendNumber(AppendBytes(AppendNumber([]byte{7}, 14, 5), 15, "later"), fieldSize, 9), 0, 'p')
	var f Frame
	if err := f.parse(Call, body); err != nil || f.ID != 7 || f.Size != 9 || string(f.Payload) != "p" {
		t.Errorf("got %+v, %v", f, err)
	}
}

func TestADeclaredLengthReservesNothing(t *testing.T) {
	r := NewReader(strings.NewReader("\x04\x00\x00\x40 and little else"))
	if err := r.Read(new(Frame)); !errors.Is(err, io.EOF) || len(r.buffer) > quietBuffer {
		t.Errorf("%v, with a buffer of %d", err, len(r.buffer))
	}
	err := NewReader(strings.NewReader("\x04\x01\x00\x40")).Read(new(Frame))
	if err == nil || !strings.Contains(err.Error(), "4194305") {
		t.Errorf("an oversized frame gave %v", err)
	}
}

func FuzzReader(f *testing.F) {
	f.Add(samples[1].Append(samples[0].Append(nil)))
	f.Fuzz(func(t *testing.T, stream []byte) {
		r := NewReader(bytes.NewReader(stream))
		for got := new(Frame); r.Read(got) == nil; {
			encoded := got.Append(nil)
			var again Frame
			if err := NewReader(bytes.NewReader(encoded)).Read(&again); err != nil || !bytes.Equal(again.Append(nil), encoded) {
				t.Fatalf("%+v came back as %+v: %v", got, again, err)
			}
		}
		if len(r.buffer) > 2*max(len(stream), quietBuffer) {
			t.Fatalf("%d bytes took a buffer of %d", len(stream), len(r.buffer))
		}
	})
}
