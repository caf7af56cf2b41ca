package wire

import "fmt"

// Convert returns what *p travels as. An error of the function is reported under name.
func Convert[T, W any](e *Encoder, name string, convert func(T) (W, error), p *T) *W {
	w, err := convert(*p)
	if err != nil {
		e.Fail(fmt.Errorf("%s: %w", name, err))
	}
	return &w
}

// ConvertBack sets *p from what it travelled as. A panic of the function is an error.
func ConvertBack[T, W any](d *Decoder, convert func(W) (T, error), w *W, p *T) {
	if d.err != nil {
		return
	}
	defer d.survive()
	var err error
	if *p, err = convert(*w); err != nil {
		d.Fail(err)
	}
}

// AppendZero appends the zero value of a converted type, which its functions never see.
func AppendZero(e *Encoder, b []byte, field Field) []byte {
	if field < Always {
		return b
	}
	return AppendNil(e, b, field)
}

// Customized marks c as a codec whose values an actor must not copy by assignment:
// a directive, or a method other than a binary or text marshaler, decides what arrives.
func Customized[T any](c Codec[T]) Codec[T] {
	c.customized = true
	return c
}

// IsCustomized reports whether c came from [Customized].
func IsCustomized[T any](c Codec[T]) bool { return c.customized }
