package lazy

import (
	"fmt"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"
)

var duration = new(durationpb.Duration).ProtoReflect().Type()

func wantEncoding(t *testing.T, m *Message, want string) {
	t.Helper()
	if got, err := proto.Marshal(m); string(got) != want || proto.Size(m) != len(want) || err != nil {
		t.Errorf("got %q, %v; want %q", got, err, want)
	}
}

func TestCodecsOnlyCopy(t *testing.T) {
	m, arrived := New(duration, []byte("\x08\x09")), []byte("\x10\x02\x08\x01") // a decoder would put these in order
	if err := proto.Unmarshal(arrived, m); err != nil {
		t.Fatal(err)
	}
	clear(arrived)
	wantEncoding(t, m, "\x10\x02\x08\x01")
}

func TestFieldsCanBeReadAndChanged(t *testing.T) {
	m := New(duration, []byte("\x08\x01"))
	if !proto.Equal(m, &durationpb.Duration{Seconds: 1}) || !strings.Contains(fmt.Sprint(m), "seconds") {
		t.Errorf("got %v", m)
	}
	m.ProtoReflect().Set(duration.Descriptor().Fields().ByName("seconds"), protoreflect.ValueOfInt64(3))
	if err := (proto.UnmarshalOptions{Merge: true}).Unmarshal([]byte("\x10\x02"), m); err != nil {
		t.Fatal(err)
	}
	wantEncoding(t, m, "\x08\x03\x10\x02")
	if err := protojson.Unmarshal([]byte(`"7s"`), m); err != nil {
		t.Fatal(err)
	}
	wantEncoding(t, m, "\x08\x07")
}

func TestAMessageThatWasSeenInPartGoesNoFurther(t *testing.T) {
	m := New(duration, []byte("\x08\x01\x10"))
	m.ProtoReflect().GetUnknown()
	if got, err := m.Bytes(); err == nil {
		t.Errorf("got %q", got)
	}
}

func TestAReusableMessageHoldsOnlyItsLatestEncoding(t *testing.T) {
	m := Reusable(duration)
	for _, arrived := range []string{"\x08\x01\x10\x02", "", strings.Repeat("\x08\x03", 1<<10), "\x08\x04"} {
		if err := proto.Unmarshal([]byte(arrived), m); err != nil {
			t.Fatal(err)
		}
		wantEncoding(t, m, arrived)
	}
}
