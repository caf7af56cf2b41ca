// Package units has types with hidden state, and no binary or text marshalers.
package units

import (
	"encoding/json"
	"errors"
	"strconv"
)

var errUnused = errors.New("this method must not be used")

// An Amount has only JSON.
type Amount struct{ milli int64 }

func Milli(n int64) Amount { return Amount{n} }

func (a Amount) MarshalJSON() ([]byte, error)     { return json.Marshal(a.milli) }
func (a *Amount) UnmarshalJSON(data []byte) error { return json.Unmarshal(data, &a.milli) }

// A Weight has Marshal as well as JSON, and half of a text pair.
type Weight struct {
	Unit  byte
	grams int
}

func Grams(n int) *Weight { return &Weight{'g', n} }

func (w *Weight) Marshal() ([]byte, error) {
	return strconv.AppendInt([]byte{w.Unit}, int64(w.grams), 10), nil
}

func (w *Weight) Unmarshal(data []byte) (err error) {
	w.Unit = data[0]
	w.grams, err = strconv.Atoi(string(data[1:]))
	return err
}

func (*Weight) MarshalText() ([]byte, error) { return nil, errUnused }
func (*Weight) MarshalJSON() ([]byte, error) { return nil, errUnused }
func (*Weight) UnmarshalJSON([]byte) error   { return errUnused }

// Ticks has only gob.
type Ticks struct{ n byte }

func NewTicks(n byte) Ticks { return Ticks{n} }

func (t Ticks) GobEncode() ([]byte, error) { return []byte{t.n}, nil }

func (t *Ticks) GobDecode(data []byte) error {
	t.n = data[0]
	return nil
}

// An Invoice hides nothing that its fields do not take care of.
type Invoice struct {
	Total Amount
	Note  string `json:"-"`
}

func (Invoice) MarshalJSON() ([]byte, error) { return nil, errUnused }
func (*Invoice) UnmarshalJSON([]byte) error  { return errUnused }

// A Sealed has its hidden state in a field's type.
type Sealed struct{ Seal *Seal }

type Seal struct{ id int }

func NewSealed(id int) Sealed { return Sealed{&Seal{id}} }

func (s Sealed) MarshalJSON() ([]byte, error) { return json.Marshal(s.Seal.id) }

func (s *Sealed) UnmarshalJSON(data []byte) error {
	s.Seal = new(Seal)
	return json.Unmarshal(data, &s.Seal.id)
}
