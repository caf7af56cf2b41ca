package main

import "testing"

func TestStaleStubsOfTheSameModuleDoNotCompile(t *testing.T) {
	p := newProject(t, files{
		"model/model.go": `package model

type Audit struct {
	By string
	// audit
}
`,
		"shop/shop.go": `package shop

import "example.com/app/model"

type Line[T any] struct {
	Item T
	// line
}

//rpcgen:message
type Order struct {
	model.Audit
	Lines []Line[string]
	Note string
	done chan struct{} ` + "`rpc:\"-\"`" + `
}
`,
		"api/api.go": `package api

import "example.com/app/shop"

//rpcgen:message
type Batch struct{ Lines []shop.Line[int] }
`})
	p.rpcgen("./...")
	for _, change := range [][3]string{
		{"shop/shop.go", "// line", "Gift bool `rpc:\",critical\"`"},
		{"shop/shop.go", "Note string", "Note string `rpc:\",critical\"`"},
		{"model/model.go", "// audit", "At int64 `rpc:\",critical\"`"},
	} {
		p.edit(change[0], change[1], change[2])
		p.contains(p.run(1, "go", "build", "./..."), "staleStubsRunGoGenerate")
		// In the order of go generate, where api meets the stale stubs of shop.
		p.rpcgen("./api")
		p.rpcgen("./shop")
		p.goCommand("build", "./...")
	}
}

func TestAnotherModulesNewFieldIsAnErrorOnceItIsSet(t *testing.T) {
	p := newProject(t, files{
		"lib/lib.go": `package lib

type base struct {
	ID string
	// base
}

type Ticket struct {
	base
	Title string
	Token string
	Cache string ` + "`rpc:\"-\"`" + `
	// ticket
}
`,
		"main.go": `package main

import (
	"fmt"
	"reflect"

	"example.org/lib"
)

//rpcgen:message
type Record struct{ Tickets []lib.Ticket }

func main() {
	for _, field := range []string{"Title", "Local", "Owner", "Region", "Token", "Cache"} {
		var t lib.Ticket
		reflect.ValueOf(&t).Elem().FieldByName(field).SetString("set")
		_, err := RecordCodec().Marshal(Record{[]lib.Ticket{t}})
		fmt.Println(field, err)
	}
}
`})
	p.dependency("lib", "example.org/lib")
	p.rpcgen(".")
	p.edit("lib/lib.go", "// base", "Region string")
	p.edit("lib/lib.go", " `rpc:\"-\"`", "")
	p.edit("lib/lib.go", "// ticket", "Owner string\nLocal string `rpc:\"-\"`")
	p.edit("lib/lib.go", "Token string", "Token string `rpc:\"-\"`")
	p.contains(p.run(0, "go", "run", "."), "Title <nil>", "Local <nil>",
		"lib.Ticket.Owner is set, and that field has been added", "lib.Ticket.base.Region is set",
		"lib.Ticket.Token is set, and its rpc tag has changed", "lib.Ticket.Cache is set, and its rpc tag has changed")
}
