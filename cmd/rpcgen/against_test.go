//go:build git

package main

import "testing"

// commit records the project in git. These tests have a build tag, so that the others need only Go.
func (p *project) commit() {
	p.run(0, "git", "init", "--quiet")
	p.run(0, "git", "add", "--all")
	p.run(0, "git", "-c", "user.name=test", "-c", "user.email=test@example.com", "-c", "commit.gpgsign=false", "commit", "--quiet", "--no-verify", "--message=state")
}

func TestAgainstGoSource(t *testing.T) {
	p := newProject(t, files{"kv/store.go": store, "plain/plain.go": "package plain\n"})
	p.rpcgen("./kv")
	p.commit()
	p.contains(p.inert(exitFailed, "check", "-against", "nowhere"), `no revision "nowhere"`)

	p.edit("kv/store.go", "Value string", "Owner string; Value string")
	p.rename("kv", "moved")
	p.rpcgen("./moved")
	p.inert(0, "check", "-against", "HEAD")

	p.edit("moved/store.go", "Version int64", "Version string")
	p.rpcgen("-breaking", "./moved")
	p.inert(0, "check")
	p.contains(p.in("moved").inert(exitBreaking, "check", "--against=HEAD", "."), "version")

	p.remove("moved")
	p.contains(p.inert(exitBreaking, "check", "-against", "HEAD"), "kv/kv.rpc.proto")
	p.inert(0, "check", "-against", "HEAD", "./plain")
}

func TestAgainstProto(t *testing.T) {
	for name, ignore := range map[string]string{"output committed": "", "output ignored": "echopb\n"} {
		t.Run(name, func(t *testing.T) {
			p := newProject(t, files{"echo.proto": echoProto("example.com/app/echopb"), ".gitignore": ignore})
			p.rpcgen("echo.proto")
			p.commit()
			p.edit("echo.proto", "string text = 1;", "string words = 1; bool loud = 2;")
			p.rpcgen("echo.proto")
			p.inert(0, "check", "-against", "HEAD")

			p.edit("echo.proto", "string words", "int64 words")
			p.rpcgen("-breaking", "echo.proto")
			p.contains(p.inert(exitBreaking, "check", "-against", "HEAD", "echo.proto"), "echo.proto:4:", "words is string before and int64 now")

			p.edit("echo.proto", "rpc Say", "rpc Shout")
			p.rpcgen("echo.proto")
			p.contains(p.inert(exitBreaking, "check", "-against", "HEAD"), "method echo.Echo.Say is gone")
		})
	}
}

func TestAgainstMovedAndDeletedProto(t *testing.T) {
	p := newProject(t, files{"echo.proto": echoProto("example.com/app/echopb"), "main.go": "package main\n"})
	p.rpcgen("echo.proto")
	p.commit()
	p.rename("echo.proto", "talk.proto")
	p.rpcgen("talk.proto")
	p.inert(0, "check", "-against", "HEAD")
	p.remove("talk.proto")
	p.rpcgen("./...")
	p.generated()
	p.contains(p.inert(exitBreaking, "check", "-against", "HEAD"), "service echo.Echo is gone")
}
