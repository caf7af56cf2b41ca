// Package cases lets this module's packages offer cases of loop.Select.
package cases

import (
	"github.com/rpcgen/rpcgen/internal/opaque"
	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

// New returns a case that waits for source.
func New(source sched.Source) loop.Case { return *opaque.New[loop.Case](&source) }
