// Package desc describes services and their methods, as generated code declares them.
package desc

import (
	"cmp"
	"sync"

	"github.com/rpcgen/rpcgen/internal/logs"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/internal/schema"
)

// A Service is what generated code says of one.
type Service struct {
	Name   string
	Schema string
	Source string
	Protos func(inAny ...string) []byte
	Forms  []schema.Form
}

// A Shape says which messages a method exchanges.
type Shape uint8

// The shapes.
const (
	Unary Shape = iota
	OneWay
	ServerStream
	ClientStream
	BidiStream
)

// MethodSpec is what generated code says of a method.
type MethodSpec struct {
	Service    *Service
	Name       string
	GoName     string
	Shape      Shape
	Idempotent bool
}

// A Method is shared by all the nodes of a process.
type Method struct {
	MethodSpec
	// Handling and CallingBack name a loop's turns in profiles and in reports of stalls.
	Handling, CallingBack sched.Activity
	// Schema returns the part of the service's schema that the method uses.
	Schema func() []byte
	// Decode has a function for each schema.Part that the method has, for inspectors.
	Decode [4]func(log *logs.Log, encoded []byte, maxSize int) (any, error)

	path, awaiting string
}

// NewMethod is cheap: the method's schema is worked out when first needed.
func NewMethod(spec MethodSpec) *Method {
	m := &Method{MethodSpec: spec, path: "/" + spec.Service.Name + "/" + spec.Name}
	m.GoName = cmp.Or(m.GoName, m.Name)
	m.awaiting = "the reply to " + m.FullName()
	m.Handling = sched.Activity{Role: "handler", Method: m.FullName()}
	m.CallingBack = sched.Activity{Role: "callback", Method: m.FullName()}
	m.Schema = sync.OnceValue(func() []byte {
		// A service without a schema, which no generator writes, takes any caller's.
		described, _ := schema.Method(spec.Service.Schema, spec.Name)
		return described
	})
	return m
}

// Awaiting returns what a caller who waits for the method's reply gives as the reason.
func (m *Method) Awaiting() string { return m.awaiting }

// FullName returns "package.Service/Method".
func (m *Method) FullName() string { return m.path[1:] }

// Path is FullName after a slash.
func (m *Method) Path() string { return m.path }

// Streams reports whether either side sends a stream.
func (m *Method) Streams() bool { return m.Shape > OneWay }
