package reflection

import (
	"cmp"
	"context"
	"encoding/json"
	"slices"
	"strings"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/rpcgen/rpcgen/internal/schema"
)

// An Outline describes a service by the names that its JSON has, and types in Go's notation.
type Outline struct {
	Name    string          `json:"name"`
	Doc     string          `json:"doc,omitempty"`
	Methods []MethodOutline `json:"methods"`
	Types   []*TypeOutline  `json:"types,omitempty"`
}

// A MethodOutline names the Types that a method exchanges.
type MethodOutline struct {
	Name       string `json:"name"`
	Shape      string `json:"shape"`
	Idempotent bool   `json:"idempotent"`
	Withdrawn  bool   `json:"withdrawn"`
	Doc        string `json:"doc,omitempty"`
	Request    string `json:"request,omitempty"`
	In         string `json:"in,omitempty"`
	Response   string `json:"response,omitempty"`
	Out        string `json:"out,omitempty"`
	// Template is a request of zero and empty values.
	Template json.RawMessage `json:"template,omitempty"`
}

// A TypeOutline has the Kind "struct", "union", "message" or "enum", "text" or "json" for a
// type that is written so, or is a recursive container.
type TypeOutline struct {
	Name   string         `json:"name"`
	Kind   string         `json:"kind"`
	Doc    string         `json:"doc,omitempty"`
	Fields []FieldOutline `json:"fields,omitempty"`
}

// A FieldOutline is a field, a union's member or an enum's value.
type FieldOutline struct {
	Name string `json:"name"`
	Type string `json:"type,omitempty"`
	Doc  string `json:"doc,omitempty"`
}

// Summary is the outline without types and comments.
func (s *Service) Summary(only *Method) Outline {
	o := Outline{Name: s.Name, Methods: []MethodOutline{}}
	for _, m := range s.Methods {
		if only == nil || only == m {
			o.Methods = append(o.Methods, MethodOutline{Name: m.Name, Shape: m.Shape(), Idempotent: m.Idempotent, Withdrawn: m.Withdrawn})
		}
	}
	return o
}

// HasRequest reports false for a method that takes only a stream, or nothing.
func (m *Method) HasRequest() bool { return len(m.Bodies[schema.Request].Fields) > 0 }

// Outline describes one method, or all if that is nil, and the types that they reach.
func (s *Service) Outline(ctx context.Context, only *Method) (Outline, error) {
	w := outliner{service: s, seen: map[string]bool{}}
	if s.Source != "" {
		file, err := compileLock(ctx, &w.lock, "lock.proto", s.Source)
		if err == nil {
			err = addFile(&w.lock, file)
		}
		if err != nil {
			return Outline{}, err
		}
	}
	o, short := s.Summary(only), schema.ShortName(s.Name)
	o.Doc = w.doc(short)
	for i := range o.Methods {
		method, m := &o.Methods[i], s.Method(o.Methods[i].Name)
		method.Doc = w.doc(short + "." + m.Name)
		for part, name := range [...]*string{schema.Request: &method.Request, schema.Response: &method.Response, schema.In: &method.In, schema.Out: &method.Out} {
			if body := m.Bodies[part]; body != nil && (len(body.Fields) > 0 || body.Kind != schema.Params && body.Name != schema.NoRequest) {
				*name = w.element(m.body(schema.Part(part)), nil)
			}
		}
		if m.HasRequest() {
			method.Template, _ = m.template() // a request too large to show has none
		}
	}
	for ; len(w.pending) > 0; w.pending = w.pending[1:] {
		w.pending[0]()
	}
	o.Types = w.types
	return o, nil
}

type outliner struct {
	service *Service
	lock    protoregistry.Files
	types   []*TypeOutline
	seen    map[string]bool
	pending []func()
}

func (w *outliner) doc(name string) string {
	d, err := w.lock.FindDescriptorByName(protoreflect.FullName(w.service.Name).Parent() + protoreflect.FullName("."+name))
	if err != nil {
		return ""
	}
	return strings.TrimSpace(strings.ReplaceAll(d.ParentFile().SourceLocations().ByDescriptor(d).LeadingComments, "\n ", "\n"))
}

// declare lists a type once, and returns its name.
func (w *outliner) declare(name, kind string, fill func(*TypeOutline)) string {
	if !w.seen[name] {
		t := &TypeOutline{Name: name, Kind: kind}
		w.seen[name], w.types, w.pending = true, append(w.types, t), append(w.pending, func() { fill(t) })
	}
	return name
}

// field spells a type. Open lists the wrappers that are being spelled.
func (w *outliner) field(s slot, open []*schema.Message) string {
	switch {
	case s.IsMap():
		key, value := s.entry()
		return "map[" + w.element(key, open) + "]" + w.element(value, open)
	case s.Label != schema.Single:
		length, _ := bracket(s.shape)
		element, _ := s.element()
		return "[" + length + "]" + w.element(element, open)
	}
	if _, wraps := s.wrapped(); wraps && s.pointer() {
		return "*" + w.element(s, open)
	}
	return w.element(s, open)
}

var goSpelling = map[string]string{"time": "time.Time", "duration": "time.Duration", "bytes": "[]byte"}

func (w *outliner) element(s slot, open []*schema.Message) string {
	m, stars := s.Message, strings.TrimSuffix(s.shape, s.leaf())
	name, isProto := s.proto()
	switch inner, wraps := s.wrapped(); {
	case wraps && slices.Contains(open, m):
		return w.declare(m.Name, "", func(t *TypeOutline) { t.Kind = w.field(inner, []*schema.Message{m}) })
	case wraps:
		return w.field(inner, append(slices.Clip(open), m))
	case isProto:
		if d := w.service.types.message(name); d != nil {
			w.protoMessage(d)
		}
		return name
	case m == nil || m.Kind == schema.Time || m.Kind == schema.Wrapper || m.Kind == schema.Any:
		if form := w.service.forms.of(s); form != nil {
			return stars + w.declare(form.Type, strings.TrimPrefix(string(form.Syntax), "raw-"), func(*TypeOutline) {})
		}
		if _, library, ok := strings.Cut(s.leaf(), "."); ok {
			return stars + library
		}
		return stars + cmp.Or(goSpelling[s.leaf()], s.leaf())
	}
	kind, spell := "struct", w.field
	if m.Kind == schema.Union {
		kind, spell = "union", w.element
	}
	return stars + w.declare(m.Name, kind, func(t *TypeOutline) {
		t.Doc = w.doc(m.Name)
		for _, f := range m.Fields {
			t.Fields = append(t.Fields, FieldOutline{f.Name, spell(slotOf(f), nil), w.doc(m.Name + "." + f.Name)})
		}
	})
}

func (w *outliner) protoMessage(d protoreflect.MessageDescriptor) string {
	// The well-known types have JSON forms of their own, so listing their fields would mislead.
	if d.FullName().Parent() == "google.protobuf" {
		return string(d.FullName())
	}
	return w.declare(string(d.FullName()), "message", func(t *TypeOutline) {
		for i := range d.Fields().Len() {
			f := d.Fields().Get(i)
			field := FieldOutline{Name: string(f.Name()), Type: w.protoField(f)}
			if oneof := f.ContainingOneof(); oneof != nil && !oneof.IsSynthetic() {
				field.Doc = "in oneof " + string(oneof.Name())
			}
			t.Fields = append(t.Fields, field)
		}
	})
}

func (w *outliner) protoField(f protoreflect.FieldDescriptor) string {
	name := f.Kind().String()
	switch enum := f.Enum(); {
	case f.IsMap():
		return "map[" + w.protoField(f.MapKey()) + "]" + w.protoField(f.MapValue())
	case f.Message() != nil:
		name = w.protoMessage(f.Message())
	case enum != nil:
		name = w.declare(string(enum.FullName()), "enum", func(t *TypeOutline) {
			for i := range enum.Values().Len() {
				t.Fields = append(t.Fields, FieldOutline{Name: string(enum.Values().Get(i).Name())})
			}
		})
	}
	if f.IsList() {
		return "[]" + name
	}
	return name
}
