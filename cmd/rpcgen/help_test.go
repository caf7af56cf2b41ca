package main

import (
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/rpcgen/rpcgen/internal/check/manual"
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

func TestExitCodesAreDocumented(t *testing.T) {
	p := newProject(t, nil)
	help, page := p.rpcgen("help"), manual.Read(t, "../../docs/generator.md")
	codes := regexp.MustCompile(`\texit\w+ += (\d+)`).FindAllStringSubmatch(manual.Read(t, "main.go"), -1)
	if len(codes) == 0 {
		t.Fatal("main.go has no exit codes")
	}
	for _, code := range codes {
		p.contains(help, "\n  "+code[1]+"  ")
		p.contains(page, "\n| "+code[1]+" | ")
	}
}

func TestManualUsesFlagsThatExist(t *testing.T) {
	p := newProject(t, nil)
	pages, err := filepath.Glob("../../docs/*.md")
	p.must(err)
	command, flag := regexp.MustCompile(`(?m)^(?:\$ )?go tool rpcgen (\S+)[^|#\n]*`), regexp.MustCompile(` --?([a-zA-Z][\w-]*)`)
	for _, page := range pages {
		for _, line := range command.FindAllStringSubmatch(manual.Read(t, page), -1) {
			if line[1] == "test" {
				continue // its flags are the go command's
			}
			args := []string{"help"}
			if regexp.MustCompile(`^[a-z]+$`).MatchString(line[1]) {
				args = append(args, line[1])
			}
			help := p.rpcgen(args...)
			for _, name := range flag.FindAllStringSubmatch(line[0], -1) {
				if !regexp.MustCompile(`(?m)^ +(-\w, )?--?` + name[1] + `[, ]`).MatchString(help) {
					t.Errorf("%s: no flag %s in: %s", page, name[1], line[0])
				}
			}
		}
	}
}
