// Package stub is what generated code calls. Programs use package rpc instead.
//
// Generated files are committed, so this API only ever grows: its types are
// opaque, and its specs are written with keys.
package stub

// Generated code names one of these, so that a runtime too old for that code fails to compile.
const (
	SupportsGeneratedCodeVersion1 = true
	SupportsGeneratedCodeVersion2 = true
	SupportsGeneratedCodeVersion3 = true
)
