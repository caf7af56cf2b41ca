// Package refused marks each line that must be reported, with words from the report.
package refused

import (
	"context"
	"iter"
	"sync"
	"time"

	"google.golang.org/protobuf/types/known/emptypb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource/testdata/library"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

//rpcgen:message
type Fields struct {
	Queue    map[string][]chan int // want field Fields.Queue: chan int is a channel
	Hook     func()                // want is a function
	Lines    iter.Seq[string]      // want is not a stream here
	Cause    error                 // want send its text as a string
	Value    any                   // want //rpcgen:union
	Address  uintptr               // want is an address
	hidden   int                   // want send it with the tag `rpc:"hidden"`
	Zone     *time.Location        // want time.Location has unexported fields
	Private  library.Private       // want Fields.Private.Inner.count
	Again    []library.Private     // want Fields.Again.Inner.count
	Shadowed library.Shadowed      // want another of the same name hides
	Lazy     library.Lazy          // want library.Lazy has unexported fields
	Linked   library.Linked        // want core.Chain cannot be named
	Token    library.Token         // want word, a member of union library.Token, is unexported
	Half     Half                  // want has MarshalText but no UnmarshalText
	ByValue  ByValue               // want give it a pointer receiver
	Message  emptypb.Empty         // want use *emptypb.Empty
	Defined  Defined               // want lacks its methods
	Missing  Missing               // want undefined: Missing
	Later    StoreStatResult       // want send one of your own
	Sized    [missing]int          // want missing
	Keyed    map[Listed]bool       // want which cannot be hashed
	Empty    Lonely                // want union Lonely has no members
	Nested   Nested

	sync.Mutex // want sync.Mutex has unexported fields

	A       int `rpc:"a-b"`    // want not an identifier
	B       int `rpc:",eager"` // want unknown option "eager"
	C       int `rpc: "-"`     // want malformed tag
	D       int `rpc:"same"`
	E       int `rpc:"same"` // want which field D has too
	Unknown wire.Unknown
	Second  wire.Unknown   // want already keeps unknown fields in Unknown
	Many    []wire.Unknown // want plain field
}

type Nested struct {
	Done chan bool // want (reached through Fields.Nested)
}

type Defined *emptypb.Empty

type Half int

func (Half) MarshalText() ([]byte, error) { return nil, nil }

type ByValue map[string]int

func (ByValue) MarshalBinary() ([]byte, error) { return nil, nil }
func (ByValue) UnmarshalBinary([]byte) error   { return nil }

//rpcgen:union
type Listed interface{ isListed() }

type List []int

func (List) isListed() {}

type Callback func() // want union Listed, member Callback

func (Callback) isListed() {}

//rpcgen:union
type Lonely interface{ isLonely() }

//rpcgen:union
type Open interface{ Area() float64 } // want not sealed

type Guarded struct {
	mu sync.Mutex `rpc:"-"`
}

//rpcgen:service
type Methods interface {
	NoContext(key string) error                                        // want must take a context.Context first
	NoError(ctx context.Context) string                                // want must return an error last
	TwoContexts(ctx, other context.Context) error                      // want parameter other: a context cannot be sent
	TwoStreams(ctx context.Context, a, b iter.Seq2[int, error]) error  // want more than one stream
	StreamAndError(ctx context.Context) (iter.Seq2[int, error], error) // want return the iter.Seq2 alone
	Pairs(ctx context.Context, pairs iter.Seq2[int, int]) error        // want is not a stream here
	Copies(ctx context.Context, g Guarded) error                       // want holds a lock
	Foreign(ctx context.Context, p library.Private) error              // want parameter p, field p.Inner.count
	Typo(ctx context.Contxt) error                                     // want undefined: context.Contxt
	//rpcgen:oneway
	Answers(ctx context.Context) (int, error) // want nothing comes back
	//rpcgen:oneway
	Pours(ctx context.Context, in iter.Seq2[int, error]) error // want cannot take a stream
	//rpcgen:oneway
	//rpcgen:idempotent
	Retries(ctx context.Context) error // want never retried
	//rpcgen:name Retries
	Twin(ctx context.Context) error // want the same schema name
	Several(ctx context.Context) (int, int, error)
}

type MethodsSeveralResult struct{} // want for the results of Several in service Methods

func NewMethodsFuture() {} // want a name that rpcgen generates for service Methods

//rpcgen:service
type Embeds interface{ library.Sealed } // want is unexported in package library

//rpcgen:service
type Undefined interface{ Absent } // want undefined: Absent

//rpcgen:service
type Generic[T any] interface{} // want mark an instantiation

//rpcgen:service
type Constraint interface{ comparable } // want is a constraint

//rpcgen:service
type Pair interface{}

//rpcgen:service
type NewPair interface{} // want NewPair

//rpcgen:message
type Signal chan int // want message Signal: Signal is a channel

type Growing[T any] struct {
	Next *Growing[struct{ A, B T }] // want expands without end
}

//rpcgen:message
type Grown = Growing[int]
