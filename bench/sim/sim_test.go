package sim

import (
	"context"
	"flag"
	"fmt"
	"net"
	"os"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"google.golang.org/grpc"
	"google.golang.org/grpc/credentials/insecure"
	"google.golang.org/grpc/test/bufconn"
	"google.golang.org/protobuf/types/known/wrapperspb"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

var (
	measure = flag.Bool("measure", false, "run at full size and hold the results to their targets")
	rounds  = flag.Int("rounds", 7, "interleaved runs, with -measure")
	asJSON  = rig.JSONFlag()
)

// size returns full when measuring, and otherwise just enough to show that the code works.
func size(full, small int) int {
	if *measure {
		return full
	}
	return small
}

// medians runs each function in turn, several times over, and returns their wall times.
func medians(runs ...func()) []time.Duration {
	var times []time.Duration
	for _, f := range interleave("", 1, make([]string, len(runs)), runs...) {
		times = append(times, time.Duration(float64(time.Second)/f.Rate()))
	}
	return times
}

func interleave(load string, calls int, entries []string, runs ...func()) []rig.Figure {
	var tasks []rig.Task
	for i, run := range runs {
		tasks = append(tasks, rig.Task{Entry: entries[i], Run: func() int {
			run()
			return calls
		}})
	}
	return rig.Interleave(load, size(*rounds, 1), tasks...)
}

func once(t *testing.T, body func(*sim.World)) { sim.Run(t, body, sim.Seeds(1), sim.Recheck(0)) }

var payload = make([]byte, 64)

type echoer struct{}

func (echoer) Echo(_ context.Context, data []byte) ([]byte, error) { return data, nil }

func addEchoes(w *sim.World, count int) (nodes []*sim.Node, names []string) {
	for i := range count {
		names = append(names, fmt.Sprint("node", i))
		nodes = append(nodes, w.Node(names[i], func(n *sim.Node) { RegisterEcho(n.RPC(), echoer{}, rpc.OnLoop) }))
	}
	return nodes, names
}

func simulatedCalls(t *testing.T, clients, each int, latency bool) {
	once(t, func(w *sim.World) {
		if !latency {
			w.SetLink(sim.Link{})
		}
		_, names := addEchoes(w, 1)
		for i := range clients {
			w.Client(fmt.Sprint("client", i), func(ctx context.Context, node *rpc.Node) error {
				client := NewEchoClient(node.Peer(names[0]))
				for range each {
					if _, err := client.Echo(ctx, payload); err != nil {
						return err
					}
				}
				return nil
			})
		}
	})
}

// grpcCalls has no latency: bufconn cannot model it.
func grpcCalls(t *testing.T, clients, each int) {
	synctest.Test(t, func(t *testing.T) {
		listener, server := bufconn.Listen(1<<20), grpc.NewServer()
		defer server.Stop()
		server.RegisterService(&grpc.ServiceDesc{ServiceName: "Echo", Methods: []grpc.MethodDesc{{
			MethodName: "Echo",
			Handler: func(_ any, _ context.Context, decode func(any) error, _ grpc.UnaryServerInterceptor) (any, error) {
				request := new(wrapperspb.BytesValue)
				return request, decode(request)
			},
		}}}, nil)
		go func() { _ = server.Serve(listener) }()
		var callers sync.WaitGroup
		for range clients {
			conn, err := grpc.NewClient("passthrough:///echo", grpc.WithTransportCredentials(insecure.NewCredentials()),
				grpc.WithContextDialer(func(ctx context.Context, _ string) (net.Conn, error) { return listener.DialContext(ctx) }))
			if err != nil {
				t.Fatal(err)
			}
			callers.Go(func() {
				defer conn.Close()
				for range each {
					if err := conn.Invoke(t.Context(), "/Echo/Echo", wrapperspb.Bytes(payload), new(wrapperspb.BytesValue)); err != nil {
						t.Error(err)
						return
					}
				}
			})
		}
		callers.Wait()
	})
}

func TestCallsAgainstGRPC(t *testing.T) {
	for _, clients := range []int{1, 8} {
		calls := size(20_000, 80)
		figures := interleave(fmt.Sprint(clients), calls, []string{"grpc", "sim", "sim+latency"},
			func() { grpcCalls(t, clients, calls/clients) },
			func() { simulatedCalls(t, clients, calls/clients, false) },
			func() { simulatedCalls(t, clients, calls/clients, true) })
		if *asJSON {
			rig.Check(rig.WriteFigures(os.Stdout, figures...))
			continue
		}
		rate := func(i int) float64 { return figures[i].Rate() }
		fmt.Printf("%d clients, calls/s: gRPC over bufconn %.0f; simulated with no latency %.0f (%.1fx), with the default latency %.0f (%.1fx)\n",
			clients, rate(0), rate(1), rate(1)/rate(0), rate(2), rate(2)/rate(0))
		if *measure && min(rate(1), rate(2)) < 3*rate(0) {
			t.Errorf("%d clients: the target is 3x", clients)
		}
	}
}

// everyone has each node call the given number of the nodes after it, in rounds.
func everyone(w *sim.World, count, peers, rounds int, pause time.Duration) {
	nodes, names := addEchoes(w, count)
	names = append(names, names...)
	for i, n := range nodes {
		n.Go(func(ctx context.Context, node *rpc.Node) error {
			others := NewEchoBroadcast(node.Group(names[i+1 : i+1+peers]...))
			for range rounds {
				if _, err := others.Echo(ctx, payload).All(ctx); err != nil {
					return err
				}
				if err := loop.Sleep(ctx, pause); err != nil {
					return err
				}
			}
			return nil
		})
	}
}

func TestAnHourOfFiveNodes(t *testing.T) {
	hour := func(rounds int, pause time.Duration) func() {
		return func() {
			once(t, func(w *sim.World) {
				everyone(w, 5, 4, rounds, pause)
				w.Sleep(time.Hour)
			})
		}
	}
	times := medians(hour(1, 0), hour(size(3600, 10), time.Second))
	fmt.Printf("an hour of 5 connected nodes: %v idle, %v with a heartbeat from each to each every second\n", times[0], times[1])
	if *measure && times[0] >= time.Second {
		t.Error("the target for an idle hour is under a second")
	}
}

func TestFiveHundredNodes(t *testing.T) {
	peers, rounds := size(10, 2), size(10, 1)
	times := medians(func() { once(t, func(w *sim.World) { everyone(w, 500, peers, rounds, time.Second) }) })
	fmt.Printf("500 nodes, %d connections, %d calls: %v\n", 500*peers, 500*peers*rounds, times[0])
}
