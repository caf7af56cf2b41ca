package main

import (
	"cmp"
	"slices"

	"github.com/spf13/cobra"

	"github.com/rpcgen/rpcgen/contrib/grpcbridge"
	"github.com/rpcgen/rpcgen/internal/keys"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const grpcHelp = `
A gRPC server is grpc://host:port or grpc+plaintext://host:port. It needs gRPC's
reflection but no key, and --ca and --server-name work there without --cert.`

// newNode returns a node that can reach all the addresses.
func (r *remote) newNode(cmd *cobra.Command, addrs []string, options []rpc.NodeOption) (_ *rpc.Node, err error) {
	var credentials rpc.Credentials = rpc.NewKey() // no gRPC server is shown it
	switch {
	case slices.ContainsFunc(addrs, func(addr string) bool { return !reflection.IsGRPC(addr) }):
		if credentials, err = r.credentials(cmd); err != nil {
			return nil, err
		}
	case r.certKey != "" && r.cert == "":
		return nil, usageErrorf(cmd, "--cert-key needs --cert")
	case r.key != "" || r.quic:
		return nil, usageErrorf(cmd, "--key and --quic are for nodes, not for gRPC servers")
	}
	if slices.ContainsFunc(addrs, reflection.IsGRPC) {
		config, err := keys.ClientConfig(r.cert, cmp.Or(r.certKey, r.cert), r.ca)
		if err != nil {
			return nil, err
		}
		config.ServerName = r.serverName
		options = append(options, grpcbridge.Outbound(grpcbridge.TLS(config)))
	}
	return rpc.NewNode(credentials, options...)
}
