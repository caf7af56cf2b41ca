package rpc

import "github.com/rpcgen/rpcgen/internal/setup"

// NoReflection makes the node refuse `rpcgen list`, `describe`, `call` and `ping`.
// By default it describes to each peer the services that the peer may call.
func NoReflection() NodeOption { return nodeOption(func(s *setup.Settings) { s.NoReflection = true }) }
