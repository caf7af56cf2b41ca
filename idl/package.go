package idl

import (
	"go/token"
	"unicode"
	"unicode/utf8"
)

// A Package is a Go package that receives generated code.
type Package struct {
	Name string // as in the package clause
	Path string // import path
	Dir  string // absolute

	// SchemaName qualifies the names of services and errors, if the source
	// chooses it. Otherwise the lock keeps the name that the package first had.
	SchemaName string

	// Declared lists, sorted, the package-level names in the package's own
	// files, under any build constraint and in tests too.
	Declared []string

	// Imported lists, sorted, the names under which those files import packages.
	// Generated code may use them for its imports, but must not declare them.
	Imported []string

	// Lock is the text of the package's lock file, once that has been applied. A .proto file has none.
	Lock string

	// Files is empty when nothing in the package is marked.
	Files []*File
}

// A File is one Go file to generate. The files of a package may be compiled
// together, so their private names must differ.
type File struct {
	Name       string // base name; ends in ".rpc.go"
	Constraint string // expression for a //go:build line, or ""

	Services []*Service
	Errors   []*Error
	Codecs   []*Codec
}

// A Service is an interface whose methods can be called remotely.
type Service struct {
	Name     string // schema name: "Store"
	FullName string // "kv.Store"; for Go source, set by the lock
	Schema   string // what peers compare; for Go source, set by the lock
	GoName   string // the interface
	Doc      string // without comment markers or directives
	Pos      token.Position

	// Declare says that the interface does not exist yet and is generated too.
	Declare bool

	Methods []*Method
}

// StubNames are the public declarations generated for a service.
type StubNames struct {
	Client, NewClient       string
	Async, NewAsync         string
	Future, NewFuture       string
	Broadcast, NewBroadcast string
	Register                string
}

// All returns the names as a list.
func (n StubNames) All() []string {
	return []string{n.Client, n.NewClient, n.Async, n.NewAsync, n.Future, n.NewFuture, n.Broadcast, n.NewBroadcast, n.Register}
}

// Stubs returns the names generated for s. They are exported if s is.
func (s *Service) Stubs() StubNames {
	prefixed := func(exported, unexported string) string {
		if token.IsExported(s.GoName) {
			return exported + s.GoName
		}
		first, size := utf8.DecodeRuneInString(s.GoName)
		return unexported + string(unicode.ToUpper(first)) + s.GoName[size:]
	}
	constructor := prefixed("New", "new")
	return StubNames{
		Client: s.GoName + "Client", NewClient: constructor + "Client",
		Async: s.GoName + "Async", NewAsync: constructor + "Async",
		Future: s.GoName + "Future", NewFuture: constructor + "Future",
		Broadcast: s.GoName + "Broadcast", NewBroadcast: constructor + "Broadcast",
		Register: prefixed("Register", "register"),
	}
}

// A Method is one method of a service. Its Go signature is a context and
// Params, returning either iter.Seq2[Out.Go, error] or Results and an error.
//
// Request, Response, In and Out are bodies: each travels as a whole message,
// so its Kind is [Nested], [Proto], or a [Nullable] of either.
type Method struct {
	Name   string // schema name
	GoName string
	Doc    string
	Pos    token.Position

	OneWay     bool
	Idempotent bool

	Context string   // the context parameter's name; may be "" or "_"
	Params  []*Param // without the context
	Results []*Param // without the error; empty when Out is set

	// Request is never nil. It is a [Tuple] of the parameters other than the
	// stream, or, for a .proto method, the only parameter itself.
	Request *Type
	// Response is nil when OneWay or Out is set. It is a [Wrapper] around a
	// single result, a [Tuple] of none or several, or, for a .proto method,
	// the only result itself.
	Response *Type
	// In and Out are the items of the parameter and result streams, or nil.
	In, Out *Type
}

// A Param is a parameter or a result.
type Param struct {
	Name string // as written; may be "" or "_"

	// Go is the parameter's type. For a variadic parameter it is the type after
	// the dots, and for a stream the item type.
	Go       GoType
	Variadic bool
	Stream   bool // the parameter is an iter.Seq2[Go, error]

	// Field is where the value travels in the request or response. It is nil
	// for a stream, and for a value that is the request or response itself.
	Field *Field
}

// An Error is a variable or type that keeps its identity across a call. A type
// T gives one Error for each of T and *T that implements error.
type Error struct {
	Name     string // schema name: "ErrNotFound", "Conflict", "*Conflict"
	FullName string // "kv.ErrNotFound", "*kv.Conflict"; set by the lock
	GoName   string // the variable or type
	Pos      token.Position

	// Body is T or *T, as a body (see [Method]). It is nil for a variable.
	Body *Type
	// Schema describes Body as the request of a method; set by the lock.
	Schema string
}

// A Codec is a type that gets a function returning its wire.Codec.
type Codec struct {
	Name   string // schema name: "Event"
	GoName string // the type
	Func   string // the function to generate: "EventCodec"
	Pos    token.Position
	Body   *Type // see [Method]
}

// Types returns every type that f sends, in a fixed order, each before those inside it.
// The fields of a message are listed once, however many types refer to it.
func (f *File) Types() []*Type {
	var types []*Type
	seen := map[*Message]bool{}
	var visit func(...*Type)
	visit = func(list ...*Type) {
		for _, t := range list {
			if t == nil {
				continue
			}
			types = append(types, t)
			visit(t.Key, t.Elem)
			if m := t.Message; m != nil && !seen[m] {
				seen[m] = true
				for _, field := range m.Fields {
					visit(field.Type)
				}
			}
		}
	}
	for _, s := range f.Services {
		for _, m := range s.Methods {
			visit(m.Request, m.In, m.Response, m.Out)
		}
	}
	for _, e := range f.Errors {
		visit(e.Body)
	}
	for _, c := range f.Codecs {
		visit(c.Body)
	}
	return types
}

// Messages returns every message that f reaches, once each, in a fixed order.
func (f *File) Messages() []*Message {
	var messages []*Message
	seen := map[*Message]bool{nil: true}
	for _, t := range f.Types() {
		if !seen[t.Message] {
			seen[t.Message] = true
			messages = append(messages, t.Message)
		}
	}
	return messages
}
