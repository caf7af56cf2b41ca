package wire

import "fmt"

// Convert applies the first function of a //rpcgen:convert directive to *p. Its error is reported under name.
func Convert[T, W any](e *Encoder, name string, convert func(T) (W, error), p *T) *W {
	w, err := convert(*p)
	if err != nil {
		e.Fail(fmt.Errorf("%s: %w", name, err))
	}
	return &w
}

// ConvertBack sets *p to what the directive's second function makes of *w. A panic in it is an error.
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

// Customized marks c as a codec that may deliver a value other than the one that was sent,
// in a way that the Go type does not show: through a directive, or a JSON, gob or Marshal method.
// Package actor then encodes and decodes each local message, instead of copying it.
func Customized[T any](c Codec[T]) Codec[T] {
	c.customized = true
	return c
}

// IsCustomized reports whether c came from [Customized]. It is for package actor.
func IsCustomized[T any](c Codec[T]) bool { return c.customized }
