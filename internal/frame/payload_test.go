package frame

import (
	"reflect"
	"strings"
	"testing"
)

func TestPayloadsHaveTheirDocumentedFields(t *testing.T) {
	const hello = "\x08\x07\x10\x01\x18\x09\x22\x01s\x28\x02\x30\x40\x38\x20\x4a\x03a:1\x50\x10\x42\x05\x0a\x01k\x10\x03"
	greeting := Greeting{7, 1, 9, "s", 2, 64, 32, "a:1", 16, []ServiceRoute{{"k", 3}}}
	if got, err := ReadGreeting([]byte(hello)); err != nil || !reflect.DeepEqual(got, greeting) || string(greeting.Encode()) != hello {
		t.Errorf("read %+v, %v; wrote %q", got, err, greeting.Encode())
	}
	if _, err := ReadGreeting([]byte("\x42\x01\x0a")); err == nil {
		t.Error("a greeting with half a route was read")
	}

	const declare = "\x0a\x01k\x12\x03Get\x1a\x02v1"
	declaration := Declaration{"k", "Get", []byte("v1")}
	if got, err := ReadDeclaration([]byte(declare)); err != nil || !reflect.DeepEqual(got, declaration) || string(declaration.Encode()) != declare {
		t.Errorf("read %+v, %v; wrote %q", got, err, declaration.Encode())
	}
}

func TestAGreetingsRoutesAreBounded(t *testing.T) {
	const route = "\x42\x00"
	if _, err := ReadGreeting([]byte(strings.Repeat(route, maxRoutes))); err != nil {
		t.Error(err)
	}
	if g, err := ReadGreeting([]byte(strings.Repeat(route, MaxSize/len(route)))); err == nil || len(g.Routes) > maxRoutes {
		t.Errorf("kept %d routes, with the error %v", len(g.Routes), err)
	}
}
