// Package broker runs the NATS server that the benchmarks compare with.
package broker

import (
	"log"
	"os"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
)

// Start runs a broker in this process.
func Start(j rig.Job) *server.Server { return start(j, "") }

// StartJetStream is Start with JetStream. Its files go with the job's secrets.
func StartJetStream(j rig.Job) *server.Server {
	return start(j, rig.Must(os.MkdirTemp(j.Secrets, "jetstream")))
}

func start(j rig.Job, store string) *server.Server {
	broker := rig.Must(server.NewServer(&server.Options{
		Host: "127.0.0.1", Port: server.RANDOM_PORT, TLSConfig: j.TLS(), TLSTimeout: 10,
		MaxPayload: int32(max(j.Load.Bytes, server.MAX_PAYLOAD_SIZE)), NoSigs: true, NoLog: true,
		JetStream: store != "", StoreDir: store,
	}))
	broker.Start()
	if !broker.ReadyForConnections(10 * time.Second) {
		log.Fatal("the NATS broker is not taking connections")
	}
	return broker
}
