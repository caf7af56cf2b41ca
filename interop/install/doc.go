// Package install tests that a new user can fetch rpcgen and follow the README. It needs git.
package install
