package reflection_test

import (
	"context"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/prototext"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/reflect/protoregistry"
	"google.golang.org/protobuf/types/descriptorpb"
	"google.golang.org/protobuf/types/known/anypb"
	_ "google.golang.org/protobuf/types/known/emptypb"

	"github.com/rpcgen/rpcgen/internal/catalog"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/runtime/stub"
	"github.com/rpcgen/rpcgen/runtime/wire/protomsg"
)

func init() {
	for _, text := range []string{
		`name: "mirror" package: "hall" dependency: "google/protobuf/any.proto" service {name: "Mirror"} service {name: "Sibling"}`,
		`name: "event" package: "hall" message_type {name: "Event"}`,
		`name: "plan" package: "hall" message_type {name: "Plan"}`,
		`name: "wrapper" package: "hall" dependency: "plan" message_type {name: "Wrapper"}`,
		`name: "unserved" package: "hall" message_type {name: "Query"} service {name: "Unserved"}`,
		`name: "vault" package: "vault" dependency: "plan" message_type {name: "Secret"} service {name: "Vault"}`,
		`name: "shop" package: "shop" message_type {name: "Order"} service {name: "Shop"}`,
		`name: "settings" package: "private" message_type {name: "Settings"}`,
	} {
		var file descriptorpb.FileDescriptorProto
		must(0, prototext.Unmarshal([]byte(text), &file))
		must(0, protoregistry.GlobalFiles.RegisterFile(must(protodesc.NewFile(&file, protoregistry.GlobalFiles))))
	}
	for _, name := range []string{"*hall.Full", "*vault.Locked", "private.Broken"} {
		stub.DescribeError(name, "v1")
	}
}

// hall returns what a node with open and closed services tells an identity.
func hall(t *testing.T, identity string) func(catalog.Query) catalog.Catalog {
	network := rpctest.NewNetwork(t)
	node := network.Node("")
	for name, options := range map[string][]rpc.ServiceOption{
		"hall.Mirror": nil, "shop.Shop": nil, "hall.Sibling": {rpc.Allow("keeper")}, "vault.Vault": {rpc.Allow("keeper")},
	} {
		service := stub.NewService(stub.ServiceSpec{Name: name, Protos: protomsg.Descriptors(name)})
		codec := protomsg.Codec[anypb.Any]()
		echo := stub.NewUnary(service, stub.UnarySpec[*anypb.Any, *anypb.Any]{Name: "Echo", Request: codec, Response: codec})
		stub.Register(node, service, rpc.Parallel, options, echo.Handle(func(_ context.Context, v *anypb.Any) (*anypb.Any, error) { return v, nil }))
	}
	peer, describe := network.Node(identity).Peer(node.Addr()), must(reflection.Local(catalog.Reflection)).Method("Describe")
	return func(q catalog.Query) (listed catalog.Catalog) {
		q.Service = "hall.Mirror"
		for answer, err := range describe.Call(t.Context(), peer, q.Encode(), nil) {
			listed = must(catalog.ReadCatalog(must(answer, err)))
		}
		return listed
	}
}

// declared lists the messages and services of a catalog, less the standard ones that it always has.
func declared(listed catalog.Catalog) (names []string) {
	var set descriptorpb.FileDescriptorSet
	must(0, proto.Unmarshal(listed.Services[0].Protos, &set))
	must(protodesc.NewFiles(&set))
	for _, file := range set.File {
		for _, m := range file.MessageType {
			names = append(names, m.GetName())
		}
		for _, s := range file.Service {
			names = append(names, s.GetName())
		}
	}
	return slices.DeleteFunc(names, func(name string) bool { return name == "Any" || name == "Mirror" })
}

func TestAPeerLearnsNothingOfWhatItMayNotCall(t *testing.T) {
	inAny := []string{
		"hall.Event", "hall.Plan", "hall.Wrapper", "hall.Query", "vault.Secret", "vault.Vault", "shop.Order", "private.Settings", "google.protobuf.Empty",
	}
	for identity, want := range map[string]struct{ protos, errors string }{
		"visitor": {"Event Order Shop Empty", "*hall.Full"},
		"":        {"Event Order Shop Settings Empty", "*hall.Full private.Broken"},
		"keeper":  {"Sibling Event Plan Wrapper Secret Vault Order Shop Empty", "*hall.Full *vault.Locked"},
	} {
		ask := hall(t, identity)
		listed := ask(catalog.Query{InAny: inAny, Errors: []string{"*hall.Full", "*vault.Locked", "private.Broken"}})
		if got := strings.Join(declared(listed), " "); got != want.protos {
			t.Errorf("%q is told of %q, want %q", identity, got, want.protos)
		}
		var errors []string
		for _, e := range listed.Errors {
			errors = append(errors, e.Name)
		}
		if got := strings.Join(errors, " "); got != want.errors {
			t.Errorf("%q is told of the errors %q, want %q", identity, got, want.errors)
		}
	}
}
