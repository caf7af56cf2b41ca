//go:build !unix

package tcp

import "math"

func fileShare() int { return math.MaxInt }
