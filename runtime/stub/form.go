package stub

import (
	"bytes"
	"encoding"
	"encoding/json"
	"errors"
	"reflect"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// A Form lets tools read and show a type as people write it. Its places are the
// fields that hold the type: "Message.3", or "Message.3.key" for the keys of a map.
type Form struct{ form schema.Form }

// TextForm is for a type with a text form, which travels through marshal and unmarshal.
func TextForm[T any, P interface {
	*T
	encoding.TextMarshaler
	encoding.TextUnmarshaler
}](marshal func(P) ([]byte, error), unmarshal func(P, []byte) error, places ...string) Form {
	return newForm(schema.TextSyntax, pair[T, P]{marshal, unmarshal}, pair[T, P]{P.MarshalText, P.UnmarshalText}, places)
}

// JSONForm is [TextForm] for a type that has only JSON methods.
func JSONForm[T any, P interface {
	*T
	json.Marshaler
	json.Unmarshaler
}](marshal func(P) ([]byte, error), unmarshal func(P, []byte) error, places ...string) Form {
	return newForm(schema.JSONSyntax, pair[T, P]{marshal, unmarshal}, pair[T, P]{P.MarshalJSON, P.UnmarshalJSON}, places)
}

// BytesJSONForm is [JSONForm] for a slice of bytes, which travels as it is.
func BytesJSONForm[T ~[]byte, P interface {
	*T
	json.Marshaler
	json.Unmarshaler
}](places ...string) Form {
	marshal := func(p P) ([]byte, error) { return *p, nil }
	unmarshal := func(p P, data []byte) error {
		*p = data
		return nil
	}
	return JSONForm(marshal, unmarshal, places...)
}

// RawJSONForm is for [json.RawMessage].
func RawJSONForm(places ...string) Form {
	return Form{schema.Form{Syntax: schema.RawJSONSyntax, Type: "json.RawMessage", Places: places}}
}

// A pair is two methods of T that undo each other.
type pair[T any, P ~*T] struct {
	marshal   func(P) ([]byte, error)
	unmarshal func(P, []byte) error
}

// recode reads data with p, and writes the value with to.
func (p pair[T, P]) recode(data []byte, to pair[T, P]) (*T, []byte, error) {
	v := new(T)
	if err := p.unmarshal(v, bytes.Clone(data)); err != nil {
		return nil, nil, err
	}
	data, err := to.marshal(v)
	return v, data, err
}

func newForm[T any, P ~*T](syntax schema.Syntax, sent, written pair[T, P], places []string) Form {
	return Form{schema.Form{
		Syntax: syntax, Type: reflect.TypeFor[T]().String(), Places: places,
		Zero: func() ([]byte, error) { return sent.marshal(new(T)) },
		Parse: func(text []byte) ([]byte, error) {
			_, data, err := written.recode(text, sent)
			return data, err
		},
		Format: func(data []byte) ([]byte, error) {
			v, text, err := sent.recode(data, written)
			if err != nil {
				return nil, err
			}
			back, again, err := written.recode(text, sent)
			if err == nil && !bytes.Equal(again, data) && !equal(v, back) {
				err = errors.New("the text does not hold all of the value")
			}
			return text, err
		},
	}}
}

// equal asks the type, since one value may have several encodings, as 1.5 and 1.50 do.
func equal[T any](a, b *T) bool {
	switch a := any(a).(type) {
	case interface{ Equal(T) bool }:
		return a.Equal(*b)
	case interface{ Equal(*T) bool }:
		return a.Equal(b)
	case interface{ Cmp(T) int }:
		return a.Cmp(*b) == 0
	case interface{ Cmp(*T) int }:
		return a.Cmp(b) == 0
	}
	return reflect.DeepEqual(a, b)
}

func openForms(forms []Form) (opened []schema.Form) {
	for _, f := range forms {
		opened = append(opened, f.form)
	}
	return opened
}
