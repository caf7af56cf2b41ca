// Package core cannot be imported by the package that is generated.
package core

import "time"

type Grade uint8

type Stamp time.Time

type Part struct {
	Serial [2]int32
	Made   Stamp
}
