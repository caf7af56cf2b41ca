package idl

import (
	"go/token"
	"strconv"
	"strings"
)

// A Type is a Go type together with its encoding. Following Key and Elem always
// ends: every cycle passes through a [Message].
type Type struct {
	Kind Kind

	// Go spells the type. It is often a named type, so values need converting
	// to and from the basic type that Kind suggests. It is nil for a [Tuple],
	// and for a hidden type: one that the generated package reaches through a
	// foreign struct's fields but cannot name. A hidden message is never
	// recursive, never a union and never a body.
	Go GoType

	Bits    int      // Int, Uint: 8, 16, 32, 64, or 0 for int and uint. Float: 32, 64. Complex: 64, 128
	Len     int64    // Array, ByteArray
	Key     *Type    // Map
	Elem    *Type    // Pointer, Nullable, Slice, Array, Map
	Message *Message // Nested
	Proto   *ProtoMessage

	// Marshal and Unmarshal name the methods of a Binary or Text type.
	Marshal, Unmarshal string

	// Format tells apart the pairs of methods that only a type with hidden state
	// travels through: "marshal" and "gob" for Binary, and "json" for Text.
	Format string

	// Library names a Binary or Text type from another module, as "netip.Addr".
	// The module's own types go unnamed, so that they can be renamed and moved.
	Library string

	// Notation is set if people write the type otherwise than as its Kind suggests.
	Notation Notation

	// HoldsLock says that go vet objects to copying a value of the type.
	HoldsLock bool
}

// A Kind says how a value is encoded.
//
// A single kind takes exactly one occurrence of a field. The others, Pointer,
// Slice, Array and Map, take any number, and so appear only as the type of a
// [Field]; anywhere else the model has put a [Wrapper] around them.
//
// An absent field decodes as Go's zero value, and a field that holds the zero
// value is not written (-0.0 is not zero; a Nested value is zero when its
// encoding is empty). An empty slice or map is not zero; package wire says how it is
// written. Elements, union members and what a Pointer points to are
// always written.
type Kind uint8

// The single kinds, then the others.
const (
	Bool     Kind = iota + 1
	Int           // int32 up to 32 bits, else int64: no zigzag. A value that does not fit is a decoding error
	Uint          // uint32 up to 32 bits, else uint64. A value that does not fit is a decoding error
	Float         // float or double
	Duration      // int64 of nanoseconds
	String        // string, with any bytes
	Bytes         // bytes; a slice whose element type is byte itself

	// ByteArray is bytes of exactly Len; another length is a decoding error.
	ByteArray

	// Binary is bytes from MarshalBinary and Text a string from MarshalText.
	// Either method of a pair may have a pointer receiver. A value that is not
	// zero is written even if its bytes are empty.
	Binary
	Text

	// Time is time.Time or a type defined from it, as the message
	// {int64 seconds = 1; int32 nanos = 2; sint64 offset = 3}: Unix time and the
	// zone's seconds east of UTC. The empty message is the Unix epoch; the zero
	// value is IsZero with no offset.
	Time

	// Complex is the message {real = 1; imag = 2}, of floats or doubles.
	Complex

	// Any is an interface without methods, as wire.AppendAny writes it.
	Any

	// Cause is an error inside a marked error, as stub.AppendCause writes it.
	Cause

	// Nested is the message that Type.Message describes.
	Nested

	// Proto is a pointer to a protobuf message, which encodes itself. As the
	// type of a field, nil is absent. Elsewhere it stands inside a Nullable,
	// except as the body of a .proto method, where nil is the empty message.
	Proto

	// Nullable is a pointer where absence cannot stand for nil: an element, a map
	// key or value, a union member or a body. Nil is a message that holds only the
	// field 2^29-2, set to true; any other value is written as Elem. Elem is
	// the Nested [Struct] pointed to, or a Proto, which is the same pointer.
	Nullable

	// Pointer is absent when nil, and otherwise one occurrence of Elem, a single kind.
	Pointer

	// Slice is a repeated Elem, a single kind. Bool, Int, Uint, Float and
	// Duration are written packed, and read packed or not.
	Slice

	// Array is like Slice. Any count but Len or none is a decoding error.
	Array

	// Map is a repeated message {Key = 1; Elem = 2} of single kinds, whatever
	// the key. A missing key or value is the zero value.
	Map
)

// A Message is a protobuf message whose codec is generated. Within a file there
// is one Message for each Go type and form, apart from requests and responses.
type Message struct {
	Name string // schema name: an ASCII identifier, unique within the file
	Form Form
	Doc  string
	Pos  token.Position

	// Go is the type of the values that the message encodes; see Type.Go.
	Go GoType

	// GoName is the public struct to declare for a Tuple of several results.
	GoName string

	// Fields is in declaration order, which need not be that of the numbers.
	Fields []*Field

	// Unknown selects a Struct's wire.Unknown field, as Field.Path does, or is nil.
	Unknown []string

	// Trimmed says that a directive leaves out a field of a Struct.
	Trimmed bool

	// ConvertTo and ConvertFrom name the package's functions for a Converted.
	ConvertTo, ConvertFrom string

	// Stubs must notice when a Struct, or a struct that it embeds, has changed.
	// Definitions lists those that the stubs can spell out, for the compiler to check.
	// If any cannot be, Layout has the Fields of a wire.Layout, which checks at run time.
	Definitions []Definition
	Layout      *string
}

// A Definition is a named struct and the struct type that it is defined as, tags included.
type Definition struct{ Go, Struct GoType }

// A Form says how a message's fields relate to its Go value.
type Form uint8

const (
	// Struct is a Go struct. The fields of structs embedded by value count as its own.
	Struct Form = iota + 1

	// Tuple is a struct that the generator declares for parameters or results,
	// with a field Path[0] of type Type.Go for each Field. With none it is struct{}.
	Tuple

	// Wrapper has one field, whose value is the message's Go value itself.
	Wrapper

	// Union is a sealed interface, as a oneof: each field's type is a single kind
	// and one of the dynamic types. Nil is the empty message. Encoding another
	// dynamic type is an error, and so is decoding an unknown field.
	Union

	// Converted has one field, whose value is what ConvertTo makes of the Go value.
	// The zero value is not converted: it is absent, or else like the nil of a [Nullable].
	Converted
)

// A Field is one field of a message.
type Field struct {
	Name   string // schema name: an ASCII identifier
	Number int32  // set by the lock
	Type   *Type
	Doc    string
	Pos    token.Position

	// Path holds the selectors that lead from a Struct or Tuple to the value:
	// {"Base", "ID"} for v.Base.ID. None of the steps is a pointer.
	Path []string

	GoName   string // the Go field, parameter or union member, for diagnostics; may be ""
	Owner    string // the Go struct that declares the field, for diagnostics: "Item" or "model.Item"
	Pinned   bool   // a tag or directive chose Name
	Critical bool   // a peer that does not know the field refuses a value that has it set; see Marker
	Optional bool   // a tag or directive says that an older peer may lose it
	Foreign  bool   // declared in another module, where the user cannot tag it

	// Directive is what //rpcgen:field calls a Foreign field, such as "oauth2.Token.Expiry".
	Directive string
}

// Marker returns what announces a critical field: its number, a colon and its name.
// A message lists the markers of the critical fields that it holds in the field
// 2^29-1. A decoder fails on one that it does not know, even if it keeps unknown fields.
func (f *Field) Marker() string { return strconv.Itoa(int(f.Number)) + ":" + f.Name }

// A ProtoMessage is a message whose Go type a protobuf compiler generated.
type ProtoMessage struct {
	FullName string // "google.protobuf.Timestamp"
	File     string // "google/protobuf/timestamp.proto"
	Struct   GoType // the type pointed to
}

// A GoType spells a type in the generated package: its terms, one after
// another, are the source text. Aliases are kept by name, and the tags of
// anonymous structs are included.
type GoType []GoTerm

// A GoTerm is a piece of source text, or a name declared in a package.
type GoTerm struct {
	Text string

	// Path and Package are the import path and the name of the package that
	// declares Text, which may be the generated package. Otherwise they are "".
	Path, Package string
}

// Named spells the type name in the package with the given path and name.
func Named(path, pkg, name string) GoType {
	return GoType{{Text: name, Path: path, Package: pkg}}
}

// String spells t with every name qualified by its package's name.
func (t GoType) String() string {
	var b strings.Builder
	for _, term := range t {
		if term.Package != "" {
			b.WriteString(term.Package + ".")
		}
		b.WriteString(term.Text)
	}
	return b.String()
}

// A Notation says how people write a type whose encoding hides that. It is no
// part of the lock or the schema, so a type may gain or lose one at any time.
type Notation string

// The notations: through MarshalText and UnmarshalText, through MarshalJSON and
// UnmarshalJSON, and as the JSON that a json.RawMessage holds.
const (
	TextNotation    Notation = "Text"
	JSONNotation    Notation = "JSON"
	RawJSONNotation Notation = "RawJSON"
)
