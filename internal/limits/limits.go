// Package limits has the limits of a node, and counts its running handlers and large messages against them.
package limits

import (
	"cmp"
	"math"

	"github.com/rpcgen/rpcgen/internal/mux"
)

// Limits bound what a node takes on. A zero field has its default.
type Limits struct {
	Message            int
	Metadata           int
	Handlers           int
	ConnectionHandlers int
	ConnectionStreams  int
	QueuedBytes        int
	Connections        int
	Memory             int
}

// MaxMetadata keeps a frame with metadata under the frame size limit.
const MaxMetadata = 1 << 20

// DefaultStreams is the default of ConnectionStreams.
const DefaultStreams = 1 << 14

// WithDefaults fills in the zero fields.
func (l Limits) WithDefaults() Limits {
	l.Message = cmp.Or(l.Message, 64<<20)
	l.Metadata = cmp.Or(l.Metadata, 16<<10)
	l.Handlers = cmp.Or(l.Handlers, 1<<17)
	l.ConnectionHandlers = cmp.Or(l.ConnectionHandlers, 1<<15)
	l.ConnectionStreams = cmp.Or(l.ConnectionStreams, DefaultStreams)
	l.QueuedBytes = cmp.Or(l.QueuedBytes, 64<<20)
	l.Connections = cmp.Or(l.Connections, 1<<15)
	l.Memory = cmp.Or(l.Memory, max(1<<30, 8*min(l.Message, math.MaxInt/8)))
	// Each running handler is charged mux.CallOverhead, which must not get its sender's next calls refused.
	l.Handlers = min(l.Handlers, max(l.Memory/(4*mux.CallOverhead), 1))
	return l
}
