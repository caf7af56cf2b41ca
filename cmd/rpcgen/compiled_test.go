package main

import (
	"io/fs"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protodesc"
	"google.golang.org/protobuf/types/descriptorpb"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/protofile"
)

func talkFiles(module string) files {
	return files{
		"talk/note.proto": protoFile("talk", module+"/notes", `import "google/protobuf/duration.proto";`, "message Note { string text = 1; google.protobuf.Duration age = 2; }"),
		"talk/echo.proto": protoFile("talk", module+"/talk", `import "talk/note.proto";`, "service Echo { rpc Say(Note) returns (Note); }"),
	}
}

// publish leaves p with the Go code of sources alone, as if from protoc.
func (p *project) publish(sources files) {
	for name, text := range sources {
		p.write(files{"src/" + name: text})
	}
	p.remove("talk")
	p.remove("notes")
	p.rpcgen("-I", "src", "src/talk/*.proto")
	p.remove("src")
	p.remove("talk/talkrpc")
	for name := range p.snapshot() {
		if strings.HasSuffix(name, ".pb.go") {
			p.disown(name)
		}
	}
}

// descriptorSet returns what buf builds from sources, in which the named imports are marked as such.
func (p *project) descriptorSet(sources files, imports ...string) string {
	var names []string
	for name := range sources {
		names = append(names, name)
	}
	read := func(path string) ([]byte, error) {
		if text, ok := sources[strings.ReplaceAll(path, `\`, "/")]; ok {
			return []byte(text), nil
		}
		return nil, fs.ErrNotExist
	}
	compiled, err := protofile.Sources{Roots: []string{"."}, Read: read}.Compile(p.Context(), names)
	p.must(err)
	var set descriptorpb.FileDescriptorSet
	for _, file := range compiled.Files {
		descriptor := protodesc.ToFileDescriptorProto(file)
		for _, name := range imports {
			if name == file.Path() {
				descriptor.ProtoReflect().SetUnknown(protowire.AppendBytes(protowire.AppendTag(nil, 8042, protowire.BytesType), []byte{0x08, 1}))
			}
		}
		set.File = append(set.File, descriptor)
	}
	data, err := proto.Marshal(&set)
	p.must(err)
	return string(data)
}

func TestStubsFromADependency(t *testing.T) {
	p := newProject(t, nil)
	p.dependency("dep", "example.org/dep")
	sources := talkFiles("example.org/dep")
	p.in("dep").publish(sources)
	theirs := []string{"dep/notes/note.pb.go", "dep/talk/echo.pb.go"}

	p.rpcgen("example.org/dep/talk")
	p.generated(append(theirs, "talk/talkrpc/echo.rpc.go")...)
	p.rpcgen("-out", "gen", "example.org/dep/...")
	p.generated(append(theirs, "gen/talk/talkrpc/echo.rpc.go")...)
	p.inert(0, "check")
	p.contains(p.inert(exitFailed, "example.org/dep/notes"), "no service", `"talk/note.proto"`)
	p.contains(p.inert(exitFailed, "-out", "gen", "example.org/absent"), "go get example.org/absent")

	// A .proto file finds its import there too.
	p.write(files{"log.proto": protoFile("log", "example.com/app/log", `import "talk/note.proto";`, "message Line { talk.Note note = 1; }", "service Log { rpc Add(Line) returns (talk.Note); }")})
	p.rpcgen("log.proto")
	p.contains(p.read("log/log.pb.go"), `"example.org/dep/notes"`)
	p.inert(0, "check")
	p.goCommand("build", "./...")

	sources["talk/note.proto"] = strings.Replace(sources["talk/note.proto"], "string text", "int32 text", 1)
	sources["talk/say.proto"] = sources["talk/echo.proto"]
	delete(sources, "talk/echo.proto")
	p.in("dep").publish(sources)
	p.contains(p.inert(exitBreaking, "./gen/..."), "note.pb.go(talk/note.proto): ", "text is string before")
	p.rpcgen("-breaking", "./...")
	p.generated("dep/notes/note.pb.go", "dep/talk/say.pb.go", "gen/talk/talkrpc/say.rpc.go", "log/log.pb.go", "log/logrpc/log.rpc.go")
}

func TestStubsFromOwnMessages(t *testing.T) {
	p := newProject(t, nil)
	p.publish(talkFiles("example.com/app"))
	p.inert(0, "./...")
	p.rpcgen("./talk")
	p.generated("notes/note.pb.go", "talk/echo.pb.go", "talk/talkrpc/echo.rpc.go")
	p.inert(0, "check")

	stubs := p.read("talk/talkrpc/echo.rpc.go")
	p.write(files{"talk/talkrpc/echo.rpc.go": stubs + "// stale\n"})
	p.rpcgen("./talk")
	if p.read("talk/talkrpc/echo.rpc.go") != stubs {
		t.Error("naming the package again left its stubs stale")
	}
}

func TestStubsFromADescriptorSet(t *testing.T) {
	p := newProject(t, nil)
	sources := talkFiles("example.org/dep")
	sources["base/base.proto"] = protoFile("base", "example.org/dep/base", "message B {}", "service Base { rpc M(B) returns (B); }")
	sources["talk/tap.proto"] = protoFile("talk", "example.org/dep/talk", `import "base/base.proto";`, "// Tap listens.", "service Tap { rpc M(base.B) returns (base.B); }")
	p.write(files{"api.binpb": p.descriptorSet(sources, "base/base.proto"), "notes.txt": "hello"})
	p.contains(p.inert(exitFailed, "api.binpb"), "api.binpb(talk/echo.proto):3:1: ", "-out")
	p.contains(p.inert(exitFailed, "notes.txt"), "notes.txt is not a binary descriptor set")
	p.rpcgen("-out", "gen", "api.binpb")
	kept := []string{"gen/talk/echo.pb.go", "gen/talk/notes/note.pb.go", "gen/talk/talkrpc/echo.rpc.go"}
	p.generated(append(kept, "gen/base/base.pb.go", "gen/talk/tap.pb.go", "gen/talk/talkrpc/tap.rpc.go")...)
	p.contains(p.read("gen/talk/talkrpc/tap.rpc.go"), "// Tap listens.")
	p.inert(0, "check")

	p.write(files{"log.proto": protoFile("log", "example.com/app/log", `import "talk/note.proto";`, "service Log { rpc Add(talk.Note) returns (talk.Note); }")})
	p.rpcgen("log.proto")
	p.contains(p.read("log/logrpc/log.rpc.go"), `"example.com/app/gen/talk/notes"`)
	p.inert(0, "check")
	p.goCommand("build", "./...")

	delete(sources, "talk/tap.proto")
	delete(sources, "base/base.proto")
	sources["talk/echo.proto"] = strings.Replace(sources["talk/echo.proto"], "Say", "Tell", 1)
	p.write(files{"api.binpb": p.descriptorSet(sources)})
	p.contains(p.inert(exitStale, "check"), "tap.rpc.go: obsolete")
	p.rpcgen("./...")
	p.generated(append(kept, "log/log.pb.go", "log/logrpc/log.rpc.go")...)

	sources["talk/note.proto"] = strings.Replace(sources["talk/note.proto"], "text = 1", "text = 3", 1)
	p.write(files{"api.binpb": p.descriptorSet(sources)})
	p.contains(p.inert(exitBreaking, "./..."), "has number 1 before and 3 now")
}
