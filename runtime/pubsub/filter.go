package pubsub

import (
	"reflect"
	"time"

	"github.com/rpcgen/rpcgen/internal/events"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// A Filter is a condition on an event's value. The dispatcher applies it, so other
// events never travel to the subscriber. It has at most 256 parts. The zero Filter always holds.
type Filter struct {
	op       events.Op
	operands []Filter
	field    string
	constant reflect.Value
}

func (f Filter) applyTo(s *subscribing) { s.filters = append(s.filters, f) }

// A Comparison is how [Where] compares a field with a constant.
type Comparison uint8

// The comparisons. HasPrefix is for strings alone.
const (
	Equal     = Comparison(events.Equal)
	NotEqual  = Comparison(events.NotEqual)
	Less      = Comparison(events.Less)
	AtMost    = Comparison(events.AtMost)
	Greater   = Comparison(events.Greater)
	AtLeast   = Comparison(events.AtLeast)
	HasPrefix = Comparison(events.HasPrefix)
)

type scalar interface {
	time.Time | ~bool | ~string | ~float32 | ~float64 |
		~int | ~int8 | ~int16 | ~int32 | ~int64 | ~uint | ~uint8 | ~uint16 | ~uint32 | ~uint64
}

// Where compares a field of the value with a constant. The field is a boolean, a
// number, a string or a time, and has its Go name: "Total", "Customer.Country", or ""
// for the value itself. Behind a nil pointer, it counts as zero. Times compare as instants.
//
// [Topic.Subscribe] fails if there is no such field, or if it cannot hold the constant.
func Where[V scalar](field string, is Comparison, constant V) Filter {
	return Filter{op: events.Op(is), field: field, constant: reflect.ValueOf(constant)}
}

// And holds if all the filters do.
func And(filters ...Filter) Filter { return Filter{op: events.All, operands: filters} }

// Or holds if any of the filters does.
func Or(filters ...Filter) Filter { return Filter{op: events.Any, operands: filters} }

// Not holds if filter does not.
func Not(filter Filter) Filter { return Filter{op: events.None, operands: []Filter{filter}} }

// compile restates filters in terms of what codec writes.
func compile[T any](codec wire.Codec[T], filters []Filter) (events.Filter, error) {
	encode := func(value reflect.Value) ([]byte, error) { return codec.Marshal(*value.Addr().Interface().(*T)) }
	var terms events.Filter
	var add func(Filter) error
	add = func(f Filter) error {
		if len(terms) > events.MaxTerms {
			return terms.Check()
		}
		if f.constant.IsValid() {
			term, err := events.Compare(reflect.TypeFor[T](), encode, f.field, f.op, f.constant)
			if err != nil {
				return rpc.Errorf(rpc.InvalidArgument, "cannot filter %v by %.200q: %w", reflect.TypeFor[T](), f.field, err)
			}
			terms = append(terms, term)
			return nil
		}
		terms = append(terms, events.Term{Op: max(f.op, events.All), Operands: len(f.operands)})
		for _, operand := range f.operands {
			if err := add(operand); err != nil {
				return err
			}
		}
		return nil
	}
	var err error
	if len(filters) == 1 {
		err = add(filters[0])
	} else if len(filters) > 1 {
		err = add(And(filters...))
	}
	return terms, err
}
