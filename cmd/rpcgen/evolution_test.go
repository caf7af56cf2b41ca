package main

import (
	"fmt"
	"regexp"
	"strings"
	"testing"
)

const accounts = `package bank

import "github.com/rpcgen/rpcgen/runtime/wire"

var _ wire.Unknown

//rpcgen:message
type Account struct {
	Name string
	Card Card
}

type Card struct {
	Number string
}
`

// withoutUnknownNotes makes a lock one that does not record wire.Unknown, as in the first release.
func (p *project) withoutUnknownNotes(lock string) { p.edit(lock, " // rpcgen: unknown", "") }

func TestOnlyAnEarlierUnknownKeepsANewField(t *testing.T) {
	p := newProject(t, files{"bank.go": accounts})
	p.rpcgen(".")
	p.edit("bank.go", "Name string", "Name string; Rest wire.Unknown; Balance int")
	p.contains(p.inert(exitBreaking, "."), "bank.go:9:", "Account.balance", `rpc:",critical"`, `rpc:",optional"`)
	p.edit("bank.go", "; Balance int", "")
	p.rpcgen(".")

	p.remove("bank.rpc.go") // the lock alone tells
	p.edit("bank.go", "Name string", "Name string; Balance int")
	p.rpcgen(".")

	p.withoutUnknownNotes("bank.rpc.proto") // the stubs alone tell
	p.edit("bank.go", "Name string", "Name string; Limit int")
	p.rpcgen(".")

	p.edit("bank.go", "Number string", "Number string; Expiry int")
	p.contains(p.inert(exitBreaking, "."), "Account.card.expiry")
}

func TestUpgradeOfADependencyThatAddsFields(t *testing.T) {
	p := newProject(t, files{
		"lib/lib.go": "package lib\n\ntype Pod struct{ Meta }\n\ntype Meta struct{ Name string }\n",
		"app.go":     "package app\n\nimport \"example.com/lib\"\n\n//rpcgen:message\ntype Saved struct{ Pod lib.Pod }\n",
	})
	p.dependency("lib", "example.com/lib")
	p.rpcgen(".")
	p.edit("lib/lib.go", "Name string", "Title string")
	p.contains(p.inert(exitBreaking, "."), "//rpcgen:field lib.Meta.Title name")

	p.edit("lib/lib.go", "Title string", "Count int")
	p.contains(p.inert(exitBreaking, "."), "name is gone and count", "earlier version of the module that declares lib.Meta")

	fields := "Name string"
	for i := range 40 {
		fields += fmt.Sprintf("; F%d int", i)
	}
	p.edit("lib/lib.go", "Count int", fields)
	out := p.inert(exitBreaking, ".")
	p.contains(out, "//rpcgen:field lib.Meta.F0 ,critical", "//rpcgen:field lib.Meta.F0 ,optional", "40 new fields", "-breaking")
	if strings.Count(out, "\n") > 12 || strings.Contains(out, "rpc:\"") {
		t.Errorf("too long, or offers a tag:\n%s", out)
	}
	directives := ""
	for i := range 40 {
		directives += fmt.Sprintf("//rpcgen:field lib.Meta.F%d ,%s\n", i, []string{"critical", "optional"}[i%2])
	}
	p.write(files{"app.go": p.read("app.go") + "\n" + directives})
	p.rpcgen(".")
	p.contains(p.read("app.rpc.proto"), "f0 = 2; // rpcgen: critical", "f1 = 3; // rpcgen: optional")
}

// wide returns ASCII text as UTF-16.
func wide(text string) string { return strings.Join(strings.Split(text, ""), "\x00") + "\x00" }

// refusesEncoding requires one line that names the file and the cause.
func (p *project) refusesEncoding(name string, args ...string) {
	p.Helper()
	if out := p.inert(exitFailed, args...); !strings.HasPrefix(strings.TrimPrefix(out, "rpcgen: "), name+" is not UTF-8") || strings.Count(out, "\n") != 1 {
		p.Errorf("rpcgen %q printed:\n%s", args, out)
	}
}

func TestLockThatIsNotUTF8(t *testing.T) {
	p := newProject(t, files{"bank.go": accounts})
	p.rpcgen(".")
	lock := p.read("bank.rpc.proto")
	p.remove("bank.rpc.proto")
	for _, name := range []string{"bank.rpc.proto", "earlier.rpc.proto", "bank.rpc.proto.retired"} {
		for _, text := range []string{"\xff\xfe" + wide(lock), wide(lock), lock + "// Gr\xf6\xdfe\n"} {
			p.write(files{name: text})
			p.refusesEncoding(name, ".")
		}
		p.refusesEncoding(name, "-breaking", ".")
		p.remove(name)
	}
}

const (
	usersProto = `syntax = "proto2";
package users;
option go_package = "example.com/app/pb";
import "level.proto"; import "google/protobuf/struct.proto";
service Users { rpc Put(Request) returns (Request); }
message Request { map<string, User> users = 1; }
message User {
  optional string name = 1;
  oneof contact { string email = 2; string phone = 3; }
  oneof home { string city = 4; string ship = 5; }
  optional int32 limit = 6 [default = 10];
  optional bytes motto = 7 [default = "a b\n\xff"];
  optional Level level = 8;
  optional Level floor = 9 [default = LOW];
  optional bool admin = 10;
  optional google.protobuf.NullValue none = 12;
}
`
	levelProto = `syntax = "proto2";
package users;
option go_package = "example.com/app/levelpb";
enum Level { LOW = 1; HIGH = 2; }
`
	usersStubs = "pb/pbrpc/users.rpc.go"
)

// withoutDeclarations makes stubs ones that record no oneofs or defaults, as in the first release.
func (p *project) withoutDeclarations(stubs string) {
	p.contains(p.read(stubs), "\ndeclarations")
	p.write(files{stubs: regexp.MustCompile("\ndeclarations[^`]*").ReplaceAllString(p.read(stubs), "")})
}

func TestOneofsAndDefaults(t *testing.T) {
	for name, forget := range map[string]func(*project){
		"from the stubs":    func(p *project) { p.remove("pb/users.pb.go"); p.remove("levelpb") },
		"from the messages": func(p *project) { p.withoutDeclarations(usersStubs) },
	} {
		t.Run(name, func(t *testing.T) {
			sources := files{"users.proto": usersProto, "level.proto": levelProto}
			p := newProject(t, sources)
			p.rpcgen("users.proto")
			forget(p)
			for _, c := range [][4]string{
				{"users.proto", "optional string name = 1;\n  oneof contact {", "oneof contact { string name = 1;", "users.proto:8:19: field Put.request.users.value.name was in no oneof and is now in oneof contact"},
				{"users.proto", "string phone = 3; }", "} optional string phone = 3;", "phone was in oneof contact and is now in no oneof"},
				{"users.proto", "string phone = 3; }\n  oneof home {", "} oneof home { string phone = 3;", "phone was in oneof contact and is now in oneof home"},
				{"users.proto", "}\n  oneof home {", "", "city was in oneof home and is now in oneof contact"},
				{"users.proto", "optional google.protobuf.NullValue none = 12;", "oneof gap { google.protobuf.NullValue none = 12; }", "none was in no oneof"},
				{"users.proto", "default = 10", "default = 20", `limit had the default "10" and now has the default "20"`},
				{"users.proto", " [default = 10]", "", "now has its type's zero"},
				{"users.proto", `\xff`, `\xfe`, "motto had the default"},
				{"users.proto", "admin = 10", "admin = 10 [default = true]", "admin had its type's zero"},
				{"level.proto", "LOW = 1; HIGH = 2;", "HIGH = 2; LOW = 1;", `level had the default "1" and now has the default "2"`},
			} {
				p.edit(c[0], c[1], c[2])
				out := p.inert(exitBreaking, "users.proto")
				if p.contains(out, c[3], "-breaking"); strings.Contains(out, "floor") || strings.Contains(out, "email") {
					t.Errorf("blames a field that is as it was:\n%s", out)
				}
				p.write(sources)
			}
			p.edit("users.proto", "oneof contact {", "oneof reach { string fax = 11;")
			p.edit("users.proto", "string ship = 5;", "")
			p.edit("users.proto", "admin = 10", "admin = 10 [default = false]")
			p.edit("users.proto", "level = 8", "level = 8 [default = LOW]")
			p.edit("level.proto", "LOW = 1;", "NONE = 0; LOW = 1;")
			p.rpcgen("users.proto")
		})
	}
}

func TestPresenceIsNoOneofAndEditionsHaveDefaults(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("example.com/app/pb")})
	p.rpcgen("echo.proto")
	p.edit("echo.proto", "string text", "optional string text")
	p.rpcgen("echo.proto")
	p.edit("echo.proto", `syntax = "proto3"`, `edition = "2023"`)
	p.edit("echo.proto", "optional string", "string")
	p.rpcgen("echo.proto")
	p.edit("echo.proto", "text = 1", `text = 1 [default = "0"]`)
	p.contains(p.inert(exitBreaking, "echo.proto"), `now has the default "0"`)
}

func TestInitStartsWithAStructThatCanGrow(t *testing.T) {
	p := newProject(t, nil)
	p.rpcgen("init", "greeter")
	p.edit("greeter/service.go", "\tSalutation string", "\tLoud bool\n\tSalutation string")
	p.rpcgen("./greeter")
	p.edit("greeter/service.go", "Unknown wire.Unknown", "_ wire.Unknown")
	p.rpcgen("./greeter")
	p.edit("greeter/service.go", "\tLoud bool", "\tLoud, Late bool")
	p.contains(p.inert(exitBreaking, "./greeter"), "would erase it")
}
