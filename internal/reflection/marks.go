package reflection

import (
	"context"
	"encoding/json"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// maxCauses is how deep the marks in causes are decoded.
const maxCauses = 32

// A Mark is a marked error variable, or with a Value a marked type.
type Mark struct {
	Name  string          `json:"name"`
	Value json.RawMessage `json:"value,omitempty"`
}

// Marks returns the marked errors that err holds, which came from a call to s at peer.
func (s *Service) Marks(ctx context.Context, peer *rpc.Peer, err error) (marks []Mark) {
	if IsGRPC(peer.Addr()) {
		return s.details(err)
	}
	q := catalog.Query{Service: s.Name}
	for name := range status.Marks(err) {
		q.Errors = append(q.Errors, name)
	}
	if q.Errors == nil {
		return nil
	}
	types := errorTypes{described: map[string]*Method{}, shown: map[[2]string][]byte{}}
	for _, entry := range followUp(ctx, peer, q).Errors {
		if signatures, err := schema.Decode(entry.Schema); err == nil && len(signatures) == 1 {
			forms := newForms(signatures, entry.Forms, converterAt(ctx, peer, catalog.Batch{Service: s.Name, Error: entry.Name}))
			types.described[entry.Name] = &Method{Signature: signatures[0], Service: &Service{types: s.types, forms: forms}}
		}
	}
	for name, data := range status.Marks(err) {
		marks = append(marks, Mark{name, types.show(name, data)})
	}
	return marks
}

// errorTypes shows the marks of one error, and those in their causes.
type errorTypes struct {
	described map[string]*Method
	shown     map[[2]string][]byte // by name and encoding, which each cause around a mark repeats
	depth     int
}

// show returns nil for a variable.
func (t *errorTypes) show(name string, data []byte) []byte {
	if t.described[name] != nil && t.depth < maxCauses {
		key := [2]string{name, string(data)}
		if _, done := t.shown[key]; !done {
			t.depth++
			t.shown[key], _ = t.described[name].toJSON(schema.Request, data, decoder{errors: t}) // else it shows as bytes
			t.depth--
		}
		if t.shown[key] != nil {
			return t.shown[key]
		}
	}
	var d decoder
	if len(data) > 0 {
		d.raw(data)
	}
	return d.out
}

// cause writes an error that a marked one wraps, with the keys that call gives the error itself.
func (d *decoder) cause(fields map[int32][]record) {
	const code, text, marks, markName, markValue = 1, 2, 4, 1, 2
	d.put("{")
	d.key("code")
	d.quote(rpc.Code(last(fields[code]).Bits).String())
	d.key("message")
	d.text(last(fields[text]).Data)
	d.key("marks")
	d.put("[")
	for _, r := range fields[marks] {
		mark := d.split(r.Data)
		name := last(mark[markName]).Data
		d.comma()
		d.put(`{"name":`)
		d.text(name)
		if value := d.errors.show(string(name), last(mark[markValue]).Data); value != nil {
			d.key("value")
			d.out = append(d.out, value...)
		}
		d.put("}")
	}
	d.put("]}")
}
