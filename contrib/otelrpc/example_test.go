package otelrpc_test

import (
	"context"
	"fmt"
	"log"

	sdktrace "go.opentelemetry.io/otel/sdk/trace"
	"go.opentelemetry.io/otel/sdk/trace/tracetest"

	"github.com/rpcgen/rpcgen/contrib/otelrpc"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func ExampleInstrument() {
	spans := tracetest.NewSpanRecorder() // in a program, an exporter
	traces := sdktrace.NewTracerProvider(sdktrace.WithSpanProcessor(spans))

	node, err := rpc.NewNode(rpc.NewKey(), otelrpc.Instrument(otelrpc.TracerProvider(traces)))
	if err != nil {
		log.Fatal(err)
	}
	testsvc.RegisterProbe(node, testsvc.Funcs{}, rpc.OnLoop)
	if err := node.Listen("127.0.0.1:0"); err != nil {
		log.Fatal(err)
	}
	if _, err := testsvc.NewProbeClient(node.Peer(node.Addr())).Echo(context.Background(), nil); err != nil {
		log.Fatal(err)
	}
	node.Close()

	client, server := spans.Started()[0], spans.Started()[1]
	fmt.Println(client.SpanKind(), client.Name())
	fmt.Println(server.SpanKind(), server.Name(), "is its child:", server.Parent().SpanID() == client.SpanContext().SpanID())
	// Output:
	// client testsvc.Probe/Echo
	// server testsvc.Probe/Echo is its child: true
}
