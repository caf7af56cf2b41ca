package reflection

import (
	"encoding"
	"net/netip"
	"net/url"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protowire"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// The keys of JSON objects that hold what JSON or the schema cannot say.
const (
	rawKey       = "@base64"
	textKey      = "@text"
	pointerKey   = "@pointer" // a pointer to a value that shows as null
	unknownKey   = "@unknown"
	convertedKey = "@converted" // a value that is not zero, but that a user's function turns into null
)

// tags are reserved: a user's own JSON that starts with one is shown escaped.
var tags = []string{rawKey, textKey, pointerKey, convertedKey}

// A slot is a field, or an element of one, with the Go shape of what it holds.
type slot struct {
	*schema.Field
	shape string
}

func slotOf(f *schema.Field) slot { return slot{f, f.Shape()} }

// body returns the slot of one of the method's messages.
func (m *Method) body(part schema.Part) slot {
	f := &schema.Field{Label: schema.Single, Type: schema.Nested, Message: m.Bodies[part], Detail: m.Details[part]}
	if f.Message.Kind == schema.Proto && f.Message.Name != schema.NoRequest {
		f.Detail = schema.ProtoDetail + f.Message.Name
	}
	return slotOf(f)
}

// bracket cuts "[inside]rest" or "map[inside]rest".
func bracket(shape string) (inside, rest string) {
	start, depth := strings.IndexByte(shape, '[')+1, 1
	for i := start; i < len(shape); i++ {
		switch shape[i] {
		case '[':
			depth++
		case ']':
			if depth--; depth == 0 {
				return shape[start:i], shape[i+1:]
			}
		}
	}
	return "", shape
}

// element returns the slot of a list's elements, and an array's length or else -1.
func (s slot) element() (_ slot, length int) {
	inside, rest := bracket(s.shape)
	length, err := strconv.Atoi(inside)
	if err != nil {
		length = -1
	}
	return slot{s.Field, rest}, length
}

func (s slot) entry() (key, value slot) {
	inside, rest := bracket(s.shape)
	return slot{s.Message.Fields[0], inside}, slot{s.Message.Fields[1], rest}
}

// wrapped returns the field that holds the value, if the slot's message is there only for that.
func (s slot) wrapped() (slot, bool) {
	if m := s.Message; m != nil && m.Kind == schema.Wrapper && len(m.Fields) == 1 {
		return slotOf(m.Fields[0]), true
	}
	return s, false
}

func (s slot) pointer() bool { return strings.HasPrefix(s.shape, "*") }

// leaf is the shape behind any pointer.
func (s slot) leaf() string { return strings.TrimLeft(s.shape, "*") }

func (s slot) proto() (name string, ok bool) {
	return strings.CutPrefix(s.leaf(), schema.ProtoDetail)
}

// marshals reports whether the Go type encodes itself, so that its zero value is unknown here.
func (s slot) marshals() bool {
	return strings.HasPrefix(s.leaf(), "text") || strings.HasPrefix(s.leaf(), "binary")
}

// plainBytes reports whether the Go type is a slice of bytes, which may be nil or empty.
func (s slot) plainBytes() bool { return s.leaf() == "bytes" }

// holdsJSON reports whether the Go type travels as its own JSON.
func (s slot) holdsJSON() bool { return strings.HasPrefix(s.leaf(), "text-json") }

// conversions counts the //rpcgen:convert functions that the value goes through.
func (s slot) conversions() int {
	if inner, ok := strings.CutPrefix(s.leaf(), "converted("); ok {
		return 1 + slot{s.Field, inner}.conversions()
	}
	return 0
}

// converts reports whether the slot's message is that of a converted value, and not a wrapper around one.
func (s slot) converts() bool {
	inner, wraps := s.wrapped()
	return wraps && s.conversions() > inner.conversions()
}

func (s slot) isCause() bool { return s.leaf() == "error" }

func (s slot) isIP() bool { return s.leaf() == "text.net.IP" }

// byteLength returns the N of a [N]byte, or -1.
func (s slot) byteLength() int {
	_, length := slot{s.Field, s.leaf()}.element()
	return length
}

func (s slot) wireType() protowire.Type { return protowire.Type(s.Type.WireType()) }

// nilMessage stands for a nil pointer where leaving a field out cannot.
var nilMessage = protowire.AppendVarint(protowire.AppendTag(nil, schema.NilNumber, protowire.VarintType), 1)

// A readable is a type of the standard library that travels as bytes, and is known by its text.
type readable interface {
	encoding.BinaryMarshaler
	encoding.BinaryUnmarshaler
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}

type readableURL struct{ url.URL }

func (u *readableURL) MarshalText() ([]byte, error)    { return u.MarshalBinary() }
func (u *readableURL) UnmarshalText(text []byte) error { return u.UnmarshalBinary(text) }

func (s slot) readable() readable {
	switch s.leaf() {
	case "binary.netip.Addr":
		return new(netip.Addr)
	case "binary.netip.AddrPort":
		return new(netip.AddrPort)
	case "binary.netip.Prefix":
		return new(netip.Prefix)
	case "binary.url.URL":
		return new(readableURL)
	}
	return nil
}
