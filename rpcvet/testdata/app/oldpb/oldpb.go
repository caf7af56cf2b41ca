// Package oldpb has the shape of what protoc-gen-go-grpc writes.
package oldpb

import (
	"context"

	"google.golang.org/grpc"
)

type StoreServer interface {
	Get(context.Context, string) (string, error)
	mustEmbedUnimplementedStoreServer()
}

type UnimplementedStoreServer struct{}

func (UnimplementedStoreServer) Get(context.Context, string) (string, error) { return "", nil }
func (UnimplementedStoreServer) mustEmbedUnimplementedStoreServer()          {}

func RegisterStoreServer(s grpc.ServiceRegistrar, impl StoreServer) { s.RegisterService(nil, impl) }

type StoreClient interface {
	Get(ctx context.Context, key string, options ...grpc.CallOption) (string, error)
}

type storeClient struct{ conn grpc.ClientConnInterface }

func NewStoreClient(conn grpc.ClientConnInterface) StoreClient { return &storeClient{conn} }

func (c *storeClient) Get(ctx context.Context, key string, options ...grpc.CallOption) (value string, _ error) {
	return value, c.conn.Invoke(ctx, "/Store/Get", key, &value, options...)
}
