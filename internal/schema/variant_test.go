package schema_test

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/schema"
)

func TestVariantNamesOnlyWhatTellsKindsApart(t *testing.T) {
	field := func(number int32, name string, of schema.Type, m *schema.Message) *schema.Field {
		return &schema.Field{Name: name, Number: number, Label: schema.Single, Type: of, Message: m}
	}
	body := &schema.Message{Kind: schema.Union, Fields: []*schema.Field{field(1, "ping", schema.Int64, nil)}}
	m := &schema.Message{Kind: schema.Struct}
	m.Fields = []*schema.Field{
		field(1, "term", schema.Int64, nil), field(2, "msg_type", schema.Int64, nil), field(3, "body", schema.Nested, body),
		field(4, "next", schema.Nested, m), field(5, "list", schema.Nested, m), field(6, "colour", schema.Int32, nil),
	}
	m.Fields[3].Detail, m.Fields[4].Label, m.Fields[5].Enum = "*struct", schema.Repeated, &schema.Message{Kind: schema.Enum}
	for data, want := range map[string]string{
		"\x08\x07":                         "",
		"\x08\x07\x10\x02":                 "msg_type:2",
		"\x1a\x02\x08\x09":                 "ping",
		"\x22\x02\x10\x01":                 "next msg_type:1",
		"\x2a\x02\x10\x01":                 "",
		"\x30\x03":                         "colour:3",
		"\x22\x06\x22\x04\x22\x02\x10\x01": "next next next",
		"\x22\x7f":                         "",
	} {
		if got := m.Variant([]byte(data)); got != want {
			t.Errorf("%q: got %q, want %q", data, got, want)
		}
	}
}
