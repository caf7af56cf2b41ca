package schema

import (
	"bytes"
	"cmp"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rpcgen/rpcgen/internal/protofield"
)

const (
	maxLine  = 512 // bytes of output, before the closing "..."
	maxBytes = 48  // bytes shown of one string
)

// Format returns one line that shows a message with its field names, such as
// {key:"a" item:{tags:["x" "y"]}}. method comes from [Method]. Equal values give
// equal lines, and a long line is cut short with "...". Any bytes are safe.
func Format(method []byte, part Part, message []byte) string {
	signature, err := decodeMethod(method)
	if err != nil || int(part) >= len(signature.Bodies) || signature.Bodies[part] == nil {
		return fmt.Sprintf("<%d bytes>", len(message))
	}
	var p printer
	p.message(signature.Bodies[part], message)
	if p.full() {
		return strings.ToValidUTF8(p.String()[:maxLine], "") + "..."
	}
	return p.String()
}

// A record is one occurrence of a [Field] in a message.
type record = protofield.Field

// A printer stops once its line is full, which also bounds its recursion.
type printer struct{ strings.Builder }

func (p *printer) full() bool { return p.Len() > maxLine }

func (p *printer) message(m *Message, data []byte) {
	records, ok := split(data)
	switch {
	case !ok:
		fmt.Fprintf(p, "<%d malformed bytes>", len(data))
	case len(records) == 1 && records[0].Number == NilNumber:
		p.WriteString("nil")
	case m.Kind == Time:
		zone := time.FixedZone("", int(protofield.Last(data, 3).Signed()))
		instant := time.Unix(int64(protofield.Last(data, 1).Bits), int64(protofield.Last(data, 2).Bits))
		p.WriteString(instant.In(zone).Format(time.RFC3339Nano))
	default:
		p.fields(m, records)
	}
}

func (p *printer) fields(m *Message, records []record) {
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.Number, b.Number) })
	p.WriteByte('{')
	for separator := ""; len(records) > 0 && !p.full(); separator = " " {
		number := records[0].Number
		if number >= EmptyNumber {
			break
		}
		n := 1
		for n < len(records) && records[n].Number == number {
			n++
		}
		p.WriteString(separator)
		if f := m.field(number); f != nil {
			p.WriteString(clip(f.Name) + ":")
			p.field(f, records[:n])
		} else {
			fmt.Fprintf(p, "%d:?", number)
		}
		records = records[n:]
	}
	p.WriteByte('}')
}

func (m *Message) field(number int32) *Field {
	for _, f := range m.Fields {
		if f.Number == number {
			return f
		}
	}
	return nil
}

func (p *printer) field(f *Field, records []record) {
	switch {
	case f.Label == Single:
		p.value(f, records[len(records)-1])
	case f.IsMap():
		p.entries(f.Message, records)
	default:
		p.list(f, records)
	}
}

func (p *printer) list(f *Field, records []record) {
	p.WriteByte('[')
	separator := ""
	item := func(r record) {
		p.WriteString(separator)
		p.value(f, r)
		separator = " "
	}
	for _, r := range records {
		if p.full() {
			break
		}
		if r.Type != protofield.Bytes || !f.Type.Packable() {
			item(r)
			continue
		}
		for data := r.Data; len(data) > 0 && !p.full(); {
			element := record{Type: f.Type.WireType()}
			rest, ok := element.CutValue(data)
			if !ok {
				p.WriteString(separator + "?")
				break
			}
			item(element)
			data = rest
		}
	}
	p.WriteByte(']')
}

func (p *printer) entries(entry *Message, records []record) {
	pairs := make([][2]record, len(records))
	for i, r := range records {
		pairs[i] = [2]record{protofield.Last(r.Data, 1), protofield.Last(r.Data, 2)}
	}
	slices.SortStableFunc(pairs, func(a, b [2]record) int {
		return cmp.Or(cmp.Compare(int64(a[0].Bits), int64(b[0].Bits)), bytes.Compare(a[0].Data, b[0].Data))
	})
	p.WriteByte('{')
	for i := 0; i < len(pairs) && !p.full(); i++ {
		if i > 0 {
			p.WriteByte(' ')
		}
		p.value(entry.Fields[0], pairs[i][0])
		p.WriteByte(':')
		p.value(entry.Fields[1], pairs[i][1])
	}
	p.WriteByte('}')
}

func (p *printer) value(f *Field, r record) {
	switch f.Type {
	case Nested, Group:
		p.message(f.Message, r.Data)
	case String, Bytes:
		p.WriteString(strconv.Quote(string(r.Data[:min(len(r.Data), maxBytes)])))
		if len(r.Data) > maxBytes {
			fmt.Fprintf(p, "+%d", len(r.Data)-maxBytes)
		}
	case Bool:
		fmt.Fprint(p, r.Bits != 0)
	case Int32, Sfixed32:
		fmt.Fprint(p, int32(r.Bits))
	case Int64, Sfixed64:
		if strings.HasSuffix(f.Detail, "duration") {
			fmt.Fprint(p, time.Duration(r.Bits))
		} else {
			fmt.Fprint(p, int64(r.Bits))
		}
	case Sint32, Sint64:
		fmt.Fprint(p, r.Signed())
	case Float:
		fmt.Fprint(p, math.Float32frombits(uint32(r.Bits)))
	case Double:
		fmt.Fprint(p, math.Float64frombits(r.Bits))
	default:
		fmt.Fprint(p, r.Bits)
	}
}

// split cuts a message into its fields, and reports whether it is well formed.
func split(data []byte) (records []record, ok bool) {
	for len(data) > 0 {
		var r record
		if r, data = protofield.Cut(data); r.Number == 0 {
			return nil, false
		}
		records = append(records, r)
	}
	return records, true
}
