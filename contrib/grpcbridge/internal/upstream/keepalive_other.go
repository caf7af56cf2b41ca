//go:build !linux

package upstream

import (
	"net"

	"github.com/rpcgen/rpcgen/internal/transport"
)

func limitUnacknowledged(*net.TCPConn, transport.Timings) {}
