package reflection

import (
	"context"
	"encoding/json"
	"strings"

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
func (s *Service) Marks(ctx context.Context, peer *rpc.Peer, err error) []Mark {
	return s.marks(ctx, peer, err, nil)
}

// MarksValue is Marks for a script: a Map from each name to the error's value, or to True for a variable.
func (s *Service) MarksValue(ctx context.Context, peer *rpc.Peer, err error) Value {
	d := decoder{script: &s.spellings}
	d.marks(s.marks(ctx, peer, err, d.script))
	v, _ := cutValue(d.out)
	return v.forScript()
}

func (s *Service) marks(ctx context.Context, peer *rpc.Peer, err error, script *spellings) (marks []Mark) {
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
	types := errorTypes{script: script, described: map[string]*Method{}, shown: map[[2]string][]byte{}}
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
	script    *spellings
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
			t.shown[key], _ = t.described[name].toJSON(schema.Request, data, decoder{errors: t, script: t.script}) // else it shows as bytes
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

// cause writes an error that a marked one wraps, with the keys that the error itself is given.
func (d *decoder) cause(fields map[int32][]record) {
	const code, text, marks, markName, markValue = 1, 2, 4, 1, 2
	d.put(d.either("{", openMessage))
	d.key(d.either("code", "Code"))
	d.quote(rpc.Code(last(fields[code]).Bits).String())
	d.key(d.either("message", "Message"))
	d.text(last(fields[text]).Data)
	d.key(d.either("marks", "Marks"))
	var shown []Mark
	for _, r := range fields[marks] {
		mark := d.split(r.Data)
		name := string(last(mark[markName]).Data)
		shown = append(shown, Mark{name, d.errors.show(name, last(mark[markValue]).Data)})
	}
	d.marks(shown)
	d.put("}")
}

func (d *decoder) marks(marks []Mark) {
	if d.script != nil {
		d.marksByName(marks)
		return
	}
	d.put("[")
	for _, m := range marks {
		d.comma()
		d.put(`{"name":`)
		if d.text([]byte(m.Name)); m.Value != nil {
			d.key("value")
			d.out = append(d.out, m.Value...)
		}
		d.put("}")
	}
	d.put("]")
}

// marksByName keeps the first of each type, as errors.As does, be it a pointer or not.
func (d *decoder) marksByName(marks []Mark) {
	d.put("{")
	seen := map[string]bool{}
	for _, m := range marks {
		name := strings.TrimPrefix(m.Name, "*")
		if seen[name] {
			continue
		}
		seen[name] = true
		if d.key(name); m.Value == nil || string(m.Value) == "null" {
			d.put("true")
		} else {
			d.out = append(d.out, m.Value...)
		}
	}
	d.put("}")
}
