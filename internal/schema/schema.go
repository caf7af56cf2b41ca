// Package schema describes the messages of a method and decides whether two
// descriptions can talk to each other. The generator asks that of a lock and
// the code that succeeds it, and peers ask it of each other.
package schema

import (
	"slices"

	"github.com/rpcgen/rpcgen/internal/protofield"
)

// A Signature describes one method.
type Signature struct {
	Name   string
	OneWay bool

	// Bodies holds the method's messages by Part, nil where it has none.
	// Request is never nil.
	Bodies [4]*Message

	// Details says more of a body's Go type, as Field.Detail does.
	Details [4]string
}

// A Part is one of the messages that a call exchanges.
type Part uint8

// The parts of a call. In and Out are the items of its streams.
const (
	Request Part = iota
	Response
	In
	Out
)

// String returns the part's name in lower case.
func (p Part) String() string {
	return [...]string{"request", "response", "in", "out"}[p]
}

// NoRequest names the empty Request before the stream of a .proto method. No
// protobuf name has parentheses.
const NoRequest = "(none)"

// Field numbers that mean the same in every Struct.
const (
	EmptyNumber    = 1<<29 - 3 // names a slice or map field that is empty and not nil
	NilNumber      = 1<<29 - 2 // marks a nil pointer
	CriticalNumber = 1<<29 - 1 // announces a critical field
)

// A Message describes a protobuf message. Messages may refer to each other in cycles.
type Message struct {
	Name   string // unique within a service; holds no white space
	Kind   Kind
	Fields []*Field
}

// Reachable returns the given messages, except nil ones, and all that their fields lead to, once each.
func Reachable(roots ...*Message) (all []*Message) {
	seen := map[*Message]bool{nil: true}
	for queue := slices.Clone(roots); len(queue) > 0; queue = queue[1:] {
		if m := queue[0]; !seen[m] {
			seen[m], all = true, append(all, m)
			for _, f := range m.Fields {
				queue = append(queue, f.Message)
			}
		}
	}
	return all
}

// A Kind says what identifies the fields of a message.
type Kind byte

const (
	// Struct fields must agree in both name and number.
	Struct Kind = 's'
	// Union is a Struct of which one field is set.
	Union Kind = 'u'
	// Params fields may be renamed, but a name cannot move to another number.
	Params Kind = 'p'
	// Wrapper is a Struct made up to hold a value, with fields that never change.
	Wrapper Kind = 'w'
	// Time is the Struct that carries a time.Time.
	Time Kind = 't'
	// Any is the Union that carries a Go any, with fields that never change. Each is
	// named after its type, as "int8_value", and "number_value" is a json.Number.
	Any Kind = 'a'
	// Proto is declared in a .proto file. Its fields may be renamed, and carry no Detail.
	Proto Kind = 'n'
	// Enum is like Proto, with the values of an enum for fields.
	Enum Kind = 'e'
)

// A Field describes one field of a message.
type Field struct {
	Name    string
	Number  int32
	Label   Label
	Type    Type
	Message *Message // for the types Nested and Group
	Enum    *Message // for an Int32 that a .proto file declares as an enum

	// Detail tells apart Go types that share a protobuf type, such as "int8" and
	// "*int32". It is "" where it would say no more than Label and Type, holds no
	// white space or colon, and is not compared with a Proto message.
	//
	// A type that encodes itself is "binary", "text", "binary-marshal", "binary-gob" or
	// "text-json", then a dot and its name if it is another module's. A Wrapper around
	// what a user's function made is "converted(shape)", and a wrapped cause is "error".
	Detail string
}

// A Label says how often a field occurs.
type Label byte

// The labels. A Map is a repeated message with a key numbered 1 and a value numbered 2.
const (
	Single   Label = '1'
	Repeated Label = 'r'
	Map      Label = 'm'
)

// A Type is a protobuf type, by its name in a .proto file. An enum is an Int32.
type Type string

// The types.
const (
	Bool     Type = "bool"
	Int32    Type = "int32"
	Int64    Type = "int64"
	Uint32   Type = "uint32"
	Uint64   Type = "uint64"
	Sint32   Type = "sint32"
	Sint64   Type = "sint64"
	Fixed32  Type = "fixed32"
	Fixed64  Type = "fixed64"
	Sfixed32 Type = "sfixed32"
	Sfixed64 Type = "sfixed64"
	Float    Type = "float"
	Double   Type = "double"
	String   Type = "string"
	Bytes    Type = "bytes"
	Nested   Type = "message"
	Group    Type = "group"
)

// Scalar reports whether t is a known type other than Nested and Group.
func (t Type) Scalar() bool { return t == String || t == Bytes || t.Packable() }

// Packable reports whether repeated values of t can share one occurrence of a field.
func (t Type) Packable() bool {
	switch t {
	case Bool, Int32, Int64, Uint32, Uint64, Sint32, Sint64, Fixed32, Fixed64, Sfixed32, Sfixed64, Float, Double:
		return true
	}
	return false
}

// WireType returns how one value of t is encoded.
func (t Type) WireType() protofield.Type {
	switch t {
	case Fixed32, Sfixed32, Float:
		return protofield.Fixed32
	case Fixed64, Sfixed64, Double:
		return protofield.Fixed64
	case String, Bytes, Nested, Group:
		return protofield.Bytes
	}
	return protofield.Varint
}

// ProtoDetail opens the name, within a Detail, of a protobuf message declared as Bytes.
const ProtoDetail = "proto."

// IsMap reports whether f is a map whose entry has both a key and a value.
func (f *Field) IsMap() bool { return f.Label == Map && f.Message != nil && len(f.Message.Fields) == 2 }

// Shape returns the field's type in a notation like Go's, down to but not into structs.
func (f *Field) Shape() string {
	if f.Detail != "" {
		return f.Detail
	}
	switch {
	case f.IsMap():
		return "map[" + f.Message.Fields[0].element() + "]" + f.Message.Fields[1].element()
	case f.Label != Single:
		return "[]" + f.element()
	}
	return f.element()
}

func (f *Field) element() string {
	switch {
	case f.Type == Float:
		return "float32"
	case f.Type == Double:
		return "float64"
	case f.Type != Nested:
		return string(f.Type)
	case f.Message.Kind == Union:
		return "union"
	case f.Message.Kind == Time:
		return "time"
	case f.Message.Kind == Any:
		return "any"
	}
	return "struct"
}

// Message returns a message with a field for each body, so that whole methods can be compared.
func (s *Signature) Message() *Message {
	m := &Message{Kind: Wrapper}
	for i, body := range s.Bodies {
		if body == nil {
			continue
		}
		m.Fields = append(m.Fields, &Field{
			Name: Part(i).String(), Number: int32(i + 1), Label: Single, Type: Nested, Message: body, Detail: s.Details[i],
		})
		if body.Kind == Proto {
			m.Kind = Proto
		}
	}
	return m
}

// Shape names the kind of call: "unary", "one-way", "server stream" and so on.
func (s *Signature) Shape() string {
	switch in, out := s.Bodies[In] != nil, s.Bodies[Out] != nil; {
	case s.OneWay:
		return "one-way"
	case in && out:
		return "bidirectional stream"
	case in:
		return "client stream"
	case out:
		return "server stream"
	}
	return "unary"
}
