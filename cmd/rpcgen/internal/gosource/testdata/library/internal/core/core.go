// Package core can be imported only by library.
package core

type Level uint8

type Secret struct{ Text string }

type Record struct {
	Level  Level
	Secret Secret
}

type Chain struct{ Next *Chain }
