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

func TestAnotherModulesAnonymousStructsMayGrow(t *testing.T) {
	p := newProject(t, files{
		"lib/lib.go": `package lib

type Pair = struct{ Key string /* alias */ }

type Config struct {
	Same   struct{ On bool }
	Limits struct{ On bool /* value */ }
	Hosts  []struct{ Name string /* element */ }
	Proxy  *struct{ Port int /* pointer */ }
	Zones  map[string]struct{ Size int /* entry */ }
	Grid   [][]struct{ Cell int /* nested */ }
	Label  Pair
}
`,
		"main.go": `package main

import (
	"encoding/json"
	"fmt"
	"os"

	"example.org/lib"
)

//rpcgen:message
type Record struct{ Config lib.Config }

func main() {
	for _, text := range os.Args[1:] {
		var r Record
		if err := json.Unmarshal([]byte(text), &r.Config); err != nil {
			panic(err)
		}
		_, err := RecordCodec().Marshal(r)
		fmt.Println(text, err)
	}
}
`})
	p.dependency("lib", "example.org/lib")
	p.rpcgen(".")
	for _, place := range []string{"alias", "value", "element", "pointer", "entry", "nested"} {
		p.edit("lib/lib.go", "/* "+place+" */", "; New_"+place+" int")
	}
	p.contains(p.run(0, "go", "run", ".", `{"Limits":{"On":true}}`, `{"Label":{"New_alias":1}}`, `{"Limits":{"New_value":1}}`,
		`{"Hosts":[{"New_element":1}]}`, `{"Proxy":{"New_pointer":1}}`, `{"Zones":{"a":{"New_entry":1}}}`, `{"Grid":[[{"New_nested":1}]]}`),
		"true}} <nil>", "New_alias is set", "New_value is set", "New_element is set", "New_pointer is set", "New_entry is set", "New_nested is set")
}

func TestStaleStubsOfAnAliasDoNotCompile(t *testing.T) {
	p := newProject(t, files{"shop/shop.go": `package shop

type Line = struct{ Item string /* line */ }

//rpcgen:message
type Order struct{ Lines []Line }
`})
	p.rpcgen("./shop")
	p.goCommand("build", "./shop")
	p.edit("shop/shop.go", "/* line */", "; Gift bool")
	p.contains(p.run(1, "go", "build", "./shop"), "staleStubsRunGoGenerate")
}

func TestStubsDoNotFixTheLengthOfPadding(t *testing.T) {
	p := newProject(t, files{
		"word/word.go": "package word\n\nconst Size = 8\n",
		"shop/shop.go": `package shop

import "example.com/app/word"

//rpcgen:message
type Counter struct {
	N int
	_ [64 - word.Size]byte
}
`})
	p.rpcgen("./shop")
	p.edit("word/word.go", "8", "4") // as on another architecture
	p.goCommand("build", "./shop")
}
