package main

import (
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"
)

func protoFile(pkg, goPackage string, lines ...string) string {
	option := ""
	if goPackage != "" {
		option = `option go_package = "` + goPackage + `";`
	}
	return "syntax = \"proto3\";\npackage " + pkg + ";\n" + option + "\n" + strings.Join(lines, "\n") + "\n"
}

func echoProto(goPackage string) string {
	return protoFile("echo", goPackage, "message Note { string text = 1; }", "service Echo { rpc Say(Note) returns (Note); }")
}

// disown makes a *.pb.go look like the work of protoc.
func (p *project) disown(name string) {
	p.write(files{name: regexp.MustCompile(`(?m)^// rpcgen: .*\n`).ReplaceAllString(p.read(name), "")})
}

func TestProtoServesEveryShape(t *testing.T) {
	p := newProject(t, nil)
	p.must(os.CopyFS(p.dir, os.DirFS("testdata/shop")))
	p.rpcgen("proto/shop/v1/shop.proto")
	p.generated("money/money.pb.go", "shoppb/item.pb.go", "shoppb/item_protoopaque.pb.go", "shoppb/shop.pb.go", "shoppb/shoppbrpc/shop.rpc.go")
	stubs := p.read("shoppb/shoppbrpc/shop.rpc.go")
	p.contains(stubs, "// Shop sells items.", "// Deprecated: ")
	if n := strings.Count(stubs, "Idempotent: true"); n != 2 {
		t.Errorf("%d idempotent methods, want 2", n)
	}
	p.contains(p.goCommand("run", "."), "get tea 250\nlist 3\ntotal 750\nquote 250\nquote 250\nquote 250\nclock 7\n")

	// However the file is named, and from wherever, the output is the same.
	p.inert(0, "-I", "proto", "proto/shop/v1/shop.proto")
	p.inert(0, "-Iproto", "shop/v1/shop.proto", "money/*.proto")
	p.inert(0, "proto/money/money.proto")
	p.in("proto/shop").inert(0, "--proto_path=..", p.path("proto/shop/v1/shop.proto"))
	for _, name := range []string{"proto/shop/v1/shop.proto", "shoppb/shop.pb.go", "shoppb/shoppbrpc/shop.rpc.go"} {
		p.write(files{name: "\ufeff" + strings.ReplaceAll(p.read(name), "\n", "\r\n")})
	}
	p.write(files{"proto/shop/v1/shop.proto": strings.ReplaceAll(p.read("proto/shop/v1/shop.proto"), "\r\n", "\r")})
	p.inert(0, "./...")
	p.contains(p.inert(0, "-M", "mony.proto=a/b", "proto/money/money.proto"), "-M mony.proto has no effect")

	p.edit("proto/money/money.proto", "cents = 1;", "cents = 1; optional string currency = 9;")
	p.contains(p.inert(exitStale, "check"), "money/money.pb.go: stale", "shop.rpc.go: stale")
	p.rpcgen("./...")
	p.contains(p.read("money/money.pb.go"), "GetCurrency")
}

func TestProtoPlacement(t *testing.T) {
	for name, c := range map[string]struct {
		goPackage string
		flags     []string
		dir, pkg  string
	}{
		"named package":          {"example.com/app/gen/v1;echov1", nil, "gen/v1", "echov1"},
		"folder":                 {"./pb", nil, "api/pb", "pb"},
		"own folder":             {".;talk", nil, "api", "talk"},
		"folder under out":       {"./pb", []string{"-out", "gen"}, "gen/pb", "pb"},
		"none":                   {"", []string{"-I", "api", "-out=pb"}, "pb", "pb"},
		"foreign":                {"example.org/other/echo-go", []string{"-out", "gen"}, "gen/api", "echo_go"},
		"beside another package": {"example.org/other/talk", []string{"-I", "api", "-out", "."}, "talk", "talk"},
		"mapped":                 {"example.org/other", []string{"-M", "api/echo.proto=example.com/app/x/talk"}, "x/talk", "talk"},
		"out holds go_package":   {"example.com/app/gen/talk", []string{"--out", "gen"}, "gen/talk", "talk"},
		"out beats go_package":   {"example.com/app/talk", []string{"-out", "gen"}, "gen/api", "talk"},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"api/echo.proto": echoProto(c.goPackage), "app.go": "package app\n"})
			p.rpcgen(append(c.flags, "api/echo.proto")...)
			stubs := c.dir + "/" + c.pkg + "rpc/echo.rpc.go"
			p.generated(c.dir+"/echo.pb.go", stubs)
			p.contains(p.read(c.dir+"/echo.pb.go"), "\npackage "+c.pkg+"\n")
			p.contains(p.read(stubs), `"example.com/app/`+c.dir+`"`)
			p.inert(0, "check")
		})
	}
}

func TestProtoInTheRootOfAPlainlyNamedModule(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("app"), "sub.proto": protoFile("sub", "app/sub", `import "echo.proto";`, "message M { echo.Note n = 1; }")})
	p.module(".", "app")
	p.rpcgen("*.proto")
	p.generated("echo.pb.go", "apprpc/echo.rpc.go", "sub/sub.pb.go")
	p.goCommand("build", "./...")
}

func TestImportRootFollowsThePackage(t *testing.T) {
	p := newProject(t, files{"protos/shop/v1/a.proto": protoFile("shop.v1", "example.org/shop", "message A {}")})
	p.rpcgen("-out", "gen", "protos/shop/v1/a.proto")
	p.generated("gen/shop/v1/a.pb.go")
}

func TestProtoCommentsStayComments(t *testing.T) {
	const comment = "//go:generate echo\n//go:build never\n//line other.go:1\n//rpcgen:message\n"
	p := newProject(t, files{"x.proto": comment + "\n" + protoFile("x", "example.com/app/pb",
		comment+"message M {}", comment+"service S {", comment+"rpc Do(M) returns (M); }")})
	p.rpcgen("x.proto")
	code := p.read("pb/x.pb.go") + p.read("pb/pbrpc/x.rpc.go")
	p.contains(code, "// go:generate echo")
	if directive := regexp.MustCompile(`//(go:|line |rpcgen:).*`).FindString(code); directive != "" {
		t.Errorf("the output has the directive %s", directive)
	}
}

func TestProtoLeavesGoModAlone(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("example.org/dep"), "dep/go.mod": "module example.org/dep\n", "dep/dep.go": "package dep\n"})
	p.write(files{"go.mod": p.read("go.mod") + "replace example.org/dep => ./dep\n"})
	p.env = []string{"GOFLAGS=-mod=mod"}
	p.contains(p.inert(exitFailed, "echo.proto"), "outside the module")
}

func TestProtoOutsideAnyModule(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("example.org/talk")})
	p.remove("go.mod")
	p.contains(p.inert(exitFailed, "echo.proto"), "no go.mod")
	p.rpcgen("-out", "gen", "echo.proto")
	p.generated("gen/example.org/talk/echo.pb.go", "gen/example.org/talk/talkrpc/echo.rpc.go")
}

func TestSeveralProtoFilesInOnePackage(t *testing.T) {
	const pkg = "example.com/app/pb"
	p := newProject(t, files{
		"echo.proto": echoProto(pkg),
		"log.proto":  protoFile("echo", pkg, `import "echo.proto";`, "service Log { rpc Say(stream Note) returns (Note); }"),
		"tap.proto":  protoFile("echo", pkg, `import "echo.proto";`, "service Tap { rpc Say(stream Note) returns (Note); }", "service Idle {}"),
	})
	p.rpcgen("log.proto")
	p.generated("pb/echo.pb.go", "pb/log.pb.go", "pb/pbrpc/log.rpc.go")
	p.rpcgen("echo.proto", "tap.proto")
	p.inert(0, "*.proto")
	p.goCommand("vet", "./...")

	p.edit("tap.proto", "service Idle", "service LogClient")
	p.contains(p.inert(exitFailed, "tap.proto"), "tap.proto:6:1: echo.LogClient and pb/pbrpc/log.rpc.go:", "the Go name LogClient")

	p.write(files{"tap.proto": protoFile("echo", "example.com/app/tap", "message Tap {}")})
	p.rename("log.proto", "journal.proto")
	p.rpcgen("tap.proto", "journal.proto")
	p.generated("pb/echo.pb.go", "pb/pbrpc/echo.rpc.go", "pb/journal.pb.go", "pb/pbrpc/journal.rpc.go", "tap/tap.pb.go")
}

func TestProtoReusesMessagesInTheModule(t *testing.T) {
	p := newProject(t, files{"api/echo.proto": echoProto("example.org/other/talk")})
	p.rpcgen("-I", "api", "-out", "old", "api/echo.proto")
	p.remove("old/talkrpc")
	p.disown("old/echo.pb.go")
	messages := p.read("old/echo.pb.go")

	p.rpcgen("api/echo.proto")
	p.generated("old/echo.pb.go", "old/talkrpc/echo.rpc.go")
	if p.read("old/echo.pb.go") != messages {
		t.Error("the messages were rewritten")
	}
	p.edit("api/echo.proto", "text = 1;", "text = 1; bool loud = 2;")
	p.contains(p.inert(exitFailed, "api/echo.proto"), "api/echo.proto:4:", "old/echo.pb.go does not have echo.Note.loud")
}

func TestProtoReusesMessagesOfADependency(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("example.org/dep/talk"), "dep/api/echo.proto": echoProto("example.org/dep/talk")})
	p.rpcgen("-out", "gen", "echo.proto")
	p.generated("gen/echo.pb.go", "gen/talkrpc/echo.rpc.go")

	// Once the package can be imported, the copy has to go.
	p.dependency("dep", "example.org/dep")
	p.in("dep").rpcgen("api/echo.proto")
	p.contains(p.inert(exitFailed, "echo.proto"), "come from example.org/dep/talk", "-out")
	p.rpcgen("./...")
	p.generated("dep/talk/echo.pb.go", "dep/talk/talkrpc/echo.rpc.go", "gen/talkrpc/echo.rpc.go")
	p.goCommand("build", "./...")

	p.edit("echo.proto", "Note", "Memo")
	p.contains(p.inert(exitFailed, "-out", "gen", "echo.proto"), "does not have echo.Memo")
}

func TestProtoImportsAreGeneratedOnceOrNotAtAll(t *testing.T) {
	service := func(name string) string {
		return protoFile(name, "example.org/"+name, `import "base/base.proto"; import "google/type/day.proto";`, "service S { rpc M(base.B) returns (google.type.Day); }")
	}
	p := newProject(t, files{
		"a.proto":               service("a"),
		"b.proto":               service("b"),
		"base/base.proto":       protoFile("base", "example.org/base", "message B {}"),
		"google/type/day.proto": protoFile("google.type", "google.golang.org/genproto/googleapis/type/day", "message Day {}"),
	})
	p.contains(p.rpcgen("-out", "one", "a.proto"), "go mod tidy", "genproto/googleapis/type/day")
	p.rpcgen("-out", "two", "b.proto")
	p.generated("one/a.pb.go", "one/arpc/a.rpc.go", "one/base/base.pb.go", "two/b.pb.go", "two/brpc/b.rpc.go")
	p.contains(p.read("two/brpc/b.rpc.go"), `"example.com/app/one/base"`)
	p.inert(0, "check")
}

func TestProtoBreakingChangeNeedsTheFlag(t *testing.T) {
	source := strings.Replace(echoProto("example.com/app/pb"), "text = 1;", "text = 1; enum Tone { FLAT = 0; LOUD = 1; } Tone tone = 9;", 1)
	p := newProject(t, files{"echo.proto": source})
	p.rpcgen("echo.proto")
	for _, c := range [][3]string{
		{"string text", "repeated bytes text", "text is string before and []bytes now"},
		{"LOUD = 1", "SOFT = 1; LOUD = 2", "echo.proto:4:65: field Say.request.tone.LOUD has number 1 before and 2 now"},
		{"text = 1", "text = 2", "has number 1 before and 2 now"},
		{"returns (Note)", "returns (stream Note)", "was unary and is now server stream"},
	} {
		p.write(files{"echo.proto": strings.Replace(source, c[0], c[1], 1)})
		p.contains(p.inert(exitBreaking, "echo.proto"), c[2], "-breaking")
	}
	p.rpcgen("-breaking", "echo.proto")
	p.inert(0, "echo.proto")
}

func TestProtoFaultsNameThePlaceAndTheFix(t *testing.T) {
	const pkg = "example.com/app/pb"
	for name, c := range map[string]struct {
		source string
		others files
		args   []string
		want   []string
	}{
		"no go_package":      {source: echoProto(""), want: []string{"x.proto:2:1: the file has no go_package", "-out", "-M x.proto=example.com/app/xpb"}},
		"foreign go_package": {source: echoProto("example.org/x"), want: []string{"x.proto:3:1: go_package example.org/x is outside the module", "-out"}},
		"edition 2024":       {source: "edition = \"2024\";\nexport message M {}\n", want: []string{"x.proto:1:11:", `"2023"`, "plugin"}},
		"missing imports":    {source: protoFile("x", pkg, `import "a.proto";`, `import "../b.proto";`), want: []string{"x.proto:4:8: cannot find \"a.proto\"", "-I", "x.proto:5:8: cannot import"}},
		"merge conflict":     {source: protoFile("x", pkg, conflict("", "")), want: []string{"x.proto:4:1: unresolved merge conflict"}},
		"two faults":         {source: protoFile("x", pkg, "message M { A a = 1; }", "message N { B b = 1; }"), want: []string{"x.proto:4:13:", "x.proto:5:13:"}},
		"outside the roots":  {source: echoProto(pkg), args: []string{"-I", "other"}, want: []string{"under no import root"}},
		"package main":       {source: echoProto(pkg + ";main"), want: []string{"package main"}},
		"similar methods": {
			source: protoFile("x", pkg, "message M {}", "service S { rpc get_it(M) returns (M); rpc GetIt(M) returns (M); }"),
			want:   []string{"x.proto:5:40: get_it and GetIt both need the Go name GetIt"},
		},
		"user's file":    {source: echoProto(pkg), others: files{"pb/x.pb.go": "package pb\n"}, want: []string{"pb/x.pb.go: rpcgen needs this name"}},
		"user's type":    {source: echoProto(pkg), others: files{"pb/mine.go": "package pb\n\ntype Note int\n"}, want: []string{"x.proto:4:1: echo.Note and pb/mine.go:3:6 both need the Go name Note"}},
		"user's package": {source: echoProto(pkg), others: files{"pb/mine.go": "package mine\n"}, want: []string{"x.proto:3:1: ", "pb/mine.go", `";mine"`}},
		"stale vtprotobuf methods": {
			source: protoFile("x", pkg, "message Out { message In { bool a = 1; bool b = 2; } }"),
			others: files{"pb/x_vtproto.pb.go": "package pb\n\nfunc (m *Out_In) UnmarshalVT(b []byte) error { switch b[0] { case 1: }; return nil }\n"},
			want:   []string{"x.proto:4:40: pb/x_vtproto.pb.go does not know x.Out.In.b"},
		},
		"legacy messages": {
			source: echoProto(pkg), others: files{"pb/x.pb.go": "// source: x.proto\n\npackage pb\n\nvar fileDescriptor_0 = []byte{}\n"},
			want: []string{"pb/x.pb.go is from gogo/protobuf", "delete the file"},
		},
		"directive": {
			source: protoFile("x", pkg, "message M {}", "service S {", "//rpcgen:oneway", "rpc Do(M) returns (M); }"),
			want:   []string{"x.proto:7:1: //rpcgen:oneway has no effect"},
		},
		"a folder": {source: echoProto(pkg), others: files{"y/y.proto": ""}, args: []string{"y"}, want: []string{"as in y/*.proto"}},
		"same output": {
			source: echoProto(pkg), others: files{"y/x.proto": protoFile("y", pkg)}, args: []string{"y/x.proto"},
			want: []string{"pb/x.pb.go: two inputs"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.others)
			p.write(files{"x.proto": c.source})
			p.contains(p.inert(exitFailed, append(c.args, "x.proto")...), c.want...)
		})
	}
}

func TestProtoCopyOfGRPCsMessagesStaysUntilTheModuleLinksThem(t *testing.T) {
	const theirs = "google.golang.org/grpc/health/grpc_health_v1"
	const source = `syntax = "proto3"; package grpc.health.v1; option go_package = "%s"; message HealthCheckRequest { string service = 1; }`
	// This makes the copy that a module got before the tool brought grpc-go with it.
	p := newProject(t, files{"grpc/health/v1/health.proto": fmt.Sprintf(source, "example.org/grpc_health_v1")})
	p.rpcgen("-out", "gen", "grpc/health/v1/health.proto")
	p.edit("grpc/health/v1/health.proto", "example.org/grpc_health_v1", theirs)
	p.rpcgen("-out", "gen", "grpc/health/v1/health.proto")
	p.generated("gen/grpc/health/v1/health.pb.go")
	p.inert(0, "check")

	p.write(files{"main.go": "package app\n\nimport _ \"" + theirs + "\"\n"})
	p.rpcgen("-out", "gen", "grpc/health/v1/health.proto")
	p.generated()
}
