// Package written has types that people write otherwise than they travel.
package written

import (
	"context"
	"encoding/hex"
	"encoding/json"
	"fmt"
	"iter"
	"strconv"
	"strings"
)

// ID travels as its bytes, and is written in hexadecimal.
type ID [3]byte

func (id ID) MarshalBinary() ([]byte, error) { return id[:], nil }
func (id ID) MarshalText() ([]byte, error)   { return hex.AppendEncode(nil, id[:]), nil }

func (id *ID) UnmarshalBinary(data []byte) error {
	*id = ID(data)
	return nil
}

func (id *ID) UnmarshalText(text []byte) error {
	data, err := hex.DecodeString(string(text))
	if err != nil {
		return err
	}
	return id.UnmarshalBinary(data)
}

// Price has several encodings of one value, and a note that its text leaves out.
type Price struct{ digits, note string }

func (p Price) Equal(q Price) bool {
	return strings.TrimLeft(p.digits, "0") == strings.TrimLeft(q.digits, "0") && p.note == q.note
}

func (p Price) MarshalBinary() ([]byte, error) { return []byte(p.digits + "/" + p.note), nil }

func (p *Price) UnmarshalBinary(data []byte) error {
	p.digits, p.note, _ = strings.Cut(string(data), "/")
	return nil
}

func (p Price) MarshalText() ([]byte, error) {
	n, err := strconv.Atoi("0" + p.digits)
	return []byte(strconv.Itoa(n)), err
}

func (p *Price) UnmarshalText(text []byte) error {
	*p = Price{digits: string(text)}
	return nil
}

// Span has JSON methods and no text.
type Span struct{ ends [2]byte }

func (s Span) MarshalBinary() ([]byte, error)   { return s.ends[:], nil }
func (s Span) MarshalJSON() ([]byte, error)     { return json.Marshal(s.ends) }
func (s *Span) UnmarshalJSON(text []byte) error { return json.Unmarshal(text, &s.ends) }

func (s *Span) UnmarshalBinary(data []byte) error {
	s.ends = [2]byte(data)
	return nil
}

// Blob has no form but its bytes.
type Blob struct{ data string }

func (b Blob) MarshalBinary() ([]byte, error) { return []byte(b.data), nil }

func (b *Blob) UnmarshalBinary(data []byte) error {
	b.data = string(data)
	return nil
}

// Hex travels as plain bytes, and has JSON methods.
type Hex []byte

func (h Hex) MarshalJSON() ([]byte, error) { return json.Marshal(hex.EncodeToString(h)) }

func (h *Hex) UnmarshalJSON(text []byte) (err error) {
	*h, err = hex.DecodeString(strings.Trim(string(text), `"`))
	return err
}

type Order struct {
	ID     ID
	Parent *ID
	Groups [][]ID
	Prices map[ID]Price
	Span   Span
	BySpan map[Span]bool
	Blob   Blob
	Doc    json.RawMessage
	Docs   []json.RawMessage
	Data   []byte
	Hex    Hex
}

//rpcgen:error
type Missing struct{ ID ID }

func (m Missing) Error() string { return fmt.Sprintf("missing %d", m.ID[:]) }

//rpcgen:service
type Desk interface {
	Echo(ctx context.Context, order Order) (Order, error)
	Find(ctx context.Context, id ID) error
	Each(ctx context.Context, ids iter.Seq2[ID, error]) iter.Seq2[ID, error]
}
