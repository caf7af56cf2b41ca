package idl

// A Notation says how people write a type whose encoding hides that. It is no
// part of the lock or the schema, so a type may gain or lose one at any time.
type Notation string

// The notations: through MarshalText and UnmarshalText, through MarshalJSON and
// UnmarshalJSON, and as the JSON that a json.RawMessage holds.
const (
	TextNotation    Notation = "Text"
	JSONNotation    Notation = "JSON"
	RawJSONNotation Notation = "RawJSON"
)
