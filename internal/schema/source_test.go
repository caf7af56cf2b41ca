package schema_test

import (
	"testing"

	"github.com/rpcgen/rpcgen/internal/schema"
)

func TestCutSourceKeepsWhatAServiceReaches(t *testing.T) {
	const (
		head   = "syntax = \"proto2\";\n\npackage p;\n"
		roots  = "\n// rpcgen: message=Secret body=Secret\n"
		closed = "\n// Closed is private.\nservice Closed {\n  rpc Get(Secret) returns (Item);\n}\n"
		open   = "\n// Open keeps no Secret.\nservice Open {\n  rpc Secret(stream Item) returns (NoReply); // rpcgen: request=First\n}\n"
		used   = "\nmessage First {\n}\n\nmessage Item {\n  map<string, .p.part> Secret = 1;\n}\n\nmessage part {\n}\n\nmessage NoReply {}\n"
		secret = "\nmessage Secret {\n  optional Item item = 1;\n}\n"
	)
	if got := schema.CutSource(head+roots+closed+open+used+secret, "Open"); got != head+open+used {
		t.Errorf("got:\n%s", got)
	}
}
