package reflection

import (
	"testing"

	"google.golang.org/protobuf/types/known/structpb"
)

func TestAMapKeyOfTwoWireTypesHasNoJSON(t *testing.T) {
	var known types
	if err := known.files.RegisterFile(structpb.File_google_protobuf_struct_proto); err != nil {
		t.Fatal(err)
	}
	if text, ok := known.toJSON("google.protobuf.Struct", []byte("\x0a\x05\x0a\x01k\x08\x01")); ok {
		t.Errorf("got %s", text)
	}
}
