package grpcgo

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"google.golang.org/grpc"
)

func wantRefusal(t *testing.T, got any, cause string) {
	t.Helper()
	if text := fmt.Sprint(got); !strings.Contains(text, "grpc-go "+grpc.Version) || !strings.Contains(text, cause) {
		t.Errorf("got %q, which should name the version and %q", text, cause)
	}
}

func TestAGRPCWithOtherContextKeysIsRefused(t *testing.T) {
	for _, key := range []*any{&incomingKey, &outgoingKey, &peerKey, &streamKey, &requestInfoKey} {
		was := *key
		for _, *key = range []any{nil, "another"} {
			wantRefusal(t, tryAssumptions(), "context")
		}
		*key = was
	}
}

func TestAGRPCWithOtherFieldsIsRefused(t *testing.T) {
	type options struct{ unaryInt, invented int }
	server := &struct {
		opts    options
		streams map[string]int
	}{opts: options{1, 1}}

	c := changes{}
	c.compare(reflect.ValueOf(new(options)).Elem(), private(server, "opts", reflect.Struct))
	take(c, "unaryInt", new(grpc.UnaryServerInterceptor))
	wantRefusal(t, c.refuse(serverRefusals), "unaryInt")
	wantRefusal(t, c.refuse(serverRefusals), "invented")

	for field, read := range map[string]func(){
		"dopts":   func() { private(server, "dopts", reflect.Struct) },
		"opts":    func() { private(server, "opts", reflect.Pointer) },
		"streams": func() { privateMap[*grpc.StreamDesc](server, "streams") },
	} {
		func() {
			defer func() { wantRefusal(t, recover(), field) }()
			read()
		}()
	}
}
