// Package wire encodes Go values in the protobuf wire format, without
// reflection.
//
// Programs use four of its names. A [Codec] marshals one type: mark a type
// Event with //rpcgen:message, and EventCodec() returns its codec. [Options]
// and [ErrTooLarge] concern the size limit. An [Unknown] field lets a struct
// pass on fields that it does not declare.
//
// The rest is what generated codecs are made of.
//
// # Limits
//
// A message has at most [Options.MaxSize] bytes and nests at most 10,000 deep;
// past either, encoding and decoding fail, so a pointer cycle is an error.
// Decoding any bytes takes time in proportion to their length and to the memory
// allocated, which is at most 8 times the size limit. What a type's own
// UnmarshalBinary or UnmarshalText method spends comes on top.
//
// # Go types in protobuf
//
// docs/types.md says which types can be sent. In a .rpc.proto they appear as follows:
//
//   - bool, string, float32 and float64 are bool, string, float and double. A complex
//     number is a message of real and imag.
//   - int8, int16 and int32 are int32, and int and int64 are int64. The unsigned types
//     follow the same pattern. A value that does not fit is a decoding error.
//   - Slices and arrays of bytes are bytes. Other slices and arrays are repeated
//     fields, and numbers are packed. An array of another length is a decoding error.
//   - A map is a map, or a repeated entry message if protobuf does not allow its key. A
//     NaN key is an error, and so are two keys that encode alike.
//   - A container directly inside another gets a wrapper message, such as StringList.
//   - A pointer is a field that is absent for nil. A nil element of a slice of pointers
//     is a message with only rpc_nil set.
//   - A time.Time, or a type defined as one, is a message of seconds, nanos and offset,
//     over its whole range. A time.Duration is an int64 of nanoseconds.
//   - A type with marshalers is bytes or string.
//   - A pointer to a protobuf message is bytes that hold the message, except that
//     Timestamp, Any and the like are declared by name. vtprotobuf methods are used if
//     present, and UTF-8 is then not checked.
//   - A union is a oneof, an any is an AnyValue, and an error inside a marked error is
//     a Cause.
//
// Other protobuf libraries cannot tell an empty slice or map from a nil one, or see the
// length of a net.IP. docs/wire.md says how those are written.
//
// # Struct fields
//
// The fields of a struct that is embedded by value, exported or not, count as the outer
// struct's own. One that is hidden by another field of the same name is sent too. An
// embedded pointer is an ordinary field. Blank fields are left out.
//
// The tags rpc:"critical" and rpc:"optional" are refused, because they lack the comma.
// For a field of that name, write rpc:"critical,".
//
// # Marshalers
//
// A field of a type with marshalers is not sent at all if it holds the zero value.
// big.Float uses its gob methods, which keep its precision. Methods that are promoted
// from an embedded field do not count, since they would drop the other fields.
//
// A type with neither binary nor text marshalers is sent field by field, unless it has
// hidden state, as Kubernetes' resource.Quantity does. It is then sent through the
// first pair that it has of Marshal and Unmarshal, MarshalJSON and UnmarshalJSON, or
// GobEncode and GobDecode. Another package's type has hidden state if it holds
// unexported fields that no inner type's methods take care of. A struct of your own
// package has it only if all its fields are unexported and untagged.
//
// # Other modules' types
//
// The directive "field" replaces any rpc tag that the field has. Name the struct that
// declares the field. You need not import its package, and if two packages have the
// same name, write the import path, as in k8s.io/api/core/v1.Pod.Status. An unexported
// field can only be left out. For example, oauth2.Token needs raw and expiryDelta left
// out, and so arrives without its Extra values. The directive cannot reach into a
// protobuf message or a type with marshalers, so convert such a type instead.
//
// The directive "convert" turns another package's named type, or a pointer to one, into
// any accepted type. The functions never see the zero value, which arrives as it is.
// Converting also suits a struct that keeps an unsupported value in an any, as
// x509.Certificate does with its key.
//
// # Unions and causes
//
// A generic member of a union must have the union's type parameters. Another package's
// struct that embeds a member is not a member.
//
// A marked error may hold errors in fields, slices and maps, and in the structs that it
// holds. Marked types nest up to 32 causes deep, and the causes of one error hold up to
// 4,096 of them. Past that, a cause keeps its code and its marked variables, and its
// text says which type was left behind. A peer whose version of the type lacks the
// field sends a nil cause.
//
// # Keeping part of a message
//
// A decoded value shares no memory with the bytes that it came from, so you can keep
// any part of it. Short strings of one message share allocations of at most 64 bytes,
// which is the most that one of them keeps alive. Each longer string, byte slice and
// protobuf message has an allocation of its own. As always in Go, a pointer to an
// element of a slice keeps the whole slice alive.
//
// # Stale stubs
//
// When a struct of your module gains a field or changes a tag, stubs that were
// generated earlier fail to compile. When another module's struct does, they compile,
// and encoding fails with the field's name if its value is not zero. A value of a
// union's new member is an encoding error too.
//
// A struct of your module is treated like another module's if the stubs cannot spell
// out its definition. That happens if it is in another package and has unexported
// fields, or if it leaves out an array, whose length may depend on the architecture.
// Conversely, the stubs do spell out another module's anonymous struct if it is
// recursive or identical to one of your own, so the build fails if it gains a field.
//
// # Build constraints
//
// Generated code carries the constraints of its declaration, and those of the types
// that it sends from the same package, whether they come from a go:build line, a file's
// name or cgo. One run generates for all of them, and they share one lock. Types from
// other packages are read as the current platform has them, so do not send one whose
// fields differ between platforms, such as syscall.Stat_t.
package wire
