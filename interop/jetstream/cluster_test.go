package jetstream

import (
	"flag"
	"fmt"
	"net"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats-server/v2/server"

	"github.com/rpcgen/rpcgen/contrib/natsjs"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

var failover = flag.Bool("failover", false, "have the test of replicas stop a server, and wait for elections")

func newCluster(t *testing.T) (brokers []*broker) {
	// Each server must know the others' ports before it starts.
	var listeners []net.Listener
	var routes []string
	for range 3 {
		l := must(net.Listen("tcp", "127.0.0.1:0"))
		listeners, routes = append(listeners, l), append(routes, "nats://"+l.Addr().String())
	}
	for i, l := range listeners {
		l.Close()
		brokers = append(brokers, newBroker(t, func(o *server.Options) {
			o.ServerName, o.Routes = fmt.Sprint(i), server.RoutesFromStr(strings.Join(routes, ","))
			o.Cluster = server.ClusterOpts{Name: "test", Host: "127.0.0.1", Port: l.Addr().(*net.TCPAddr).Port}
		}))
	}
	// The servers announce nothing when they have found each other.
	for ctx := within(t); ; check(t, loop.Sleep(ctx, 10*time.Millisecond)) {
		for _, b := range brokers {
			if len(b.running.Load().JetStreamClusterPeers()) == len(brokers) {
				return brokers
			}
		}
	}
}

func TestReplicas(t *testing.T) {
	t.Parallel()
	brokers, config := newCluster(t), natsjs.Config{Semantics: kept, Replicas: 3}
	brokers[0].connect(t, config, "s").subscribe(news).close()
	leader := must(brokers[0].admin(t).Stream(within(t), "rpcgen-events-default")).CachedInfo().Cluster.Leader[0] - '0'
	p := brokers[(leader+1)%3].connect(t, config, "p")
	s := brokers[(leader+2)%3].connect(t, config, "s").subscribe(news, pubsub.Pool(pubsub.FIFO, 600))
	p.publish(news, numbers(1, 500)...)
	s.expect(numbers(1, 500)...)
	s.ack(numbers(1, 499)...)
	if *failover {
		brokers[leader].stop()
	}
	p.publish(news, numbers(501, 1000)...)
	s.expect(numbers(501, 1000)...)
	s.ack(numbers(501, 1000)...)
	brokers[(leader+1)%3].connect(t, config, "s").subscribe(news).expect("500+")
}

func TestAQueueOnReplicas(t *testing.T) {
	t.Parallel()
	brokers, config := newCluster(t), natsjs.Config{Semantics: kept, Replicas: 3}
	brokers[0].connect(t, config, "").subscribe(news, jobs).close()
	events := must(brokers[0].admin(t).Stream(within(t), "rpcgen-events-default"))
	leader := (<-events.ListConsumers(within(t)).Info()).Cluster.Leader[0] - '0'
	first, second := brokers[(leader+1)%3].connect(t, config, "").subscribe(news, jobs), brokers[(leader+2)%3].connect(t, config, "").subscribe(news, jobs)
	first.publish(news, "refused")
	check(t, first.next("refused", 1).Refuse())
	second.next("refused", 2).Ack()
	// Large events make pulls end at their limit on bytes.
	var values []string
	for _, n := range numbers(1, 500) {
		values = append(values, n+strings.Repeat("x", 10_000))
	}
	second.publish(news, values...)
	if *failover {
		brokers[leader].stop()
	}
	drain(t, len(values), first, second)
}
