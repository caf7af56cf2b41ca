package page

import (
	"google.golang.org/grpc"
	"google.golang.org/grpc/health"
	"google.golang.org/grpc/health/grpc_health_v1"
	"google.golang.org/grpc/metadata"
	"google.golang.org/grpc/reflection"
)

var _ = []any{grpc.NewServer, health.NewServer, grpc_health_v1.RegisterHealthServer, metadata.Pairs, reflection.Register}

var verifyToken func(values []string) (user string, err error)
