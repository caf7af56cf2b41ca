// Package kinds has a message for every accepted type.
package kinds

import (
	"errors"
	"fmt"
	"math/big"
	"net/netip"
	"sync"
	"time"

	"github.com/rpcgen/rpcgen/testdata/golden/kinds/vendorlib"
)

type (
	Flag   bool
	Level  uint8
	Ratio  float32
	Name   string
	Blob   []byte
	Digest [4]byte
	Date   time.Time
)

//rpcgen:message
type Scalars struct {
	Bool     bool
	Int      int
	Int8     int8
	Int16    int16
	Int32    int32
	Int64    int64
	Uint     uint
	Uint8    uint8
	Uint16   uint16
	Uint32   uint32
	Uint64   uint64
	Float32  float32
	Float64  float64
	Small    complex64
	Large    complex128
	String   string
	Bytes    []byte
	Time     time.Time
	Duration time.Duration
	Flag     Flag
	Ratio    Ratio
	Name     Name
	Blob     Blob
	Digest   Digest
	Date     Date
}

type Point struct{ X, Y int16 }

//rpcgen:message
type Lists struct {
	Ints    []int64
	Levels  []Level
	Flags   []Flag
	Ratios  []Ratio
	Doubles []float64
	Names   []Name
	Blobs   [][]byte
	Times   []time.Time
	Points  []Point
	Maybe   []*Point
	Numbers []*int32
	Cube    [][][]uint16
}

//rpcgen:message
type Arrays struct {
	Ints    [3]int32
	Floats  [2]float64
	Names   [2]string
	Blobs   [2][]byte
	Digests [2]Digest
	Times   [2]time.Time
	Points  [2]Point
	Maybe   [2]*Point
	Square  [2][2]bool
	Behind  *[2]int8
	None    [0]int
}

// PointRef and PointPointer share a message, but not a codec.
//
//rpcgen:message
type PointRef *Point

//rpcgen:message
type PointPointer = *Point

//rpcgen:message
type Pointers struct {
	Int    *int
	String *string
	Time   *time.Time
	Date   *Date
	Digest *Digest
	Point  *Point
	Named  PointRef
	Twice  **uint8
	List   *[]string
	Map    *map[string]int
	Empty  *struct{}
}

//rpcgen:message
type Maps struct {
	Counts   map[string]int
	ByBool   map[bool]Name
	ByFloat  map[float64]bool
	ByDigest map[Digest]*Point
	ByPoint  map[Point][]string
	ByTime   map[time.Time]int8
	ByRef    map[*Point]Shape
	Nested   map[int8]map[Name]Point
	Set      map[uint32]struct{}
}

// Word refuses to marshal "bad", and panics on unmarshaling "boom".
type Word struct{ text string }

var ErrBadWord = errors.New("bad word")

func NewWord(text string) Word { return Word{text} }

func (w Word) MarshalText() ([]byte, error) {
	if w.text == "bad" {
		return nil, ErrBadWord
	}
	return []byte(w.text), nil
}

func (w *Word) UnmarshalText(text []byte) error {
	switch w.text = string(text); w.text {
	case "bad":
		return ErrBadWord
	case "boom":
		panic("boom")
	}
	return nil
}

// Raw keeps the slice that it is given.
type Raw struct{ Data []byte }

func (r *Raw) MarshalBinary() ([]byte, error)    { return r.Data, nil }
func (r *Raw) UnmarshalBinary(data []byte) error { r.Data = data; return nil }

// Celsius equals its zero value when it is negative zero.
type Celsius struct {
	valid   bool
	degrees float64
}

func NewCelsius(degrees float64) Celsius { return Celsius{degrees: degrees} }

func (c Celsius) MarshalText() ([]byte, error) { return fmt.Appendln(nil, c.valid, c.degrees), nil }

func (c *Celsius) UnmarshalText(text []byte) error {
	_, err := fmt.Sscan(string(text), &c.valid, &c.degrees)
	return err
}

//rpcgen:message
type Marshalers struct {
	Word   Word
	Raw    Raw
	Addr   netip.Addr
	Big    *big.Int
	Words  []Word
	Pair   [2]Word
	ByWord map[Word]Raw
	Heat   Celsius
}

//rpcgen:union
type Shape interface{ isShape() }

type (
	Circle  struct{ Radius int32 }
	Polygon struct{ Corners []Point }
	Label   string
	Path    []Point
)

func (Circle) isShape()   {}
func (*Polygon) isShape() {}
func (Label) isShape()    {}
func (Path) isShape()     {}

//rpcgen:message
type Drawing struct {
	Main   Shape
	Others []Shape
	ByName map[string]Shape
}

//rpcgen:message
type Tree struct {
	Text     string
	Next     *Tree
	Children []Tree
	Links    []*Tree
	Index    map[string]*Tree
}

//rpcgen:message
type Trie map[rune]Trie

type Page[T any] struct {
	Items []T
	More  bool
}

type audit struct{ Author string }

//rpcgen:message
type Structs struct {
	audit
	*Point
	Anonymous struct {
		Tagged string `json:"tagged"`
	}
	Names   Page[Name]
	Points  Page[*Point]
	Grade   vendorlib.Grade
	Machine vendorlib.Machine
	Renamed int    `rpc:"other"`
	Local   func() `rpc:"-"`
}

//rpcgen:message
type Guarded struct {
	mu     sync.Mutex `rpc:"-"`
	Count  int
	List   []Guarded
	ByName map[string]Guarded
}

// Fat is recursive, and has values that would overflow the stack if each level
// kept a copy there.
//
//rpcgen:message
type Fat struct {
	Next   *Fat
	ByID   map[int]Slab
	BySlab map[[60000]byte]bool
	Cargo  Cargo
}

//rpcgen:union
type Cargo interface{ isCargo() }

type Slab struct {
	Bytes [60000]byte
	Cargo Cargo
}

type Crate struct{ Cargo Cargo }

func (Slab) isCargo()  {}
func (Crate) isCargo() {}

// Wide is far larger in memory than on the wire.
type Wide struct{ Cells [512]int64 }

//rpcgen:message
type Heavy struct {
	List     []Wide
	Pointers []*Wide
	Map      map[int32]Wide
	Maps     []map[int32]string
}
