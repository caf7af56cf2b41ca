package wire

import "fmt"

// AppendString appends a string field, which may hold any bytes.
func AppendString[T ~string](e *Encoder, b []byte, field Field, v T) []byte {
	if len(v) == 0 && field < Always {
		return b
	}
	return e.appendString(b, field<<3|typeBytes, string(v))
}

func (e *Encoder) appendString(b []byte, tag Field, s string) []byte {
	// A string that fits the spare capacity allocates nothing, so Finish can check the size later.
	if n := len(b); uint(tag)|uint(len(s)) < 0x80 && len(s)+2 <= cap(b)-n {
		b = b[:n+2+len(s)]
		b[n], b[n+1] = byte(tag), byte(len(s))
		copy(b[n+2:], s)
		return b
	}
	e.Need(b, len(s))
	return append(appendVarint(appendVarint(b, uint64(tag)), uint64(len(s))), s...)
}

// ReadString reads the current field into *p.
func ReadString[T ~string](d *Decoder, p *T) { *p = T(d.string()) }

func (d *Decoder) string() string {
	size, ok := d.shortLength()
	if !ok {
		size = d.length()
	}
	text := d.buf[d.pos : d.pos+size]
	d.pos += size
	if d.text.Fits(size) {
		return d.text.Add(text)
	}
	if size = d.text.Need(text); !d.Charge(int64(size)) {
		return ""
	}
	return d.text.Open(text, size)
}

// AppendBytes appends a bytes field.
func AppendBytes[T ~[]byte](e *Encoder, b []byte, field Field, v T) []byte {
	if len(v) == 0 && v != nil {
		return appendPadded(b, field, nil)
	}
	if v == nil && field < Always {
		return b
	}
	return e.appendBytes(b, field, v)
}

// appendBytes appends a bytes field, even an empty one.
func (e *Encoder) appendBytes(b []byte, field Field, data []byte) []byte {
	e.Need(b, len(data))
	return append(appendVarint(appendVarint(b, field.tag(typeBytes)), uint64(len(data))), data...)
}

// ReadBytes reads the current field into *p.
func ReadBytes[T ~[]byte](d *Decoder, p *T) {
	start := d.pos
	data := d.payload()
	if len(data) == 0 || !d.charge(len(data), 1) {
		if *p = nil; d.pos-start == len(paddedZero) {
			*p = T{}
		}
		return
	}
	kept := make([]byte, len(data))
	copy(kept, data)
	*p = kept
}

// ReadByteArray reads the current field into array, which it must fill exactly.
func ReadByteArray(d *Decoder, array []byte) {
	data := d.payload()
	if len(data) != len(array) {
		d.Fail(fmt.Errorf("%d bytes for an array of %d", len(data), len(array)))
	}
	copy(array, data)
}

// AppendMarshaled appends what a MarshalBinary or MarshalText method returns,
// even if that is empty. An error of the method is reported under name.
func AppendMarshaled(e *Encoder, b []byte, field Field, name string, marshal func() ([]byte, error)) []byte {
	data, err := marshal()
	if err != nil {
		e.Fail(fmt.Errorf("%s: %w", name, err))
	}
	return e.appendBytes(b, field, data)
}

// ReadMarshaled gives the current field to an UnmarshalBinary or UnmarshalText
// method. Such methods are seldom written for hostile input, so each gets a
// copy that it may keep, and its panic is an error.
func ReadMarshaled(d *Decoder, unmarshal func([]byte) error) {
	var data []byte
	if ReadBytes(d, &data); d.err != nil {
		return
	}
	defer d.survive()
	if err := unmarshal(data); err != nil {
		d.Fail(err)
	}
}

// survive, when deferred, turns a panic in the user's code into an error.
func (d *Decoder) survive() {
	if r := recover(); r != nil {
		d.Fail(fmt.Errorf("decoding panicked: %v", r))
	}
}
