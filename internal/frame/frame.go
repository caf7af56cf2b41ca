// Package frame reads and writes the frames of the wire protocol, which
// docs/wire.md specifies.
package frame

import (
	"encoding/binary"
	"errors"
)

// MaxSize bounds a frame's body. Only descriptions of methods and lists of
// services come near it: messages are cut into far smaller parts.
const MaxSize = 4 << 20

const prefixSize = 4 // the kind, then the body's length in 3 bytes

// A Kind says what a frame does. A receiver skips kinds that it does not know.
type Kind uint8

// The kinds of frame.
const (
	Hello    Kind = iota + 1 // opens a connection
	Route                    // names the queue that a service's calls join
	Declare                  // numbers a method and describes it
	Call                     // starts a call
	Reply                    // ends a call
	Cancel                   // abandons a call
	Credit                   // returns request bytes to a window
	Part                     // a leading piece of a large message
	Body                     // the last piece of a large request
	Item                     // a stream's item, or its last piece
	End                      // the clean end of a request stream
	More                     // returns item bytes to a stream
	Ping                     // shows life on a transport that does not
	Away                     // asks for no new calls
	Last                     // no new call will follow
	Started                  // every call before Last has started
	Bye                      // the sender has no calls left, in or out
	Header                   // response metadata ahead of a stream's items
	Budget                   // how many bytes the receiver may have waiting at the sender
	Blocked                  // a stream's next item is over the budget
	Probe                    // looks for handlers that wait for each other
	Stuck                    // a loop is stuck, or has recovered
	Pause                    // asks that a method's calls wait, or go on
	Join                     // opens a road, which is a TCP connection for one lane, or asks for one
	Detour                   // the lane's next frames come by a road
	Return                   // they come by its own stream again, starting with some that are repeated
	Received                 // how many bytes have come by a road
)

// Flags of a frame.
const (
	// Expired marks a Cancel that a deadline caused, an Away that the connection's age
	// did, or a Probe that follows a long wait.
	Expired = 1 << iota
	// Contended marks a Call that waited for credit, or left while others did.
	Contended
	// Movable marks a Call that another member can take, if the loop here is stuck.
	Movable
	// Wanted marks a More that answers Blocked.
	Wanted
	// Unread marks a stream's Reply whose items count against the budget until a Cancel answers it.
	Unread
	// Compress marks a Call whose response and items should be compressed.
	Compress
)

// A Frame's fields other than Kind, ID and Payload are sent only when set.
type Frame struct {
	Kind     Kind
	ID       uint64
	Method   uint64
	Window   uint64
	Timeout  uint64 // microseconds
	Size     uint64
	Flags    uint64
	Inflated uint64 // the size of a message that is sent compressed
	Metadata []byte
	Status   []byte
	Payload  []byte
}

const (
	fieldMethod = iota + 1
	fieldWindow
	fieldTimeout
	fieldSize
	fieldFlags
	fieldMetadata
	fieldStatus
	fieldInflated
)

// ErrMalformed reports bytes that are not a frame or a list of fields.
var ErrMalformed = errors.New("malformed frame")

// MaxEncodedSize is at least what Append adds.
func (f *Frame) MaxEncodedSize() int {
	const numbers = 9 * (1 + binary.MaxVarintLen64)
	return prefixSize + numbers + len(f.Metadata) + len(f.Status) + len(f.Payload)
}

// Append appends f's encoding to b.
func (f *Frame) Append(b []byte) []byte { return f.AppendBefore(b, 0) }

// AppendBefore is Append for a frame whose payload goes on with so many bytes, which the caller must send next.
func (f *Frame) AppendBefore(b []byte, more int) []byte {
	start := len(b)
	b = binary.AppendUvarint(append(b, byte(f.Kind), 0, 0, 0), f.ID)
	b = AppendNumber(b, fieldMethod, f.Method)
	b = AppendNumber(b, fieldWindow, f.Window)
	b = AppendNumber(b, fieldTimeout, f.Timeout)
	b = AppendNumber(b, fieldSize, f.Size)
	b = AppendNumber(b, fieldFlags, f.Flags)
	b = AppendNumber(b, fieldInflated, f.Inflated)
	if len(f.Metadata) > 0 {
		b = AppendBytes(b, fieldMetadata, f.Metadata)
	}
	if len(f.Status) > 0 {
		b = AppendBytes(b, fieldStatus, f.Status)
	}
	b = append(append(b, 0), f.Payload...)
	binary.LittleEndian.PutUint32(b[start:], uint32(len(b)+more-start-prefixSize)<<8|uint32(f.Kind))
	return b
}

// parse fills f from a frame's body, which f's slices then point into.
func (f *Frame) parse(kind Kind, body []byte) error {
	id, n := binary.Uvarint(body)
	if n <= 0 {
		return ErrMalformed
	}
	*f = Frame{Kind: kind, ID: id}
	for body = body[n:]; len(body) > 0; {
		if body[0] == 0 {
			f.Payload = body[1:]
			return nil
		}
		var field Field
		if body = field.read(body); body == nil {
			break
		}
		switch field.Number {
		case fieldMethod:
			f.Method = field.Value
		case fieldWindow:
			f.Window = field.Value
		case fieldTimeout:
			f.Timeout = field.Value
		case fieldSize:
			f.Size = field.Value
		case fieldFlags:
			f.Flags = field.Value
		case fieldInflated:
			f.Inflated = field.Value
		case fieldMetadata:
			f.Metadata = field.Bytes
		case fieldStatus:
			f.Status = field.Bytes
		}
	}
	return ErrMalformed
}
