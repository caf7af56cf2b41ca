// Package durable runs the bank of examples/bank on real processes, and kills its members and its store.
package durable
