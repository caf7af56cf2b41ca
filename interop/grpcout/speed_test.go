package grpcout

import (
	"context"
	"fmt"
	"sync"
	"sync/atomic"
	"testing"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	pb "google.golang.org/grpc/interop/grpc_testing"
)

// BenchmarkUnary compares the bridge with grpc-go's client, both calling grpc-go's server in this process.
func BenchmarkUnary(b *testing.B) {
	s := serve(b)
	conn, err := grpc.NewClient(s.hostPort, grpc.WithTransportCredentials(insecure.NewCredentials()))
	ok(b, err)
	b.Cleanup(func() { _ = conn.Close() })
	theirs, ours := pb.NewTestServiceClient(conn), dial(b, s.addr())
	for _, callers := range []int{1, 64} {
		b.Run(fmt.Sprint("bridge/", callers), func(b *testing.B) { measure(b, callers, ours.UnaryCall) })
		b.Run(fmt.Sprint("grpc-go/", callers), func(b *testing.B) {
			measure(b, callers, func(ctx context.Context, r *pb.SimpleRequest) (*pb.SimpleResponse, error) {
				return theirs.UnaryCall(ctx, r)
			})
		})
	}
}

func measure(b *testing.B, callers int, call func(context.Context, *pb.SimpleRequest) (*pb.SimpleResponse, error)) {
	var (
		all  sync.WaitGroup
		made atomic.Int64
	)
	for range callers {
		all.Go(func() {
			request := &pb.SimpleRequest{ResponseSize: 64, Payload: payload(64)}
			for made.Add(1) <= int64(b.N) {
				if _, err := call(b.Context(), request); err != nil {
					b.Error(err)
					return
				}
			}
		})
	}
	all.Wait()
	b.ReportMetric(float64(b.N)/b.Elapsed().Seconds(), "calls/s")
}
