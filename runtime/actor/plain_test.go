package actor

import (
	"encoding/json"
	"errors"
	"reflect"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/runtime/wire"
)

type part struct {
	Name  string
	Sizes []float64
	Count *int16
}

type assembly struct {
	ID          uint8
	Data, Empty []byte
	Main        part
	Spare, None *part
	Parts       []part
	Optional    []*part
	Names       [][]string
	Pair        [2]part
}

func newAssembly() assembly {
	p := func(n int16) part { return part{"part", []float64{1.5, float64(n)}, &n} }
	return assembly{
		ID: 7, Data: []byte("data"), Main: p(1), Spare: new(p(2)),
		Parts: []part{p(3), p(4)}, Optional: []*part{nil, new(p(5))}, Names: [][]string{{"a"}, nil, {"b", "c"}},
		Pair: [2]part{p(6), p(7)},
	}
}

// wipe zeroes all that v refers to.
func wipe(v reflect.Value) {
	switch v.Kind() {
	case reflect.Pointer:
		if !v.IsNil() {
			wipe(v.Elem())
		}
	case reflect.Slice, reflect.Array:
		for i := range v.Len() {
			wipe(v.Index(i))
		}
	case reflect.Struct:
		for i := range v.NumField() {
			wipe(v.Field(i))
		}
	}
	v.SetZero()
}

var errCodecUsed = errors.New("the codec was used")

func kindWithoutCodec[M any]() *kind[M] {
	return newKind("test", wire.NewCodec(func([]byte, M, wire.Options) ([]byte, error) { return nil, errCodecUsed }, nil))
}

func TestACopySharesNothing(t *testing.T) {
	sent := newAssembly()
	sent.Empty, sent.Names[1] = make([]byte, 0, 8), []string{}
	got := sent
	codec := wire.NewCodec(
		func(b []byte, v assembly, _ wire.Options) ([]byte, error) {
			data, err := json.Marshal(v)
			return append(b, data...), err
		},
		func(data []byte, _ wire.Options) (v assembly, err error) {
			err = json.Unmarshal(data, &v)
			return v, err
		})
	if err := newKind("test", codec).detach(&got); err != nil {
		t.Fatal(err)
	}
	wipe(reflect.ValueOf(&sent).Elem())
	want := newAssembly()
	if want.Empty, want.Names[1] = []byte{}, []string{}; !reflect.DeepEqual(got, want) || cap(got.Empty) > 0 {
		t.Errorf("got %+v, want %+v", got, want)
	}
}

func TestAPlainValueIsCopiedByAssignment(t *testing.T) {
	type plain struct {
		From  Ref[int]
		Names [2]string
		Ratio float64
	}
	k, union := kindWithoutCodec[plain](), kindWithoutCodec[any]()
	union.members.Store(&[]member{newMember(reflect.TypeFor[plain]()), newMember(nil)})
	boxed := any(plain{Ratio: 1})
	allocations := testing.AllocsPerRun(10, func() {
		if err := errors.Join(k.detach(&plain{Names: [2]string{"a", "b"}}), union.detach(&boxed), union.detach(new(any))); err != nil {
			t.Error(err)
		}
	})
	if allocations > 0 {
		t.Errorf("the copies took %v allocations", allocations)
	}
}

func wantCodec[M any](t *testing.T, msg M) {
	t.Helper()
	if err := kindWithoutCodec[M]().detach(&msg); !errors.Is(err, errCodecUsed) {
		t.Errorf("a %T was copied without its codec", msg)
	}
}

func TestTheCodecCopiesWhatIsNotPlain(t *testing.T) {
	type list struct{ Next *list }
	type omitting struct {
		Cache []byte `rpc:"-"`
	}
	wantCodec(t, list{})
	wantCodec(t, struct {
		Cache int `rpc:"-"`
	}{})
	wantCodec(t, [1]struct{ At time.Time }{})
	wantCodec(t, []byte{})
	wantCodec(t, new(int))
	wantCodec(t, []omitting{})
	wantCodec(t, []time.Time{})
	wantCodec(t, map[string]int{})
	wantCodec(t, [1000][]byte{})
	wantCodec(t, struct{ Rest wire.Unknown }{})
	wantCodec(t, wrapperspb.String("text"))

	// Sharing lets a small value stand for a message over the size limit.
	row := make([]byte, maxPlainSize/2)
	wantCodec(t, [][]byte{row, row, row})
}

func TestStringsCountTowardsTheSizeLimit(t *testing.T) {
	long := strings.Repeat("x", maxPlainSize)
	wantCodec(t, slices.Repeat([]string{long}, 64))
	wantCodec(t, slices.Repeat([]part{{Name: long}}, 64))
	all := [64]string(slices.Repeat([]string{long}, 64))
	wantCodec(t, all)
	type nested struct {
		ID    uint8
		Pairs [2]struct{ Short, Long string }
	}
	var deep nested
	deep.Pairs[1].Long = strings.Repeat("x", maxPlainText+1)
	wantCodec(t, deep)

	union := kindWithoutCodec[any]()
	union.members.Store(&[]member{newMember(reflect.TypeOf(all)), newMember(reflect.TypeOf(deep))})
	if err := union.detach(new(any(deep))); !errors.Is(err, errCodecUsed) {
		t.Error("a long string deep in a member of a union was not given to the codec")
	}
	if err := union.detach(new(any(all))); !errors.Is(err, errCodecUsed) {
		t.Error("a long member of a union was not given to the codec")
	}
	if err := union.detach(new(any([64]string{long}))); err != nil {
		t.Error(err)
	}
}

func TestACustomizedCodecCopiesEverything(t *testing.T) {
	type amount struct{ milli int64 }
	flat := newKind("test", wire.Customized(kindWithoutCodec[amount]().codec))
	if err := flat.detach(&amount{1}); !errors.Is(err, errCodecUsed) || flat.flat {
		t.Error("a struct was copied without its codec")
	}
	union := newKind("test", wire.Customized(kindWithoutCodec[any]().codec))
	union.members.Store(&[]member{newMember(reflect.TypeFor[amount]())})
	if err := union.detach(new(any(amount{1}))); !errors.Is(err, errCodecUsed) {
		t.Error("a member of a union was copied without its codec")
	}
}
