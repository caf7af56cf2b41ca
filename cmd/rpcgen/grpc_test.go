package main

import (
	"context"
	"crypto/ed25519"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"encoding/pem"
	"net"
	"testing"
	"time"

	"google.golang.org/genproto/googleapis/rpc/errdetails"
	"google.golang.org/grpc"
	"google.golang.org/grpc/codes"
	"google.golang.org/grpc/credentials"
	"google.golang.org/grpc/health"
	healthpb "google.golang.org/grpc/health/grpc_health_v1"
	grpcreflection "google.golang.org/grpc/reflection"
	"google.golang.org/grpc/reflection/grpc_reflection_v1alpha"
	"google.golang.org/grpc/status"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type fussyHealth struct{ *health.Server }

func (h fussyHealth) Check(ctx context.Context, r *healthpb.HealthCheckRequest) (*healthpb.HealthCheckResponse, error) {
	if r.GetService() == "" {
		return h.Server.Check(ctx, r)
	}
	s, _ := status.New(codes.NotFound, "no such").WithDetails(&errdetails.RetryInfo{}, &errdetails.ErrorInfo{Reason: r.GetService()})
	return nil, s.Err()
}

func (p *project) serveGRPC(s *grpc.Server) (hostPort string) {
	l, err := new(net.ListenConfig).Listen(p.Context(), "tcp", "127.0.0.1:0")
	p.must(err)
	go func() { _ = s.Serve(l) }()
	p.Cleanup(s.Stop)
	return l.Addr().String()
}

func TestGRPCServerNeedsNoKey(t *testing.T) {
	c := newCluster(t)
	c.env = nil
	s := grpc.NewServer()
	healthpb.RegisterHealthServer(s, fussyHealth{health.NewServer()})
	s.RegisterService(&grpc.ServiceDesc{ServiceName: "a.Undescribed"}, nil)
	grpcreflection.RegisterV1(s)
	addr := "grpc+plaintext://" + c.serveGRPC(s)

	c.contains(c.rpcgen("ping", addr), "over gRPC, not verified")
	c.contains(c.rpcgen("list", addr), "a.Undescribed", "grpc.health.v1.Health/Check", "grpc.health.v1.Health/Watch")
	c.contains(c.rpcgen("describe", addr, "health.check"), `{"service":""}`, "SERVING")
	c.contains(c.rpcgen("call", addr, "Health/Check", "{}"), `"status": "SERVING"`)
	c.contains(c.rpcgen("call", addr, "ServerReflection/ServerReflectionInfo", `{"listServices": "*"}`), "a.Undescribed")
	c.contains(c.exits(exitCall+int(rpc.NotFound), "call", addr, "Health/Check", `{"service": "x"}`), "no such", `[google.rpc.ErrorInfo {"reason":"x"}]`)
	c.contains(c.exits(exitUsage, "ping", addr+",127.0.0.1:1"), "give --key")

	bare := "grpc+plaintext://" + c.serveGRPC(grpc.NewServer())
	c.rpcgen("ping", bare)
	c.contains(c.exits(exitCall+int(rpc.Unimplemented), "list", bare), "no gRPC reflection")
}

func TestOldGRPCServerOverTLS(t *testing.T) {
	c := newCluster(t)
	key := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	template := &x509.Certificate{DNSNames: []string{"store.test"}, NotAfter: time.Now().Add(time.Hour)}
	der, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	c.must(err)
	c.write(files{"ca.pem": string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))})
	s := grpc.NewServer(grpc.Creds(credentials.NewServerTLSFromCert(&tls.Certificate{Certificate: [][]byte{der}, PrivateKey: key})))
	grpc_reflection_v1alpha.RegisterServerReflectionServer(s, grpcreflection.NewServer(grpcreflection.ServerOptions{Services: s}))
	addr := "grpc://" + c.serveGRPC(s)

	c.contains(c.rpcgen("list", "--ca", "ca.pem", "--server-name", "store.test", addr), "v1alpha.ServerReflection/ServerReflectionInfo")
	c.contains(c.rpcgen("ping", "--ca", "ca.pem", addr+"?authority=store.test"), `identity "store.test"`)
	c.contains(c.exits(exitCall+int(rpc.Unauthenticated), "ping", addr), "certificate")
}
