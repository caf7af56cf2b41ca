package main

import (
	"regexp"
	"strings"
	"testing"
)

func TestEveryCommandHasHelpWithExamples(t *testing.T) {
	p := newProject(t, nil)
	commands := regexp.MustCompile(`(?m)^(\w+)\t`).FindAllStringSubmatch(p.rpcgen("__complete", ""), -1)
	if len(commands) < 6 {
		t.Fatalf("completion offers only %q", commands)
	}
	for _, command := range commands {
		p.contains(p.rpcgen("help", command[1]), "Examples:", "go tool rpcgen "+command[1])
	}
	p.contains(p.inert(exitUsage, "help", "nothing"), `no command "nothing"`)
}

func TestCompletion(t *testing.T) {
	p := newProject(t, nil)
	for shell := range strings.FieldsSeq("bash zsh fish powershell") {
		function, script, _ := strings.Cut(p.rpcgen("completion", shell), "\n")
		p.contains(function, "function rpcgen", "go tool rpcgen")
		p.contains(script, "__complete")
	}
	p.contains(p.rpcgen("__complete", "check", "--ag"), "--against")
	p.contains(p.rpcgen("__complete", "help", "ini"), "init\t")
	p.contains(p.inert(exitUsage, "completion", "csh"), "bash, zsh")
	p.inert(exitUsage, "completion")
}
