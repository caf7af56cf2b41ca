// Package broker runs the NATS server that the benchmarks compare with.
package broker

import (
	"log"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// Start runs a broker in this process.
func Start(j rig.Job) *server.Server {
	broker := rig.Must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, TLSConfig: j.TLS(), TLSTimeout: 10,
		MaxPayload: int32(max(j.Load.Bytes, server.MAX_PAYLOAD_SIZE)), NoSigs: true, NoLog: true,
	}))
	broker.Start()
	if !broker.ReadyForConnections(10 * time.Second) {
		log.Fatal("the NATS broker is not taking connections")
	}
	return broker
}
