// Package stub is what generated code calls. Programs use package rpc instead.
//
// Generated files are committed, so this API only ever grows: its types are
// opaque, and its specs are written with keys.
package stub

// SupportsGeneratedCodeVersion1 is named by generated code, so that a runtime
// too old for that code fails to compile.
const SupportsGeneratedCodeVersion1 = true
