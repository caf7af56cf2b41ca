package main

import (
	"bytes"
	"os"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/pluginpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

// protoc calls the command as protoc would for echo.proto, writes the files of
// the response and returns its error.
func (p *project) protoc(options string) string {
	set, err := protofile.Sources{Roots: []string{p.dir}, Read: os.ReadFile}.Compile(p.Context(), []string{"echo.proto"})
	p.must(err)
	request := &pluginpb.CodeGeneratorRequest{FileToGenerate: []string{"echo.proto"}, Parameter: &options}
	for _, file := range set.Files {
		request.ProtoFile = append(request.ProtoFile, protodesc.ToFileDescriptorProto(file))
	}
	input, err := proto.Marshal(request)
	p.must(err)
	caller := &project{T: p.T, dir: p.dir, stdin: bytes.NewReader(input)}
	response := &pluginpb.CodeGeneratorResponse{}
	p.must(proto.Unmarshal([]byte(caller.inert(0)), response))
	if response.GetSupportedFeatures()&uint64(pluginpb.CodeGeneratorResponse_FEATURE_SUPPORTS_EDITIONS) == 0 {
		p.Error("the response does not declare support for editions")
	}
	for _, file := range response.File {
		p.write(files{file.GetName(): file.GetContent()})
	}
	return response.GetError()
}

func TestPluginPlacesFilesAsProtocGenGoDoes(t *testing.T) {
	for options, want := range map[string][]string{
		"":                               {"example.com/app/pb/pbrpc/echo.rpc.go"},
		"paths=source_relative,messages": {"echo.pb.go", "pbrpc/echo.rpc.go"},
		"Mecho.proto=example.org/x":      {"example.org/x/pbrpc/echo.rpc.go"},
		"Mecho.proto=a.b/x;y,module=a.b": {"x/yrpc/echo.rpc.go"},
		"messages=false,module=example.com/app/pb": {"pbrpc/echo.rpc.go"},
	} {
		t.Run(options, func(t *testing.T) {
			p := newProject(t, files{"echo.proto": echoProto("example.com/app/pb")})
			p.protoc(options)
			p.generated(want...)
		})
	}
}

func TestPluginOutputCompilesAndOutlivesARunOnPackages(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("")})
	p.contains(p.protoc(""), "echo.proto:2:1:", "go_package")
	p.contains(p.protoc("path=import"), `unknown option "path=import"`)
	p.contains(p.protoc("Mecho.proto=example.com/app/pb,module=example.org"), "outside module=example.org")
	p.generated()
	p.protoc("Mecho.proto=example.com/app/pb,module=example.com/app,messages")
	p.generated("pb/echo.pb.go", "pb/pbrpc/echo.rpc.go")
	p.goCommand("build", "./...")
	p.contains(p.inert(0, "./..."), "passed over pb/pbrpc/echo.rpc.go")
}

func TestPluginRefusesMessagesThatWouldNotCompile(t *testing.T) {
	const pkg = "example.com/app/pb"
	p := newProject(t, files{
		"base.proto": protoFile("echo", pkg, "message A { message B {} }"),
		"echo.proto": protoFile("echo", pkg, `import "base.proto";`, "message C { A.B b = 1; }"),
	})
	if fault := p.protoc("messages"); fault != "" {
		t.Fatalf("a type from another run's file of the package: %s", fault)
	}
	p.edit("echo.proto", "message C", "message A_B")
	p.contains(p.protoc("messages"), "echo.proto:5:1: echo.A_B", "the Go name A_B")
}

func TestOtherStandardInput(t *testing.T) {
	p := newProject(t, files{"store.go": store})
	p.stdin = strings.NewReader("hello\n")
	p.contains(p.inert(exitFailed), "not a request")

	silent, keepOpen, err := os.Pipe()
	p.must(err)
	defer keepOpen.Close()
	defer silent.Close()
	p.stdin, p.env = silent, []string{impatient + "=1"}
	p.rpcgen()
	p.generated("kv.rpc.go", "kv.rpc.proto")
}
