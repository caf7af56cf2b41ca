package wire

import (
	"fmt"
	"math"
	"unsafe"
)

// AppendBool appends a bool field.
func AppendBool[T ~bool](b []byte, field Field, v T) []byte {
	var x byte
	if v {
		x = 1
	} else if field < Always {
		return b
	}
	return append(appendVarint(b, field.tag(typeVarint)), x)
}

// ReadBool reads the current field into *p.
func ReadBool[T ~bool](d *Decoder, p *T) {
	if pos := d.pos; uint(pos) < uint(len(d.buf)) && d.buf[pos] <= 1 && d.is(typeVarint) {
		*p, d.pos = d.buf[pos] == 1, pos+1
		return
	}
	var x uint64
	if readOddInt(d, &x); x > 1 {
		d.Fail(fmt.Errorf("%d is not a bool", x))
	}
	*p = x == 1
}

// AppendInt appends an int32, int64, uint32 or uint64 field.
func AppendInt[T integer](b []byte, field Field, v T) []byte {
	if v == 0 && field < Always {
		return b
	}
	return appendVarint(appendVarint(b, uint64(field<<3)), uint64(v))
}

// ReadInt reads the current field into *p. A value that does not fit is an error.
func ReadInt[T integer](d *Decoder, p *T) {
	buf, pos := d.buf, d.pos
	var x uint64
	// Branching on each byte lets the processor run ahead to the next field.
	for shift := uint(0); uint(pos) < uint(len(buf)) && shift < 63; shift += 7 {
		c := buf[pos]
		pos++
		x |= uint64(c&0x7f) << (shift & 63)
		if c < 0x80 {
			if *p = T(x); uint64(T(x)) != x || !d.is(typeVarint) {
				break
			}
			d.pos = pos
			return
		}
	}
	readOddInt(d, p)
}

// readOddInt is ReadInt for a varint of ten bytes, or for a fault.
func readOddInt[T integer](d *Decoder, p *T) {
	if !d.is(typeVarint) {
		d.failType(typeVarint)
		return
	}
	x := d.varint()
	if *p = T(x); uint64(*p) != x {
		failRange[T](d, x)
	}
}

func failRange[T integer](d *Decoder, x uint64) {
	var v T
	if v--; v < 0 {
		d.Fail(fmt.Errorf("%d does not fit in %T", int64(x), v))
	} else {
		d.Fail(fmt.Errorf("%d does not fit in %T", x, v))
	}
}

// AppendFloat32 appends a float field. Negative zero is not zero.
func AppendFloat32[T ~float32](b []byte, field Field, v T) []byte {
	if x := math.Float32bits(float32(v)); x != 0 || field >= Always {
		var number [4]byte
		put32(number[:], x)
		return append(appendVarint(b, field.tag(typeFixed32)), number[:]...)
	}
	return b
}

// AppendFloat64 appends a double field. Negative zero is not zero.
func AppendFloat64[T ~float64](b []byte, field Field, v T) []byte {
	if x := math.Float64bits(float64(v)); x != 0 || field >= Always {
		var number [8]byte
		put64(number[:], x)
		return append(appendVarint(b, field.tag(typeFixed64)), number[:]...)
	}
	return b
}

// ReadFloat reads the current field into *p.
func ReadFloat[T float](d *Decoder, p *T) {
	size, wireType := int(unsafe.Sizeof(*p)), uint32(typeFixed64)
	if size == 4 {
		wireType = typeFixed32
	}
	switch rest := d.buf[d.pos:]; {
	case !d.is(wireType):
		d.failType(wireType)
	case len(rest) < size:
		d.Fail(errTruncated)
	case size == 4:
		*p = T(math.Float32frombits(load32(rest)))
		d.pos += size
	default:
		*p = T(math.Float64frombits(load64(rest)))
		d.pos += size
	}
}

type complexNumber interface{ ~complex64 | ~complex128 }

// AppendComplex appends the message {real = 1; imag = 2}.
func AppendComplex[T complexNumber](e *Encoder, b []byte, field Field, v T) []byte {
	b, mark := e.Open(b, field)
	if unsafe.Sizeof(v) == 8 {
		b = AppendFloat32(AppendFloat32(b, 1, real(complex64(v))), 2, imag(complex64(v)))
	} else {
		b = AppendFloat64(AppendFloat64(b, 1, real(complex128(v))), 2, imag(complex128(v)))
	}
	return e.Close(b, mark)
}

// ReadComplex reads the current field into *p.
func ReadComplex[T complexNumber](d *Decoder, p *T) {
	if unsafe.Sizeof(*p) == 8 {
		*p = T(complex(readParts(d, real(complex64(*p)), imag(complex64(*p)))))
	} else {
		*p = T(complex(readParts(d, real(complex128(*p)), imag(complex128(*p)))))
	}
}

// readParts returns re and im, each replaced if the message has it.
func readParts[T float](d *Decoder, re, im T) (T, T) {
	const names = "1:real 2:imag"
	outer := d.Enter()
	for d.Next() {
		switch d.Field() {
		case 1:
			ReadFloat(d, &re)
		case 2:
			ReadFloat(d, &im)
		default:
			d.Skip(names)
		}
	}
	d.Leave(outer, names)
	return re, im
}
