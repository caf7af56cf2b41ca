//go:build git

package main

import "testing"

func TestAgainstARevisionThatWouldEraseAField(t *testing.T) {
	p := newProject(t, files{"bank.go": accounts})
	p.edit("bank.go", "Name string", "Name string; Rest wire.Unknown")
	p.rpcgen(".")
	p.withoutUnknownNotes("bank.rpc.proto")
	p.commit()
	p.edit("bank.go", "Name string", "Name string; Balance int")
	p.edit("bank.go", "Number string", "Number string; Rest wire.Unknown")
	p.rpcgen(".")
	p.inert(0, "check", "-against", "HEAD")

	p.edit("bank.go", "Number string", "Number string; Expiry int")
	p.rpcgen(".")
	p.contains(p.inert(exitBreaking, "check", "-against", "HEAD"), "Account.card.expiry")
	p.edit("bank.go", "Expiry int", "Expiry int `rpc:\",optional\"`")
	p.rpcgen(".")
	p.inert(0, "check", "-against", "HEAD")
}

func TestAgainstALockThatIsNotUTF8(t *testing.T) {
	p := newProject(t, files{"bank.go": accounts})
	p.rpcgen(".")
	lock := p.read("bank.rpc.proto")
	p.write(files{"bank.rpc.proto": wide(lock)})
	p.commit()
	p.write(files{"bank.rpc.proto": lock})
	p.refusesEncoding("bank.rpc.proto at HEAD", "check", "-against", "HEAD")
}

func TestAgainstOtherOneofsAndDefaults(t *testing.T) {
	for name, forget := range map[string]func(*project){
		"from the stubs":    func(*project) {},
		"from the messages": func(p *project) { p.withoutDeclarations(usersStubs) },
		"from the source":   func(p *project) { p.write(files{".gitignore": "*pb\n"}) },
	} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"users.proto": usersProto, "level.proto": levelProto})
			p.rpcgen("users.proto")
			forget(p)
			p.commit()
			p.rpcgen("users.proto")
			p.inert(0, "check", "-against", "HEAD")
			p.edit("users.proto", "string phone = 3; }", "} optional string phone = 3;")
			p.edit("level.proto", "LOW = 1;", "NONE = 0; LOW = 1;")
			p.rpcgen("-breaking", "users.proto")
			p.contains(p.inert(exitBreaking, "check", "-against", "HEAD"), "phone was in oneof contact", `level had the default "1"`)
		})
	}
}
