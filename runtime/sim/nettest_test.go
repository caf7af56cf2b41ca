package sim

import (
	"net"
	"testing"
	"time"

	"golang.org/x/net/nettest"
)

// nettest starts subtests, which no bubble allows. So here a world's network runs on real time.
func TestSocketsConform(t *testing.T) {
	nettest.TestConn(t, func() (near, far net.Conn, stop func(), err error) {
		w := newWorld(&defaults, plan{seed: 1}, func() {})
		w.SetLink(Link{})
		client, server := w.cluster.newNode("client"), w.cluster.newNode("server")
		w.cluster.nodes, w.cluster.byName["server"] = []*Node{client, server}, server
		w.cluster.newProcess(client)
		w.cluster.newProcess(server)
		l, err := server.Listen("tcp", ":80")
		if err == nil {
			near, err = client.DialContext(t.Context(), "tcp", "server:80")
		}
		if err == nil {
			far, err = l.Accept()
		}
		if err != nil {
			return nil, nil, nil, err
		}
		stopped := make(chan struct{})
		go func() {
			defer close(stopped)
			w.scheduler.runRandomly()
		}()
		return near, far, func() {
			near.Close()
			far.Close()
			w.script.after(time.Millisecond, chosen, "stop", w.outcome.stop)
			<-stopped
		}, nil
	})
}
