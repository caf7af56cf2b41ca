package sim

import (
	"bytes"
	"fmt"
	"strings"
	"sync"

	"github.com/rpcgen/rpcgen/internal/frame"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/internal/status"
)

// A message is a frame in flight.
type message struct {
	size, end, number int
	// content tells frames apart by what they mean, whatever their calls' numbers.
	content uint64
	// Hidden frames are left out of traces. Inert ones, on arriving, change
	// nothing that an application can see.
	hidden, inert, acknowledges bool
	handshake                   handshakePart
	method, text                string
	opens, closes               *tappedCall
}

// A tap reads the frames that one end of a connection sends.
type tap struct {
	methods []tappedMethod
	calls   map[uint64]*tappedCall // those that this end made
	parts   map[uint64]int         // bytes so far of the large messages
	// open sums the content of the calls that have arrived and whose replies have not.
	open uint64
}

type tappedMethod struct {
	service string
	name    string
	schema  []byte
	request *schema.Message // nil without a schema
	oneWay  bool
}

// declarations saves each of a search's many runs from parsing the same schemas.
var declarations sync.Map

func declared(payload []byte) tappedMethod {
	if known, ok := declarations.Load(string(payload)); ok {
		return known.(tappedMethod)
	}
	d, _ := frame.ReadDeclaration(payload) // a malformed one gives a method without a name
	service, method, described := d.Service, d.Method, d.Schema
	signatures, _ := schema.Decode(string(described)) // a method without a schema counts as unary
	m := tappedMethod{
		service: service,
		name:    service[strings.LastIndexByte(service, '.')+1:] + "." + method,
		schema:  described,
	}
	if len(signatures) > 0 {
		m.request, m.oneWay = signatures[0].Bodies[schema.Request], signatures[0].OneWay
	}
	declarations.Store(string(payload), m)
	return m
}

type tappedCall struct {
	tappedMethod
	content uint64
	caller  *tap
	probes  bool // it asks which member is at an address
}

func (t *tap) arrive(m *message) {
	if c := m.opens; c != nil {
		t.open += c.content
	}
	if c := m.closes; c != nil {
		c.caller.open -= c.content
	}
}

// read returns a message for each frame of b, with its text if that is wanted.
func (t *tap) read(b []byte, peer *tap, describe bool) (messages []message) {
	if t.calls == nil {
		t.calls, t.parts = map[uint64]*tappedCall{}, map[uint64]int{}
	}
	frames := frame.NewReader(bytes.NewReader(b))
	var encoded []byte
	for f := new(frame.Frame); frames.Read(f) == nil; {
		encoded = f.Append(encoded[:0])
		m := message{size: len(encoded), content: mix(uint64(f.Kind), f.Timeout, f.Flags, hashOf(f.Metadata), hashOf(f.Status), hashOf(f.Payload))}
		t.interpret(f, &m, peer, describe)
		messages = append(messages, m)
	}
	return messages
}

var drainTexts = map[frame.Kind]string{
	frame.Away: "drain: send no new calls", frame.Last: "drain: that was the last call",
	frame.Started: "drain: all have started", frame.Bye: "drain: goodbye",
}

func (t *tap) interpret(f *frame.Frame, m *message, peer *tap, describe bool) {
	switch f.Kind {
	case frame.Declare:
		if f.Method == uint64(len(t.methods)) { // or else it is repeated, after a detour
			t.methods = append(t.methods, declared(f.Payload))
		}
		m.hidden, m.inert = true, true
		return
	case frame.Part:
		t.parts[f.ID] += len(f.Payload)
		m.hidden, m.inert = true, true
		return
	case frame.Hello, frame.Route, frame.Ping:
		m.hidden, m.inert = true, true
		return
	case frame.Away, frame.Last, frame.Started, frame.Bye:
		m.text = drainTexts[f.Kind]
		return
	case frame.Call:
		method := t.methods[f.Method]
		t.calls[f.ID] = &tappedCall{tappedMethod: method, content: mix(m.content, hashOf(method.name)), caller: t}
	}
	call, ours := t.calls[f.ID]
	if !ours {
		call = peer.calls[f.ID]
	}
	if call == nil || f.Kind == frame.More {
		m.hidden, m.text = true, "credit"
		return
	}
	m.content, m.handshake = mix(m.content, call.content), handshakePartOf(f, call)
	switch {
	case f.Kind == frame.Reply && call.oneWay && f.Status == nil:
		m.hidden, m.acknowledges = true, true
	case call.oneWay:
	case f.Kind == frame.Call:
		m.opens = call
	case f.Kind == frame.Reply:
		m.closes = call
	}
	if describe {
		m.method, m.text = call.name, t.describe(f, call, ours)
	}
	delete(t.parts, f.ID)
}

func (t *tap) describe(f *frame.Frame, call *tappedCall, ours bool) string {
	payload := func(part schema.Part) string {
		size := max(t.parts[f.ID], int(f.Size))
		switch {
		case f.Inflated != 0:
			return fmt.Sprintf("(%d bytes, compressed to %d)", f.Inflated, size+len(f.Payload))
		case size > 0:
			return fmt.Sprintf("(%d bytes)", size+len(f.Payload))
		}
		return schema.Format(call.schema, part, f.Payload)
	}
	var what string
	switch {
	case f.Kind == frame.Call:
		what = payload(schema.Request)
	case f.Kind == frame.Body:
		what = "end of request " + payload(schema.Request)
	case f.Kind == frame.Cancel:
		what = "cancel"
	case f.Kind == frame.Header:
		what = "response metadata"
	case f.Kind == frame.End:
		what = "end of items"
	case f.Kind == frame.Item && ours:
		what = "item " + payload(schema.In)
	case f.Kind == frame.Item:
		what = "item " + payload(schema.Out)
	case f.Status != nil:
		what = "fails: " + status.Decode(f.Status).Text
	case call.oneWay:
		what = "has started"
	case len(f.Payload) == 0 && t.parts[f.ID] == 0:
		what = "returns {}"
	default:
		what = "returns " + payload(schema.Response)
	}
	return fmt.Sprintf("%s #%d %s", call.name, (f.ID+1)/2, what)
}
