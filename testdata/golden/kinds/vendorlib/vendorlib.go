// Package vendorlib has fields whose types other packages cannot name.
package vendorlib

import "github.com/rpcgen/rpcgen/testdata/golden/kinds/vendorlib/internal/core"

type Grade = core.Grade

type level int16

type note struct {
	Text  string
	Parts []core.Part
	None  struct{}
}

type Machine struct {
	Level  level
	Main   core.Part
	Spare  *core.Part
	Notes  []*note
	ByPart map[level]note
	Grid   [][]level
}
