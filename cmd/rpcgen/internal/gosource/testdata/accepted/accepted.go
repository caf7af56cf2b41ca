// Package accepted holds a field of every kind, with its model in a comment.
package accepted

import (
	"context"
	"iter"
	"math/big"
	"net/netip"
	"sync"
	"time"

	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource/testdata/library"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A directive may be shown in a comment:
//
//	//rpcgen:service
//
// rpcgen: it is prose, too, that opens with the tool's name.

//rpcgen:message
type Kinds struct {
	Small   int8                                          // Int8
	Wait    time.Duration                                 // Duration
	Day     Date                                          // Time
	Z       complex64                                     // Complex64
	Blob    []byte                                        // Bytes
	Octets  []Octet                                       // Slice(Uint8)
	Digest  [4]byte                                       // ByteArray
	Grid    [2][]bool                                     // Array(Wrapper(Slice(Bool)))
	Twice   **string                                      // Pointer(Wrapper(Pointer(String)))
	Leaves  []*Leaf                                       // Slice(Nullable(Struct(Text)))
	Times   []*time.Time                                  // Slice(Wrapper(Pointer(Time)))
	ByLeaf  map[Leaf][]byte                               // Map(Struct(Text) Bytes)
	Tree    Tree                                          // Slice(Wrapper(Slice(Wrapper)))
	Addr    netip.Addr                                    // MarshalBinary netip.Addr
	Serial  *big.Int                                      // Pointer(MarshalText big.Int)
	Ratio   big.Float                                     // GobEncode big.Float
	Code    Code                                          // MarshalText
	Dated   struct{ time.Time }                           // Struct(Time)
	Stamp   *timestamppb.Timestamp                        // google.protobuf.Timestamp
	Ranges  []*descriptorpb.DescriptorProto_ReservedRange // Slice(Nullable(google.protobuf.DescriptorProto.ReservedRange))
	Row     library.Row                                   // Struct(Created Key)
	Derived Derived                                       // Struct(Leaf.Text Text extra sent)
	Shape   library.Shape                                 // Union(Nullable(Struct(Radius)))
	Maybe   Option[int]                                   // Union(Struct(Value) Nullable(Struct(Value)))
}

type (
	Date  time.Time
	Octet byte
	Leaf  struct{ Text string }
	Tree  []Tree
	Code  struct{ text string }
	extra struct{ N int }
)

func (c Code) MarshalText() ([]byte, error)  { return []byte(c.text), nil }
func (c *Code) UnmarshalText(b []byte) error { c.text = string(b); return nil }

type Derived struct {
	Leaf
	Text string
	*extra
	sent    int          `rpc:"sent,critical"`
	mu      sync.Mutex   `rpc:"-"`
	client  *StoreClient `rpc:"-"`
	unknown wire.Unknown
}

//rpcgen:union
type Option[T any] interface{ isOption(T) }

type Some[T any] struct{ Value T }

func (Some[T]) isOption(T) {}

// caller embeds a type that is yet to be generated, and is no member of any union.
type caller struct{ *StoreClient }

type Tagged[T any] struct{}

//rpcgen:message
type Spellings struct {
	Record library.Record // library.Record
	Items  []struct {
		*Leaf
		Done chan<- func(...int) error `rpc:"-"`
	} // []struct{*accepted.Leaf; Done chan<- (func(...int) (error)) `rpc:"-"`}
	Tagged Tagged[map[rune]any] // accepted.Tagged[map[rune]any]
}

//rpcgen:error
var (
	ErrFull  = context.Canceled
	ErrEmpty = context.DeadlineExceeded
)

//rpcgen:error
type Conflict struct{ Key string }

func (*Conflict) Error() string { return "conflict" }

// Store keeps things.
//
//rpcgen:service
type Store interface {
	library.Health
	Sum(_ context.Context, _ bool, HTTPPorts, userIDs []int, 数 int, rest ...Leaf) (total, _ int, err error)
	//rpcgen:oneway
	//rpcgen:name Poke
	Touch(context.Context) error
	Pipe(ctx context.Context, in iter.Seq2[string, error], n int) iter.Seq2[*Leaf, error]
}
