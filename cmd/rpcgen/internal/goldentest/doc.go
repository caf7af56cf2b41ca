// Package goldentest holds the tests that run the generated code in
// testdata/golden. They are apart from those of package generate so that a
// golden that no longer compiles can still be rewritten.
package goldentest
