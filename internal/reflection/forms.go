package reflection

import (
	"fmt"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// batchBytes is small, so that a batch fits a node with a low limit on messages.
const batchBytes = 32 << 10

// A converter has values parsed and formatted by the program that has their types.
type converter func([]catalog.Conversion) ([]catalog.Converted, error)

// forms knows how people write the fields of some messages.
type forms struct {
	byField map[*schema.Field]*schema.Form
	convert converter
	// outage keeps a node that has stopped answering from holding up each item of a stream.
	outage atomic.Pointer[outage]
}

type outage struct {
	until time.Time
	err   error
}

func newForms(signatures []schema.Signature, described []schema.Form, convert converter) *forms {
	byPlace := map[string]*schema.Form{}
	for i, form := range described {
		switch form.Syntax {
		case schema.TextSyntax, schema.JSONSyntax, schema.RawJSONSyntax:
			for _, place := range form.Places {
				byPlace[place] = &described[i]
			}
		}
	}
	f := &forms{byField: map[*schema.Field]*schema.Form{}, convert: convert}
	var bodies []*schema.Message
	for _, s := range signatures {
		bodies = append(bodies, s.Bodies[:]...)
	}
	// Backwards, so that a map's field has the last word on its entry's key and value.
	for _, m := range slices.Backward(schema.Reachable(bodies...)) {
		for _, field := range m.Fields {
			place := fmt.Sprintf("%s.%d", m.Name, field.Number)
			if field.IsMap() {
				f.byField[field.Message.Fields[0]], f.byField[field.Message.Fields[1]] = byPlace[place+".key"], byPlace[place]
			} else {
				f.byField[field] = byPlace[place]
			}
		}
	}
	return f
}

// of returns the form of what s holds, or nil.
func (f *forms) of(s slot) *schema.Form { return f.byField[s.Field] }

// conversions are those of one message. A first pass over the message collects
// them, so that they share their round trips, and a second one uses them.
type conversions struct {
	*forms
	outcomes map[catalog.Conversion]*catalog.Converted // nil while pending
	pending  []catalog.Conversion
}

func (f *forms) begin() *conversions {
	return &conversions{forms: f, outcomes: map[catalog.Conversion]*catalog.Converted{}}
}

// get returns data itself until the conversion is complete.
func (c *conversions) get(form *schema.Form, data []byte, parse bool) ([]byte, error) {
	key := catalog.Conversion{Place: form.Places[0], Data: string(data), Parse: parse}
	outcome, asked := c.outcomes[key]
	if outcome != nil {
		return outcome.Data, outcome.Err
	}
	if !asked {
		c.outcomes[key], c.pending = nil, append(c.pending, key)
	}
	return data, nil
}

func (c *conversions) incomplete() bool { return len(c.pending) > 0 }

// complete gives every pending conversion an outcome, which is the error if there is one.
func (c *conversions) complete() (err error) {
	for c.incomplete() {
		n := 1
		for size := len(c.pending[0].Data); n < min(len(c.pending), catalog.MaxConversions); n++ {
			if size += len(c.pending[n].Place) + len(c.pending[n].Data); size > batchBytes {
				break
			}
		}
		var outcomes []catalog.Converted
		if err == nil {
			outcomes, err = c.ask(c.pending[:n])
		}
		for i, key := range c.pending[:n] {
			if c.outcomes[key] = (&catalog.Converted{Err: err}); err == nil {
				c.outcomes[key] = &outcomes[i]
			}
		}
		c.pending = c.pending[n:]
	}
	return err
}

func (f *forms) ask(values []catalog.Conversion) ([]catalog.Converted, error) {
	start := time.Now()
	if o := f.outage.Load(); o != nil && start.Before(o.until) {
		return nil, o.err
	}
	outcomes, err := f.convert(values)
	if err == nil && len(outcomes) != len(values) {
		err = fmt.Errorf("the node answered for %d of %d values", len(outcomes), len(values))
	}
	if err != nil {
		// Fail at once for as long as this attempt took, so a quick refusal is soon retried.
		f.outage.Store(&outage{time.Now().Add(time.Since(start)), err})
	}
	return outcomes, err
}
