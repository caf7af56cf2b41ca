package schema

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"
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

// A printer stops once its line is full, which also bounds its recursion.
type printer struct{ strings.Builder }

func (p *printer) full() bool { return p.Len() > maxLine }

func (p *printer) message(m *Message, data []byte) {
	records, ok := split(data)
	switch {
	case !ok:
		fmt.Fprintf(p, "<%d malformed bytes>", len(data))
	case len(records) == 1 && records[0].number == NilNumber:
		p.WriteString("nil")
	case m.Kind == Time:
		zone := time.FixedZone("", int(unzigzag(last(records, 3).bits)))
		instant := time.Unix(int64(last(records, 1).bits), int64(last(records, 2).bits))
		p.WriteString(instant.In(zone).Format(time.RFC3339Nano))
	default:
		p.fields(m, records)
	}
}

func (p *printer) fields(m *Message, records []record) {
	slices.SortStableFunc(records, func(a, b record) int { return cmp.Compare(a.number, b.number) })
	p.WriteByte('{')
	for separator := ""; len(records) > 0 && !p.full(); separator = " " {
		number := records[0].number
		if number >= EmptyNumber {
			break
		}
		n := 1
		for n < len(records) && records[n].number == number {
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
	case f.Label == Map && f.Message != nil && len(f.Message.Fields) == 2:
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
		if r.wireType != wireBytes || !f.Type.Packable() {
			item(r)
			continue
		}
		for data := r.data; len(data) > 0 && !p.full(); {
			element := record{wireType: f.Type.wireType()}
			n := element.readNumber(data)
			if n <= 0 {
				p.WriteString(separator + "?")
				break
			}
			item(element)
			data = data[n:]
		}
	}
	p.WriteByte(']')
}

func (p *printer) entries(entry *Message, records []record) {
	pairs := make([][2]record, len(records))
	for i, r := range records {
		parts, _ := split(r.data)
		pairs[i] = [2]record{last(parts, 1), last(parts, 2)}
	}
	slices.SortStableFunc(pairs, func(a, b [2]record) int {
		return cmp.Or(cmp.Compare(int64(a[0].bits), int64(b[0].bits)), bytes.Compare(a[0].data, b[0].data))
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
		p.message(f.Message, r.data)
	case String, Bytes:
		p.WriteString(strconv.Quote(string(r.data[:min(len(r.data), maxBytes)])))
		if len(r.data) > maxBytes {
			fmt.Fprintf(p, "+%d", len(r.data)-maxBytes)
		}
	case Bool:
		fmt.Fprint(p, r.bits != 0)
	case Int32, Sfixed32:
		fmt.Fprint(p, int32(r.bits))
	case Int64, Sfixed64:
		if strings.HasSuffix(f.Detail, "duration") {
			fmt.Fprint(p, time.Duration(r.bits))
		} else {
			fmt.Fprint(p, int64(r.bits))
		}
	case Sint32, Sint64:
		fmt.Fprint(p, unzigzag(r.bits))
	case Float:
		fmt.Fprint(p, math.Float32frombits(uint32(r.bits)))
	case Double:
		fmt.Fprint(p, math.Float64frombits(r.bits))
	default:
		fmt.Fprint(p, r.bits)
	}
}

func unzigzag(bits uint64) int64 { return int64(bits>>1) ^ -int64(bits&1) }

// Protobuf's wire types.
const (
	wireVarint = iota
	wireFixed64
	wireBytes
	wireGroup
	wireGroupEnd
	wireFixed32
)

func (t Type) wireType() uint64 {
	switch t {
	case Fixed32, Sfixed32, Float:
		return wireFixed32
	case Fixed64, Sfixed64, Double:
		return wireFixed64
	}
	return wireVarint
}

// A record is one occurrence of a field.
type record struct {
	number   int32
	wireType uint64
	bits     uint64 // of a number
	data     []byte // of bytes or a group
}

// last returns the last record with the given number, or an empty one.
func last(records []record, number int32) record {
	for _, r := range slices.Backward(records) {
		if r.number == number {
			return r
		}
	}
	return record{}
}

// split cuts a message into records, and reports whether it is well formed.
func split(data []byte) ([]record, bool) {
	var records []record
	var groupDepth, groupStart int
	for at := 0; at < len(data); {
		r, n := readRecord(data[at:])
		if n <= 0 {
			return nil, false
		}
		switch r.wireType {
		case wireGroupEnd:
			if groupDepth--; groupDepth < 0 {
				return nil, false
			}
			r.wireType, r.data = wireGroup, data[groupStart:at]
		case wireGroup:
			if groupDepth++; groupDepth == 1 {
				groupStart = at + n
			}
		}
		if groupDepth == 0 {
			records = append(records, r)
		}
		at += n
	}
	return records, groupDepth == 0
}

// readRecord returns the record that opens data and its size, which is not positive on failure.
func readRecord(data []byte) (record, int) {
	tag, n := binary.Uvarint(data)
	if n <= 0 || tag>>3 == 0 || tag>>3 > CriticalNumber {
		return record{}, 0
	}
	r := record{number: int32(tag >> 3), wireType: tag & 7}
	if r.wireType == wireGroup || r.wireType == wireGroupEnd {
		return r, n
	}
	size := r.readNumber(data[n:])
	if size <= 0 {
		return r, 0
	}
	n += size
	if r.wireType == wireBytes {
		if r.bits > uint64(len(data)-n) {
			return r, 0
		}
		r.data, r.bits = data[n:n+int(r.bits)], 0
	}
	return r, n + len(r.data)
}

// readNumber reads r's value, or the length of its bytes, and returns the size read.
func (r *record) readNumber(data []byte) (n int) {
	switch {
	case r.wireType == wireVarint || r.wireType == wireBytes:
		r.bits, n = binary.Uvarint(data)
	case r.wireType == wireFixed32 && len(data) >= 4:
		r.bits, n = uint64(binary.LittleEndian.Uint32(data)), 4
	case r.wireType == wireFixed64 && len(data) >= 8:
		r.bits, n = binary.LittleEndian.Uint64(data), 8
	}
	return n
}
