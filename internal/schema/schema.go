// Package schema describes the messages of a method and decides whether two
// descriptions can talk to each other. The generator asks that of a lock and
// the code that succeeds it, and peers ask it of each other.
package schema

// A Signature describes one method.
type Signature struct {
	Name   string
	OneWay bool

	// Bodies holds the method's messages by Part, nil where it has none.
	// Request is never nil.
	Bodies [4]*Message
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

// A Message describes a protobuf message. Messages may refer to each other in cycles.
type Message struct {
	Name   string // unique within a service; holds no white space
	Kind   Kind
	Fields []*Field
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
	// Proto is declared in a .proto file, where only numbers count.
	Proto Kind = 'n'
)

// A Field describes one field of a message.
type Field struct {
	Name    string
	Number  int32
	Label   Label
	Type    Type
	Message *Message // for the types Nested and Group

	// Detail tells apart Go types that share a protobuf type, such as "int8" and
	// "*int32". It holds no white space, and is not compared with a Proto message.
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
