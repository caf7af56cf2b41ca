package engine

import (
	"cmp"
	"context"
	"iter"
	"maps"
	"slices"
	"sync"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/transport"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

// Reflection is the service that every node has without registering it.
var Reflection = &Service{Name: "rpcgen.Reflection", Schema: `v1
call Ping Empty Empty - -
p Empty
call Describe Query Catalog - -
s Query 1:service:string 2:errors:[]string 3:in_any:[]string
s Catalog 1:services:[]@Entry 2:errors:[]@Entry
s Entry 1:name:string 2:schema:string 3:source:string 4:protos:bytes 5:idempotent:[]string 6:withdrawn:[]string 7:forms:[]@Form
s Form 1:syntax:string 2:type:string 3:places:[]string 4:example:bytes
call Convert Batch Outcomes - -
s Batch 1:service:string 2:error:string 3:values:[]@Conversion
s Conversion 1:place:string 2:data:bytes 3:parse:bool
s Outcomes 1:values:[]@Converted
s Converted 1:data:bytes 2:error:string`}

// The fields of Reflection's messages.
const (
	queryService, queryErrors, queryInAny = 1, 2, 3

	catalogServices, catalogErrors = 1, 2

	entryName, entrySchema, entrySource, entryProtos, entryIdempotent, entryWithdrawn, entryForms = 1, 2, 3, 4, 5, 6, 7
)

// These bound the lists of a Query, and so the work and the size of its answer.
const maxQueryErrors, maxQueryInAny = 256, 16

// A Query asks for the services that the caller may call.
type Query struct {
	// Service, if set, picks one, and adds its Source, Protos and Forms.
	Service string
	// Errors names marked error types whose schemas are wanted, if Service is found.
	Errors []string
	// InAny names messages whose files are wanted in Protos.
	InAny []string
}

// A Catalog answers a Query.
type Catalog struct{ Services, Errors []Entry }

// An Entry describes a service, or with Name, Schema and Forms alone an error type.
type Entry struct {
	Name, Schema, Source  string
	Protos                []byte
	Idempotent, Withdrawn []string // methods
	Forms                 []Form
}

// RawCodec passes on messages that are encoded already.
var RawCodec = wire.NewCodec(
	func(dst, v []byte, _ wire.Options) ([]byte, error) { return append(dst, v...), nil },
	func(data []byte, _ wire.Options) ([]byte, error) { return slices.Clone(data), nil })

// An errorType is what reflection knows of a marked error type.
type errorType struct {
	schema string
	forms  []Form
}

var errorTypes sync.Map

// DescribeError is called while packages initialize.
func DescribeError(name, schema string, forms []Form) {
	// Of two packages' types with one name, neither can be told from the other.
	if earlier, taken := errorTypes.LoadOrStore(name, errorType{schema, forms}); taken {
		if earlier.(errorType).schema != schema {
			schema = ""
		}
		errorTypes.Store(name, errorType{schema: schema})
	}
}

var reflectionHandlers = sync.OnceValue(func() []Handler {
	handler := func(name string, answer func(*conn, []byte) ([]byte, error)) Handler {
		method, body := NewMethod(MethodSpec{Service: Reflection, Name: name, Idempotent: true}), new(Message[[]byte])
		Describe(body, "a message", method, RawCodec)
		return Handler{method, func(_ context.Context, in *Inbound) (*Buffer, error) {
			request, err := Accept(body, in)
			if err != nil {
				return nil, err
			}
			response, err := answer(in.conn, request)
			return Answer(body, in, response, err)
		}}
	}
	return []Handler{handler("Ping", func(*conn, []byte) ([]byte, error) { return nil, nil }), handler("Describe", (*conn).catalog), handler("Convert", (*conn).convert)}
})

// reflection returns a parallel service, which a stalled loop does not hold up, or nil.
func (n *Node) reflection() *Export {
	if n.config.NoReflection {
		return nil
	}
	e := &Export{service: Reflection, options: ServiceOptions{Interceptors: n.config.ServerInterceptors}, endpoints: map[string]*endpoint{}}
	for _, h := range reflectionHandlers() {
		e.endpoints[h.Method.Name] = &endpoint{Handler: h, export: e, labels: h.Method.handling.Labels(nil)}
	}
	return e
}

func (c *conn) catalog(request []byte) (b []byte, _ error) {
	var q Query
	add := func(names *[]string, most int, f frame.Field) {
		if len(*names) < most {
			*names = append(*names, string(f.Bytes))
		}
	}
	err := frame.Fields(request, func(f frame.Field) {
		switch f.Number {
		case queryService:
			q.Service = string(f.Bytes)
		case queryErrors:
			add(&q.Errors, maxQueryErrors, f)
		case queryInAny:
			add(&q.InAny, maxQueryInAny, f)
		}
	})
	if err != nil {
		return nil, Errorf(InvalidArgument, "cannot decode the query: %w", err)
	}
	services := *c.node.services.Load()
	d := c.disclosure(services)
	if d.services[q.Service] && q.InAny != nil {
		d.noteFiles(services)
	}
	for _, name := range slices.Sorted(maps.Keys(services)) {
		if (q.Service == "" || q.Service == name) && d.services[name] {
			b = frame.AppendBytes(b, catalogServices, services[name].entry(q, d))
		}
	}
	if q.Service == "" || len(b) == 0 {
		return b, nil
	}
	for _, name := range q.Errors {
		if t := d.errorType(name); t.schema != "" {
			entry := frame.AppendBytes(frame.AppendBytes(nil, entryName, name), entrySchema, t.schema)
			b = frame.AppendBytes(b, catalogErrors, appendForms(entry, t.forms))
		}
	}
	return b, nil
}

func (e *Export) entry(q Query, d *disclosure) []byte {
	s := e.service
	b := frame.AppendBytes(frame.AppendBytes(nil, entryName, s.Name), entrySchema, s.Schema)
	if q.Service != "" {
		b = frame.AppendBytes(b, entrySource, schema.CutSource(s.Source, schema.ShortName(s.Name)))
		b = appendForms(b, s.Forms)
		if s.Protos != nil {
			b = frame.AppendBytes(b, entryProtos, d.protos(s, q.InAny))
		}
	}
	for _, name := range slices.Sorted(maps.Keys(e.endpoints)) {
		if e.endpoints[name].Method.Idempotent {
			b = frame.AppendBytes(b, entryIdempotent, name)
		}
		if e.endpoints[name].withdrawn.Load() {
			b = frame.AppendBytes(b, entryWithdrawn, name)
		}
	}
	return b
}

// Encode returns the request of Reflection's Describe.
func (q Query) Encode() []byte {
	b := frame.AppendBytes(nil, queryService, q.Service)
	for _, name := range q.Errors {
		b = frame.AppendBytes(b, queryErrors, name)
	}
	for _, name := range q.InAny {
		b = frame.AppendBytes(b, queryInAny, name)
	}
	return b
}

// ReadCatalog reads the response of Reflection's Describe.
func ReadCatalog(response []byte) (c Catalog, err error) {
	var inner error
	add := func(entries *[]Entry, f frame.Field) {
		e, err := readEntry(f.Bytes)
		*entries, inner = append(*entries, e), cmp.Or(inner, err)
	}
	err = frame.Fields(response, func(f frame.Field) {
		switch f.Number {
		case catalogServices:
			add(&c.Services, f)
		case catalogErrors:
			add(&c.Errors, f)
		}
	})
	return c, cmp.Or(err, inner)
}

func readEntry(b []byte) (e Entry, err error) {
	var inner error
	err = frame.Fields(b, func(f frame.Field) {
		switch f.Number {
		case entryName:
			e.Name = string(f.Bytes)
		case entrySchema:
			e.Schema = string(f.Bytes)
		case entrySource:
			e.Source = string(f.Bytes)
		case entryProtos:
			e.Protos = f.Bytes
		case entryIdempotent:
			e.Idempotent = append(e.Idempotent, string(f.Bytes))
		case entryWithdrawn:
			e.Withdrawn = append(e.Withdrawn, string(f.Bytes))
		case entryForms:
			form, err := readForm(f.Bytes)
			e.Forms, inner = append(e.Forms, form), cmp.Or(inner, err)
		}
	})
	return e, cmp.Or(err, inner)
}

// Marks yields the name and encoding of each marked error that arrived in err.
func Marks(err error) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		for _, m := range arrivedMarks(err) {
			if !yield(m.name, m.value) {
				return
			}
		}
	}
}

// Transport names the protocol of the current connection, or is empty.
func (p *Peer) Transport() string {
	p.link.lock()
	defer p.link.unlock()
	if p.conn != nil {
		if path, ok := p.conn.transport.(transport.Path); ok {
			return path.Protocol()
		}
	}
	return ""
}
