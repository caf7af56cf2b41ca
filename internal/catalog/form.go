package catalog

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// MaxConversions bounds the values of a Batch.
const MaxConversions = 1024

// A Batch asks a node to convert values of a service, or of the marked error type Error.
type Batch struct {
	Service, Error string
	Values         []Conversion
}

// A Conversion is a value to parse, or else to format. Place is the first of its Form's.
type Conversion struct {
	Place, Data string
	Parse       bool
}

// Converted is the outcome of a Conversion.
type Converted struct {
	Data []byte
	Err  error
}

// The fields of the messages about forms.
const (
	formSyntax, formType, formPlaces, formExample    = 1, 2, 3, 4
	batchService, batchError, batchValues            = 1, 2, 3
	conversionPlace, conversionData, conversionParse = 1, 2, 3
	outcomesValues                                   = 1
	convertedData, convertedError                    = 1, 2
)

// guarded calls a type's own methods, which are seldom written for every input.
func guarded(convert func() ([]byte, error)) (_ []byte, err error) {
	defer func() {
		if r := recover(); r != nil {
			err = fmt.Errorf("the type's method panicked: %v", r)
		}
	}()
	return convert()
}

func appendForms(entry []byte, forms []schema.Form) []byte {
	for _, f := range forms {
		b := frame.AppendBytes(frame.AppendBytes(nil, formSyntax, string(f.Syntax)), formType, f.Type)
		for _, place := range f.Places {
			b = frame.AppendBytes(b, formPlaces, place)
		}
		if data, err := guarded(func() ([]byte, error) { return example(f) }); err == nil && len(data) > 0 {
			b = frame.AppendBytes(b, formExample, data)
		}
		entry = frame.AppendBytes(entry, entryForms, b)
	}
	return entry
}

func example(f schema.Form) ([]byte, error) {
	if f.Zero == nil {
		return nil, nil
	}
	zero, err := f.Zero()
	if err != nil {
		return nil, err
	}
	return f.Format(zero)
}

func readForm(b []byte) (form schema.Form, err error) {
	err = frame.Fields(b, func(f frame.Field) {
		switch f.Number {
		case formSyntax:
			form.Syntax = schema.Syntax(f.Bytes)
		case formType:
			form.Type = string(f.Bytes)
		case formPlaces:
			form.Places = append(form.Places, string(f.Bytes))
		case formExample:
			form.Example = f.Bytes
		}
	})
	return form, err
}

// Convert runs c with the one of forms that it names.
func Convert(forms []schema.Form, c Conversion) Converted {
	i := slices.IndexFunc(forms, func(f schema.Form) bool { return f.Parse != nil && len(f.Places) > 0 && f.Places[0] == c.Place })
	if i < 0 {
		return Converted{Err: errors.New("the node has no such type")}
	}
	data, err := guarded(func() ([]byte, error) {
		if c.Parse {
			return forms[i].Parse([]byte(c.Data))
		}
		return forms[i].Format([]byte(c.Data))
	})
	return Converted{data, err}
}

// convert runs the methods only of types that Describe would show to the peer.
func convert(caller *engine.Peer, request []byte) (response []byte, _ error) {
	batch, err := readBatch(request)
	if err != nil {
		return nil, status.Errorf(status.InvalidArgument, "cannot decode the values: %w", err)
	}
	var forms []schema.Form
	services := caller.Node().Services()
	switch d := newDisclosure(caller, services.All()); {
	case !d.services[batch.Service]:
	case batch.Error != "":
		forms = d.errorType(batch.Error).forms
	default:
		forms = services.Get(batch.Service).Desc().Forms
	}
	for _, value := range batch.Values {
		outcome := Convert(forms, value)
		b := frame.AppendBytes(nil, convertedData, outcome.Data)
		if outcome.Err != nil {
			b = frame.AppendBytes(nil, convertedError, outcome.Err.Error())
		}
		response = frame.AppendBytes(response, outcomesValues, b)
	}
	return response, nil
}

// Encode returns the request of Reflection's Convert.
func (batch Batch) Encode() []byte {
	b := frame.AppendBytes(frame.AppendBytes(nil, batchService, batch.Service), batchError, batch.Error)
	for _, c := range batch.Values {
		value := frame.AppendBytes(frame.AppendBytes(nil, conversionPlace, c.Place), conversionData, c.Data)
		if c.Parse {
			value = frame.AppendNumber(value, conversionParse, 1)
		}
		b = frame.AppendBytes(b, batchValues, value)
	}
	return b
}

func readBatch(request []byte) (batch Batch, err error) {
	var inner error
	err = frame.Fields(request, func(f frame.Field) {
		switch {
		case f.Number == batchService:
			batch.Service = string(f.Bytes)
		case f.Number == batchError:
			batch.Error = string(f.Bytes)
		case f.Number != batchValues || inner != nil:
		case len(batch.Values) == MaxConversions:
			inner = fmt.Errorf("there are more than %d", MaxConversions)
		default:
			c := Conversion{Place: textField(f.Bytes, conversionPlace), Data: textField(f.Bytes, conversionData)}
			inner = frame.Fields(f.Bytes, func(f frame.Field) { c.Parse = c.Parse || f.Number == conversionParse && f.Value != 0 })
			batch.Values = append(batch.Values, c)
		}
	})
	return batch, cmp.Or(err, inner)
}

// ReadConverted reads the response of Reflection's Convert.
func ReadConverted(response []byte) (values []Converted, err error) {
	var inner error
	err = frame.Fields(response, func(f frame.Field) {
		if f.Number != outcomesValues {
			return
		}
		var c Converted
		inner = cmp.Or(inner, frame.Fields(f.Bytes, func(f frame.Field) {
			switch f.Number {
			case convertedData:
				c.Data = f.Bytes
			case convertedError:
				c.Err = errors.New(string(f.Bytes))
			}
		}))
		values = append(values, c)
	})
	return values, cmp.Or(err, inner)
}
