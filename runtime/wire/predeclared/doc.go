// Package predeclared gives generated code a way to the predeclared names that
// it needs, in a package that has declared something else under one of them.
package predeclared
