package pbgo

import (
	"go/parser"
	"go/token"
	"testing"
)

func TestDescriptorInEveryFormThatWasEverGenerated(t *testing.T) {
	for source, want := range map[string]string{
		`const file_a_rawDesc = "" + "\n" + "\x02ab"`:                      "ab",
		`var file_a_rawDesc = []byte{0x0a, 0x02, 0x61, 0x62}`:              "ab",
		`var file_a_rawDesc = string([]byte{0x0a, 0x02, 0x61, 0x62})`:      "ab",
		`var file_a_rawDesc = []byte{0x0a, 0x09, 0x61, 0x62} // cut short`: "",
		`var fileDescriptor_0 = []byte{0x1f, 0x8b}`:                        "",
	} {
		syntax, err := parser.ParseFile(token.NewFileSet(), "", "package p\n"+source, 0)
		if err != nil {
			t.Fatal(err)
		}
		if got := Descriptor(syntax); got.GetName() != want || (got == nil) != (want == "") {
			t.Errorf("%s: got %v, want the name %q", source, got, want)
		}
	}
}
