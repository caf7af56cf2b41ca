//go:build git

package main

import (
	"strings"
	"testing"
)

func TestAgainstCoversCompiledInputs(t *testing.T) {
	for name, ignored := range map[string]string{"committed": "", "ignored": "/gen\n"} {
		for _, input := range []string{"api.binpb", "./talk"} {
			t.Run(name+" "+input, func(t *testing.T) {
				p := newProject(t, files{".gitignore": ignored})
				sources := talkFiles("example.com/app")
				sources["talk/tap.proto"] = protoFile("talk", "example.com/app/talk", "service Tap {}")
				update := func() {
					p.publish(sources)
					p.write(files{"api.binpb": p.descriptorSet(sources)})
				}
				update()
				p.rpcgen("-out", "gen", input)
				p.commit()
				p.inert(0, "check", "-against", "HEAD")

				sources["talk/echo.proto"] = strings.Replace(sources["talk/echo.proto"], "Say", "Tell", 1)
				sources["talk/tap.proto"] = protoFile("talk", "example.com/app/talk", "service Tap2 {}")
				sources["talk/new.proto"] = protoFile("talk", "example.com/app/talk", "service New {}")
				p.rename("gen", "_gen") // so that publishing leaves the stubs alone
				update()
				p.rename("_gen", "gen")
				p.contains(p.inert(exitBreaking, "check", "-against", "HEAD"), "talk.Echo.Say is gone", "talk.Tap is gone")
			})
		}
	}
}
