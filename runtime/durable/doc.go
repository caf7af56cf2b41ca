// Package durable keeps services alive when their node dies.
package durable
