package wire_test

import (
	"bytes"
	"errors"
	"testing"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

func TestSizeLimitIsExact(t *testing.T) {
	codec, list := listCodec[int64](), make([]int64, 100)
	const size = 102
	data, err := codec.Append([]byte("header"), list, wire.Options{MaxSize: size})
	if err != nil {
		t.Fatal(err)
	}
	data = data[len("header"):]
	if _, err := codec.Decode(data, wire.Options{MaxSize: size}); err != nil {
		t.Error(err)
	}
	if _, err := codec.Append(nil, list, wire.Options{MaxSize: size - 1}); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("encoding: got %v, want ErrTooLarge", err)
	}
	if _, err := codec.Decode(data, wire.Options{MaxSize: size - 1}); !errors.Is(err, wire.ErrTooLarge) {
		t.Errorf("decoding: got %v, want ErrTooLarge", err)
	}
}

func TestMarshalResultsAreIndependent(t *testing.T) {
	codec := listCodec[int64]()
	first, _ := codec.Marshal([]int64{1})
	second, _ := codec.Marshal([]int64{2})
	if !bytes.Equal(first, packed([]byte{1})) || !bytes.Equal(second, packed([]byte{2})) {
		t.Errorf("got %x and %x", first, second)
	}
}

func TestOtherPanicsGoOn(t *testing.T) {
	codec := wire.NewCodec(func(b []byte, _ int, o wire.Options) (_ []byte, err error) {
		e := wire.NewEncoder(b, o)
		defer e.Recover(&err)
		panic("in a marshaler")
	}, nil)
	defer func() {
		if r := recover(); r != "in a marshaler" {
			t.Errorf("recovered %v", r)
		}
	}()
	_, err := codec.Marshal(0)
	t.Errorf("Marshal returned %v", err)
}

func TestEmptySkipsFieldsButNotFaults(t *testing.T) {
	data := packed([]byte("field"))
	if _, err := wire.Empty().Unmarshal(data); err != nil {
		t.Error(err)
	}
	if _, err := wire.Empty().Unmarshal(data[:4]); err == nil {
		t.Error("decoded a message that is cut short")
	}
}
