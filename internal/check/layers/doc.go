// Package layers has no code. Its test holds the module's packages to the order
// that docs/architecture.md gives.
package layers
