package value

import (
	"errors"
	"reflect"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/structpb"
	"google.golang.org/protobuf/types/known/wrapperspb"
)

type (
	inserted struct{ key string }
	removed  struct{ key string }
	date     time.Time
	list     struct{ next *list }
)

type everything struct {
	on      bool
	small   int8
	large   uint64
	ratio   float32
	wait    time.Duration
	raw     []byte
	pair    [2]string
	nested  map[inserted][]*int
	changes []any
	day     date
	unset   int
}

func frozen[T any](t *testing.T, v T) string {
	t.Helper()
	s, err := Freeze(&v)
	if err != nil {
		t.Fatal(err)
	}
	return s
}

func TestCopiesAreEqualAndSeparate(t *testing.T) {
	original := everything{
		on: true, small: -128, large: 1 << 63, ratio: 0.1, wait: time.Second, raw: []byte{0xff}, pair: [2]string{"", "\n"},
		nested:  map[inserted][]*int{{"b"}: {nil, new(7)}, {"a"}: nil},
		changes: []any{inserted{"k"}, &removed{"k"}, 3, nil},
		unset:   0,
		day:     date(time.Date(1960, 1, 2, 3, 4, 5, 6, time.UTC)),
	}
	s := frozen(t, original)
	if duplicate := Thaw[everything](s); !reflect.DeepEqual(duplicate, original) {
		t.Errorf("got %+v", duplicate)
	}
	*original.nested[inserted{"b"}][1] = 8
	const want = `{on: true, small: -128, large: 9223372036854775808, ratio: 0.1, wait: 1s, raw: "\xff", pair: ["", "\n"], ` +
		`nested: {{key: "a"}: [], {key: "b"}: [nil, 7]}, changes: [inserted{key: "k"}, removed{key: "k"}, int(3), nil], ` +
		`day: 1960-01-02T03:04:05.000000006Z}`
	if got := Format[everything](s); got != want {
		t.Errorf("got  %s\nwant %s", got, want)
	}
}

func TestEquality(t *testing.T) {
	now := time.Now()
	for i, c := range []struct {
		a, b  any
		equal bool
	}{
		{[]int(nil), []int{}, true},
		{map[int]int(nil), map[int]int{}, true},
		{map[int]int{1: 1, 2: 2, 3: 3}, map[int]int{3: 3, 2: 2, 1: 1}, true},
		{now, now.In(time.FixedZone("", 3600)), true},
		{[]string{"ab", ""}, []string{"a", "b"}, false},
		{inserted{"k"}, removed{"k"}, false},
		{(*int)(nil), new(0), false},
		{map[int]int{1: 0}, map[int]int{}, false},
	} {
		if (frozen(t, c.a) == frozen(t, c.b)) != c.equal {
			t.Errorf("case %d: equal should be %v", i, c.equal)
		}
	}
}

func TestMessagesAreTheirFields(t *testing.T) {
	used, fresh := structpb.NewStringValue("x"), structpb.NewStringValue("x")
	proto.Size(used) // fills its caches
	if frozen(t, used) != frozen(t, fresh) || !proto.Equal(Thaw[*structpb.Value](frozen(t, used)), fresh) {
		t.Error("equal messages differ")
	}
	if got := Format[*wrapperspb.Int32Value](frozen(t, wrapperspb.Int32(4))); got != "{Value: 4}" {
		t.Error(got)
	}
}

func TestWhatCannotBeCopiedIsRefused(t *testing.T) {
	cycle := &list{}
	cycle.next = cycle
	for want, v := range map[string]any{
		"a func()":  struct{ f func() }{},
		"a cycle":   cycle,
		"an error":  []error{errors.ErrUnsupported},
		"whose key": map[*int]bool{},
	} {
		if _, err := Freeze(&v); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}
