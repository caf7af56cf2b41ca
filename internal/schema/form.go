package schema

// A Form is how people write a Go type whose schema says only that it is bytes or a string.
type Form struct {
	Syntax Syntax
	Type   string // "uuid.UUID"
	// Places are the fields that hold the type, as "Message.3", or "Message.3.key" for a map's keys.
	Places []string
	// Example is the zero value in this form. Only a Catalog has it.
	Example []byte

	// Parse turns the form into the bytes that travel, Format does the reverse, and Zero
	// returns the bytes of the zero value. They call the type's methods, so a Catalog lacks them.
	Parse, Format func([]byte) ([]byte, error)
	Zero          func() ([]byte, error)
}

// A Syntax says what kind of thing a Form is.
type Syntax string

// The syntaxes. RawJSON travels as it is written, and needs no conversion.
const (
	TextSyntax    Syntax = "text"
	JSONSyntax    Syntax = "json"
	RawJSONSyntax Syntax = "raw-json"
)
