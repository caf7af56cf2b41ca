package main

import (
	"strings"
	"testing"
)

func TestProtoOutputThatWouldNotCompileIsRefused(t *testing.T) {
	const pkg = "example.com/app/pb"
	source := func(lines ...string) string { return protoFile("x", pkg, lines...) }
	edition := func(level string, lines ...string) string {
		options := `import "google/protobuf/go_features.proto"; option features.(pb.go).api_level = ` + level + ";"
		return strings.Replace(source(append([]string{options}, lines...)...), `syntax = "proto3"`, `edition = "2023"`, 1)
	}
	importing := func(goPackage string) files {
		return files{"y.proto": protoFile("y", goPackage, "enum E { A = 0; }")}
	}
	user := source(`import "y.proto";`, "message M { y.E e = 1; }")
	for name, c := range map[string]struct {
		source string
		others files
		want   []string
	}{
		"getter":      {source: source("message M { oneof kind { bool a = 1; }", "bool get_kind = 2; }"), want: []string{"x.proto:5:1", "x.proto:4:13", "x.M.get_kind", "the Go name GetKind: rename"}},
		"method":      {source: source("message M { bool proto_reflect = 1; }"), want: []string{"x.proto:4:13: ", "x.M.proto_reflect", "ProtoReflect: rename it"}},
		"wrapper":     {source: source("message M { oneof k { bool a = 1; } }", "message M_A {}"), want: []string{"x.proto:4:23", "x.proto:5:1", "the Go name M_A"}},
		"enum value":  {source: source("enum E { A = 0; }", "message E_A {}"), want: []string{"x.proto:4:10", "x.proto:5:1", "the Go name E_A"}},
		"enum map":    {source: source("enum E { name = 0; }"), want: []string{"x.proto:4:10", "the Go name E_name"}},
		"nested":      {source: source("message A { message B {} }", "message A_B {}"), want: []string{"x.proto:4:13", "x.proto:5:1", "the Go name A_B"}},
		"builder":     {source: edition("API_OPAQUE", "message M { enum E { builder = 0; } }"), want: []string{"x.proto:5:22", "the Go name M_builder"}},
		"hybrid":      {source: edition("API_HYBRID", "message M { bool a = 1; }"), others: files{"pb/mine.go": "//go:build protoopaque\n\npackage pb\n\nfunc (*M) GetA() {}\n"}, want: []string{"x.proto:5:13: x.M.a and pb/mine.go:5:11"}},
		"own method":  {source: echoProto(pkg), others: files{"pb/mine.go": "package pb\n\nfunc (*Note) Text() {}\n"}, want: []string{"x.proto:4:16: echo.Note.text and pb/mine.go:3:14"}},
		"own name":    {source: echoProto(pkg), others: files{"pb/mine.go": "package pb\n\nvar reflect int\n"}, want: []string{"x.proto:3:1: ", "pb/mine.go:3:5", "the Go name reflect"}},
		"own builtin": {source: echoProto(pkg), others: files{"pb/mine.go": "package pb\n\ntype string int\n"}, want: []string{"x.proto:4:16: ", "would not compile"}},
		"shadowed":    {source: user, others: importing("example.com/app/x"), want: []string{"x.proto:5:13: ", "-M"}},
		"init":        {source: user, others: importing("example.com/app/init"), want: []string{"x.proto:", "init", "-M"}},
		"main":        {source: user, others: importing("example.com/app/y;main"), want: []string{"x.proto:4:1: ", "package main"}},
		"internal":    {source: user, others: importing("example.com/app/a/internal/y"), want: []string{"x.proto:4:1: ", "internal package"}},
		"folder case": {source: user, others: importing("example.com/app/PB"), want: []string{"example.com/app/pb and example.com/app/PB differ only in case"}},
		"one system": {
			source: source(`import "y_plan9.proto";`, "message M { y.E e = 1; }"), others: files{"y_plan9.proto": protoFile("y", pkg, "enum E { A = 0; }")},
			want: []string{"x.proto:5:13: ", "rename y_plan9.proto"},
		},
		"cycle": {
			source: user, others: files{"y.proto": protoFile("y", "example.com/app/y", `import "z.proto";`, "enum E { A = 0; }"), "z.proto": protoFile("z", pkg)},
			want: []string{"x.proto:4:1: the Go packages would import each other"},
		},
		"cycle through own code": {
			source: echoProto(pkg), others: files{"pb/mine.go": "package pb\n\nimport _ \"example.com/app/a\"\n", "a/a.go": "package a\n\nimport _ \"example.com/app/pb/pbrpc\"\n"},
			want: []string{"x.proto:3:1: ", "pb imports example.com/app/a imports"},
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, c.others)
			p.write(files{"x.proto": c.source})
			p.contains(p.inert(exitFailed, "x.proto"), c.want...)
		})
	}
}

func TestProtoNamesThatGoTreatsSpecially(t *testing.T) {
	p := newProject(t, files{"echo_plan9.proto": echoProto("example.com/app/type"), "_x.proto": protoFile("x", "example.com/app/x")})
	p.contains(p.inert(exitFailed, "_x.proto"), "_x.proto:3:1: the go command would ignore")
	p.contains(p.rpcgen("echo_plan9.proto"), "./... passes over type/_typerpc", "only for the system")
	p.rename("echo_plan9.proto", "echo.proto")
	p.rpcgen("echo.proto")
	p.goCommand("build", "./type/_typerpc")
}

func TestProtoNamesThatDifferOnlyInCase(t *testing.T) {
	p := newProject(t, files{"a/job.proto": protoFile("a", "example.com/app/pb"), "b/Job.proto": protoFile("b", "example.com/app/pb")})
	p.contains(p.inert(exitFailed, "a/job.proto", "b/Job.proto"), "job.pb.go", "Job.pb.go", "differ only in case")
}

func TestFlatTreeGetsAPackageForEach(t *testing.T) {
	p := newProject(t, files{
		"api/backup.proto": protoFile("backup", "", `import "type.proto";`, "message Error { type.Error cause = 1; }", "service Backup { rpc Check(Error) returns (Error); }"),
		"api/lease.proto":  protoFile("lease.v1", "", "message Error {}"),
		"api/type.proto":   protoFile("type", "", "message Error {}"),
	})
	p.rpcgen("-I", "api", "-out", "gen", "api/*.proto")
	p.inert(0, "check")
	p.inert(0, "-I", "api", "-out", "gen", "api/lease.proto")
	p.write(files{"api/quota.proto": protoFile("quota", "", "message Error {}")})
	p.rpcgen("-I", "api", "-out", "gen", "api/quota.proto")
	p.generated("gen/backup/backup.pb.go", "gen/backup/backuprpc/backup.rpc.go", "gen/lease_v1/lease.pb.go", "gen/typepb/type.pb.go", "gen/quota/quota.pb.go")
	p.goCommand("build", "./...")
}

func TestFlatTreeKeepsItsLayout(t *testing.T) {
	p := newProject(t, files{
		"a.proto": protoFile("a", "", `import "b.proto";`),
		"b.proto": protoFile("b", "", `import "c.proto";`),
		"c.proto": protoFile("a", ""),
	})
	// Apart, the packages would import each other.
	p.rpcgen("-out", "gen", "*.proto")
	p.generated("gen/a.pb.go", "gen/b.pb.go", "gen/c.pb.go")

	p.write(files{"b.proto": protoFile("b", ""), "d.proto": protoFile("d", "")})
	p.rpcgen("-out", "gen", "*.proto")
	p.generated("gen/a.pb.go", "gen/b.pb.go", "gen/c.pb.go", "gen/d/d.pb.go")
}

func TestAdviceForGogoWorks(t *testing.T) {
	p := newProject(t, files{
		"kv.proto":        protoFile("kv", "example.org/dep/kv", "message Pair {}"),
		"store.proto":     protoFile("store", "example.com/app/store", `import "kv.proto";`, "service Store { rpc Get(kv.Pair) returns (kv.Pair); }"),
		"dep/kv/kv.pb.go": "// Code generated by protoc-gen-gogo. DO NOT EDIT.\n// source: kv.proto\n\npackage kv\n\ntype Pair struct{}\n\nvar fileDescriptor_0 = []byte{}\n",
	})
	p.dependency("dep", "example.org/dep")
	p.contains(p.inert(exitFailed, "example.org/dep/kv"), "gogo/protobuf", "from the .proto files")
	const mapping = "kv.proto=example.com/app/pb/kv"
	p.contains(p.inert(exitFailed, "store.proto"), "kv.proto:4:1: ", "gogo/protobuf", "-M "+mapping)
	p.rpcgen("-M", mapping, "store.proto")
	p.goCommand("build", "./...")
}

func TestProtoMustBeUTF8(t *testing.T) {
	for name, text := range map[string]string{"UTF-16": "\xff\xfes\x00y\x00", "no mark": "s\x00y\x00", "Latin-1": protoFile("y", "", "// caf\xe9")} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"y.proto": text, "x.proto": protoFile("x", "example.com/app/pb", `import "y.proto";`)})
			for _, named := range []string{"x.proto", "y.proto"} {
				if out := p.inert(exitFailed, named); !strings.HasPrefix(out, "y.proto is not UTF-8") || strings.Count(out, "\n") != 1 {
					t.Errorf("rpcgen %s:\n%s", named, out)
				}
			}
		})
	}
}
