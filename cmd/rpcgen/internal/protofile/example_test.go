package protofile_test

import (
	"context"
	"fmt"
	"log"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

func Example() {
	const source = `
		syntax = "proto3";
		package clock;
		option go_package = "example.com/app/clockpb";
		import "google/protobuf/timestamp.proto";

		message Zone { string name = 1; repeated sint32 offsets = 2; map<string, Zone> nearby = 3; }
		service Clock { rpc Tick(Zone) returns (stream google.protobuf.Timestamp); }`
	read := func(string) ([]byte, error) { return []byte(source), nil } // or os.ReadFile

	set, err := protofile.Sources{Roots: []string{"proto"}, Read: read}.Compile(context.Background(), []string{"clock.proto"})
	if err != nil {
		log.Fatal(err)
	}
	binding, err := set.Bind(nil)
	if err != nil {
		log.Fatal(err)
	}
	pkg, err := binding.Stubs("clock.proto")
	if err != nil {
		log.Fatal(err)
	}
	service := pkg.Files[0].Services[0]
	fmt.Println(pkg.Path, pkg.Files[0].Name, service.FullName)
	fmt.Println(service.Methods[0].Request.Go, service.Methods[0].Out.Go)
	fmt.Println(service.Schema)
	// Output:
	// example.com/app/clockpb/clockpbrpc clock.rpc.go clock.Clock
	// *clockpb.Zone *timestamppb.Timestamp
	// v1
	// call Tick clock.Zone - - google.protobuf.Timestamp
	// n clock.Zone 1:name:string 2:offsets:[]sint32 3:nearby:{}@clock.Zone.NearbyEntry
	// n google.protobuf.Timestamp 1:seconds:int64 2:nanos:int32
	// n clock.Zone.NearbyEntry 1:key:string 2:value:@clock.Zone
	// declarations
}
