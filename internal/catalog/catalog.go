// Package catalog serves rpcgen.Reflection, through which tools learn of a node's services, and reads its answers.
package catalog

import (
	"cmp"
	"context"
	"sync"

	"github.com/rpcgen/rpcgen/internal/buffer"
	"github.com/rpcgen/rpcgen/internal/call"
	"github.com/rpcgen/rpcgen/internal/desc"
	"github.com/rpcgen/rpcgen/internal/engine"
	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// Reflection is the service that every node has without registering it.
var Reflection = &desc.Service{Name: "rpcgen.Reflection", Schema: `v1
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
	Forms                 []schema.Form
}

// An errorType is what reflection knows of a marked error type.
type errorType struct {
	schema string
	forms  []schema.Form
}

var errorTypes sync.Map

// DescribeError is called while packages initialize.
func DescribeError(name, described string, forms []schema.Form) {
	// Of two packages' types with one name, neither can be told from the other.
	if earlier, taken := errorTypes.LoadOrStore(name, errorType{described, forms}); taken {
		if earlier.(errorType).schema != described {
			described = ""
		}
		errorTypes.Store(name, errorType{schema: described})
	}
}

var handlers = sync.OnceValue(func() []engine.Handler {
	handler := func(name string, answer func(caller *engine.Peer, request []byte) ([]byte, error)) engine.Handler {
		method, body := desc.NewMethod(desc.MethodSpec{Service: Reflection, Name: name, Idempotent: true}), new(call.Message[[]byte])
		call.Describe(body, "a message", method, call.RawCodec)
		return engine.Handler{Method: method, Serve: func(_ context.Context, in *engine.Inbound) (*buffer.Buffer, error) {
			request, err := call.Accept(body, in)
			if err != nil {
				return nil, err
			}
			response, err := answer(in.Caller(), request)
			return call.Answer(body, in, response, err)
		}}
	}
	return []engine.Handler{handler("Ping", func(*engine.Peer, []byte) ([]byte, error) { return nil, nil }), handler("Describe", describe), handler("Convert", convert)}
})

// Resolve is an engine.Config.Resolve. The service is parallel, so that a stalled loop does not hold it up.
// The bridge's clients have proved no identity, and do not get it.
func Resolve(caller *engine.Peer, d frame.Declaration) *engine.Export {
	if d.Service != Reflection.Name || caller.IsDownstream() {
		return nil
	}
	return caller.Node().NewExport(Reflection, engine.Mode{Parallel: true}, engine.ServiceOptions{}, handlers())
}

func describe(caller *engine.Peer, request []byte) (b []byte, _ error) {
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
		return nil, status.Errorf(status.InvalidArgument, "cannot decode the query: %w", err)
	}
	services := caller.Node().Services().All()
	d := newDisclosure(caller, services)
	if d.services[q.Service] && q.InAny != nil {
		d.noteFiles(services)
	}
	for _, e := range services {
		if name := e.Desc().Name; (q.Service == "" || q.Service == name) && d.services[name] {
			b = frame.AppendBytes(b, catalogServices, serviceEntry(e, q, d))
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

func serviceEntry(e *engine.Export, q Query, d *disclosure) []byte {
	s := e.Desc()
	b := frame.AppendBytes(frame.AppendBytes(nil, entryName, s.Name), entrySchema, s.Schema)
	if q.Service != "" {
		b = frame.AppendBytes(b, entrySource, schema.CutSource(s.Source, schema.ShortName(s.Name)))
		b = appendForms(b, s.Forms)
		if s.Protos != nil {
			b = frame.AppendBytes(b, entryProtos, d.protos(s, q.InAny))
		}
	}
	for _, end := range e.Endpoints() {
		m := end.Method
		if m.Idempotent {
			b = frame.AppendBytes(b, entryIdempotent, m.Name)
		}
		if end.Withdrawn() {
			b = frame.AppendBytes(b, entryWithdrawn, m.Name)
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
