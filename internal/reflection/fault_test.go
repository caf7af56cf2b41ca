package reflection_test

import (
	"errors"
	"strings"
	"testing"

	_ "google.golang.org/protobuf/types/known/timestamppb"
	_ "google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/schema"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

func TestErrorsPointAtTheFault(t *testing.T) {
	// A ^ stands before the fault.
	for _, c := range []struct{ message, in, want string }{
		{"Api", `{^“name”: 1}`, `want a key in double quotes, such as "name", got “ (U+201C); only the straight "`},
		{"Api", `{"name": "a”}^`, `got the end of the input; only the straight "`},
		{"Api", `{"name”: "^a"}`, `only the straight "`},
		{"Api", `{"name": ^'a'}`, `got '; only`},
		{"Api", "{\"name\":^\u00a0\"a\"}", "got the invisible character U+00A0"},
		{"Api", `{"name": "a",^}`, "no comma follows the last item"},
		{"Api", `{^// note`, "JSON has no comments"},
		{"Api", `{"name": "C:\^Users"}`, `\\ for a backslash, got U`},
		{"Api", `{"name": t^ea}`, "text in double quotes"},
		{"Api", "{\"name\": \"é^\xe9\"}", "the byte 0xE9 is not UTF-8"},
		{"Timestamp", `^{"seconds": 86400}`, `want a time such as "2006-01-02T15:04:05Z", got {"seconds":86400}`},
		{"Duration", `^"1m"`, `want seconds such as "1.5s"`},
		{"Int32Value", `^1e999999999`, "want a whole number that fits int32"},
		{"Struct", `{"a": {"b": 1, ^"b": 2}}`, "duplicate"},
		{"Api", "{\"name\": \"é\",\n \"methods\": [{}, {\"name\": \"é\", \"syntax\": ^\"x\"}]}", "methods[1].syntax: want one of SYNTAX_PROTO2,"},
		{"Api", "{\"@unknown\":\n\"mAYB\", \"methods\": [{^\"nme\": 1}]}", `methods[0]: no field "nme" (known: name,`},
		{"Api", `{"name": "a", "@unknown": "mAYB", "mixins": ^{}}`, "mixins: want a list"},
		{"Api", `{"options": [{"value": ^{"a": 1}}]}`, `options[0].value: want an object such as {"@type"`},
		{"Any", `{"@type": "/google.protobuf.Timestamp", "value": ^5}`, "value: want a time such as"},
		{"Any", `{"@type": "/google.protobuf.Mixin", "root": ^5}`, "root: want a string"},
	} {
		name := "google.protobuf." + c.message
		_, err := echoOf(name, protomsg.Descriptors("box.Mirror", name)).FromJSON(schema.Request, []byte(strings.Replace(c.in, "^", "", 1)))
		if fault, ok := errors.AsType[*reflection.InputError](err); !ok || fault.Offset != strings.Index(c.in, "^") || !strings.Contains(err.Error(), c.want) {
			t.Errorf("%s gave %#v: %v, want %s", c.in, fault, err, c.want)
		}
	}
}
