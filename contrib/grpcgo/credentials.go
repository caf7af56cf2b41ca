package grpcgo

import (
	"cmp"
	"context"
	"crypto/tls"
	"slices"
	"strings"

	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/contrib/internal/grpcconv"
	"github.com/rpcgen/rpcgen/internal/engine"
)

// The oldest grpc-go has no function that adds a RequestInfo to a context.
var requestInfoKey = grpcconv.KeyOf(func(ctx context.Context) { credentials.RequestInfoFromContext(ctx) })

var errNotEncrypted = status.Error(codes.Unauthenticated, "transport: cannot send secure credentials on an insecure connection")

// authenticate returns the metadata that the connection's and the call's credentials give.
func (c *clientCall) authenticate() (metadata.MD, error) {
	info := credentials.RequestInfo{Method: c.method.path}
	encrypted := !slices.ContainsFunc(c.conn.route.Members(), func(p *engine.Peer) bool { return !isEncrypted(p.Addr()) })
	if encrypted {
		if info.AuthInfo = c.expectedPeer().AuthInfo; info.AuthInfo == nil {
			info.AuthInfo = tlsInfo(tls.ConnectionState{})
		}
	}
	ctx := context.WithValue(c.ctx, requestInfoKey, info)
	host := strings.TrimSuffix(cmp.Or(c.settings.authority, c.conn.settings.authority, c.conn.name), ":443")
	audience := "https://" + host + "/" + c.method.Service.Name

	// Of two that give one key, the later wins, but the call's adds to the connection's.
	ask := func(from credentials.PerRPCCredentials, into metadata.MD, otherwise codes.Code) error {
		if !encrypted && from.RequireTransportSecurity() {
			return errNotEncrypted
		}
		pairs, err := from.GetRequestMetadata(ctx, audience)
		if err != nil {
			return credentialsError(err, otherwise)
		}
		for key, value := range pairs {
			into.Set(key, value)
		}
		return validate(into)
	}
	shared, own := metadata.MD{}, metadata.MD{}
	for _, from := range c.conn.settings.credentials {
		if err := ask(from, shared, codes.Unauthenticated); err != nil {
			return nil, err
		}
	}
	if from := c.settings.credentials; from != nil {
		if err := ask(from, own, codes.Internal); err != nil {
			return nil, err
		}
	}
	return metadata.Join(shared, own), nil
}

// credentialsError keeps credentials from failing with a code that only a server may give.
func credentialsError(err error, otherwise codes.Code) error {
	s, ok := status.FromError(err)
	if !ok {
		return status.Errorf(otherwise, "transport: per-RPC creds failed due to error: %v", err)
	}
	switch s.Code() {
	case codes.InvalidArgument, codes.NotFound, codes.AlreadyExists, codes.FailedPrecondition, codes.Aborted, codes.OutOfRange, codes.DataLoss:
		return status.Errorf(codes.Internal, "transport: received per-RPC creds error with illegal status: %v", err)
	}
	return err
}
