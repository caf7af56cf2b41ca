// Package gosource is the front end that reads annotated Go packages.
//
// It reads only declarations, and leaves out what rpcgen generated earlier, so
// a package need not compile: it may use stubs that do not exist yet, or hold
// stale ones.
package gosource
