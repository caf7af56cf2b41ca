package schema

import (
	"errors"
	"fmt"
	"strconv"
	"strings"
)

// A description is text, because it is committed as part of generated code:
//
//	v1
//	call Get GetRequest GetResponse - -
//	p GetRequest 1:key:string
//	p GetResponse 1:result:@Item
//	s Item 1:tags:[]string 2:level:int32:int8
//
// A method's line starts with "call", or "send" if it is one-way, and names its
// messages by Part, each with any detail after a colon. A message's line starts
// with its Kind. A field is number, name, type and optionally Detail and Enum.
// Readers skip other lines, and further words of a method or parts of a field,
// so the format can grow within one version.
const (
	version = "v1"
	absent  = "-"

	// maxDescription bounds what a peer can make us parse.
	maxDescription = 8 << 20
)

var errMalformed = errors.New("malformed schema")

// Encode returns the description of a service's methods: lines of printable ASCII.
func Encode(methods []Signature) string {
	var b strings.Builder
	b.WriteString(version)
	var queue []*Message
	seen := map[string]bool{}
	name := func(m *Message) string {
		if m == nil {
			return absent
		}
		if !seen[m.Name] {
			seen[m.Name] = true
			queue = append(queue, m)
		}
		return m.Name
	}
	for _, method := range methods {
		verb := "call"
		if method.OneWay {
			verb = "send"
		}
		b.WriteString("\n" + verb + " " + method.Name)
		for part, body := range method.Bodies {
			b.WriteString(" " + strings.TrimSuffix(name(body)+":"+method.Details[part], ":"))
		}
		for ; len(queue) > 0; queue = queue[1:] {
			m := queue[0]
			b.WriteString("\n" + string(m.Kind) + " " + m.Name)
			for _, f := range m.Fields {
				b.WriteString(" " + encodeField(f, name))
			}
		}
	}
	return b.String()
}

func encodeField(f *Field, name func(*Message) string) string {
	text := strconv.Itoa(int(f.Number)) + ":" + f.Name + ":"
	switch f.Label {
	case Repeated:
		text += "[]"
	case Map:
		text += "{}"
	}
	switch f.Type {
	case Nested:
		text += "@" + name(f.Message)
	case Group:
		text += "%" + name(f.Message)
	default:
		text += string(f.Type)
	}
	if text += ":" + f.Detail; f.Enum != nil {
		text += ":" + name(f.Enum)
	}
	return strings.TrimSuffix(text, ":")
}

// Decode reads all that Encode wrote.
func Decode(serviceSchema string) ([]Signature, error) {
	return decode(serviceSchema, func(string) bool { return true })
}

// Method cuts from a service's description that of one method and the messages it reaches.
func Method(serviceSchema, method string) ([]byte, error) {
	methods, err := decode(serviceSchema, func(name string) bool { return name == method })
	if err != nil {
		return nil, err
	}
	if len(methods) != 1 {
		return nil, fmt.Errorf("schema has %d methods named %q", len(methods), method)
	}
	return []byte(Encode(methods)), nil
}

// decodeMethod reads what Method returned, possibly on another machine.
func decodeMethod(description []byte) (*Signature, error) {
	if len(description) > maxDescription {
		return nil, fmt.Errorf("schema of %d bytes is over the limit of %d", len(description), maxDescription)
	}
	count := 0
	methods, err := decode(string(description), func(string) bool { count++; return count == 1 })
	if err != nil {
		return nil, err
	}
	if count != 1 {
		return nil, fmt.Errorf("%w: %d methods", errMalformed, count)
	}
	return &methods[0], nil
}

func decode(text string, wanted func(method string) bool) ([]Signature, error) {
	first, text, _ := strings.Cut(text, "\n")
	if first != version {
		return nil, fmt.Errorf("schema format %.16q is not %s: upgrade rpcgen on the older side", first, version)
	}
	d := decoder{lines: map[string]string{}, messages: map[string]*Message{}}
	var methods []Signature
	for line := range strings.SplitSeq(text, "\n") {
		verb, rest, _ := strings.Cut(line, " ")
		name, rest, _ := strings.Cut(rest, " ")
		switch {
		case len(verb) == 1:
			d.lines[name] = line
		case (verb == "call" || verb == "send") && wanted(name):
			method := Signature{Name: name, OneWay: verb == "send"}
			for part := range method.Bodies {
				var body string
				if body, rest, _ = strings.Cut(rest, " "); body != absent || Part(part) == Request {
					body, method.Details[part], _ = strings.Cut(body, ":")
					method.Bodies[part] = d.message(body)
				}
			}
			methods = append(methods, method)
		}
	}
	for ; len(d.queue) > 0; d.queue = d.queue[1:] {
		if !d.fill(d.queue[0]) {
			return nil, fmt.Errorf("%w: message %.64q", errMalformed, d.queue[0].Name)
		}
	}
	return methods, nil
}

// A decoder parses only the messages that are reached, and without recursion.
type decoder struct {
	lines    map[string]string
	messages map[string]*Message
	queue    []*Message // named, but not yet filled
}

func (d *decoder) message(name string) *Message {
	m := d.messages[name]
	if m == nil {
		m = &Message{Name: name}
		d.messages[name] = m
		d.queue = append(d.queue, m)
	}
	return m
}

func (d *decoder) fill(m *Message) bool {
	line, ok := d.lines[m.Name]
	if !ok {
		return false
	}
	m.Kind = Kind(line[0])
	_, fields, _ := strings.Cut(line[min(2, len(line)):], " ")
	for word := range strings.FieldsSeq(fields) {
		f := d.field(word)
		if f == nil || m.Kind != Enum && (f.Number < 1 || f.Number > CriticalNumber) {
			return false
		}
		m.Fields = append(m.Fields, f)
	}
	return true
}

func (d *decoder) field(word string) *Field {
	digits, word, _ := strings.Cut(word, ":")
	name, word, _ := strings.Cut(word, ":")
	typ, word, _ := strings.Cut(word, ":")
	detail, word, _ := strings.Cut(word, ":")
	enum, _, _ := strings.Cut(word, ":")
	number, err := strconv.ParseInt(digits, 10, 32)
	if err != nil {
		return nil
	}
	f := &Field{Name: name, Number: int32(number), Label: Single, Detail: detail}
	if enum != "" {
		f.Enum = d.message(enum)
	}
	if rest, ok := strings.CutPrefix(typ, "[]"); ok {
		f.Label, typ = Repeated, rest
	} else if rest, ok := strings.CutPrefix(typ, "{}"); ok {
		f.Label, typ = Map, rest
	}
	switch {
	case strings.HasPrefix(typ, "@"):
		f.Type, f.Message = Nested, d.message(typ[1:])
	case strings.HasPrefix(typ, "%"):
		f.Type, f.Message = Group, d.message(typ[1:])
	case Type(typ).Scalar():
		f.Type = Type(typ)
	default:
		return nil
	}
	return f
}
