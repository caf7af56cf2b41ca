package simulated

import (
	"context"
	"encoding/json"
	"errors"
	"io"
	"net"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

const raftPort = ":8300"

// hashicorpRaft has three replicas on the library's own NetworkTransport. They take
// snapshots often, and restore them when they boot.
func hashicorpRaft(w *sim.World) {
	safety := newConsensus(w)
	for _, name := range replicas {
		w.Node(name, func(n *sim.Node) {
			r := startHashicorp(w, n, safety)
			RegisterStore(n.RPC(), storeFunc(func(_ context.Context, c Command) (Result, error) {
				future := r.Apply(must(json.Marshal(c)), callTimeout)
				if err := future.Error(); errors.Is(err, raft.ErrNotLeader) {
					return Result{Refused: true}, nil
				} else if err != nil {
					return Result{}, err
				}
				return future.Response().(Result), nil
			}), rpc.Parallel)
		})
	}
	readAndWrite(w, anyReplica)
	w.Chaos(sim.AllFaults)
}

func startHashicorp(w *sim.World, n *sim.Node, safety *consensus) *raft.Raft {
	config := raft.DefaultConfig()
	config.LocalID = raft.ServerID(n.Name())
	config.Logger = hclog.New(&hclog.LoggerOptions{Output: traceWriter{w}, DisableTime: true})
	config.CommitTimeout = 500 * time.Millisecond
	// TrailingLogs stays large. With 2, a follower can drop its snapshot's last entry and keep later ones.
	// In v1.8.0 it then refuses the entries that follow the snapshot, and is sent that again for ever.
	config.SnapshotInterval, config.SnapshotThreshold = 500*time.Millisecond, 4
	transport := raft.NewNetworkTransportWithLogger(streamLayer{must(n.Listen("tcp", raftPort)), n}, 2, callTimeout, config.Logger)

	// Every boot starts from the same first entry, so no crash can leave half a bootstrap.
	store := &raftStore{InmemStore: raft.NewInmemStore()}
	var members raft.Configuration
	for _, name := range replicas {
		members.Servers = append(members.Servers, raft.Server{ID: raft.ServerID(name), Address: raft.ServerAddress(name + raftPort)})
	}
	check(raft.BootstrapCluster(config, store.InmemStore, store.InmemStore, store, transport, members))
	store.journal = openJournal(n.Disk(), store.apply)

	r := must(raft.NewRaft(config, &machine{values{}, safety}, store, store, store, transport))
	r.RegisterObserver(raft.NewObserver(nil, false, func(o *raft.Observation) bool {
		if o.Data == raft.Leader {
			safety.elected(must(store.GetUint64([]byte("LastVoteTerm"))), n.Name())
		}
		return false
	}))
	return r
}

type streamLayer struct {
	net.Listener
	node *sim.Node
}

func (s streamLayer) Dial(address raft.ServerAddress, timeout time.Duration) (net.Conn, error) {
	ctx, cancel := context.WithTimeout(context.Background(), timeout)
	defer cancel()
	return s.node.DialContext(ctx, "tcp", string(address))
}

// A machine is a raft.FSM.
type machine struct {
	values values
	safety *consensus
}

func (m *machine) Apply(entry *raft.Log) any {
	m.safety.applied(entry.Index, entry.Term, entry.Data)
	var c Command
	check(json.Unmarshal(entry.Data, &c))
	return m.values.apply(c)
}

func (m *machine) Snapshot() (raft.FSMSnapshot, error) {
	data, err := json.Marshal(m.values)
	return frozen(data), err
}

func (m *machine) Restore(snapshot io.ReadCloser) error {
	clear(m.values)
	return json.NewDecoder(snapshot).Decode(&m.values)
}

type frozen []byte

func (f frozen) Persist(sink raft.SnapshotSink) error {
	_, err := sink.Write(f)
	return err
}

func (frozen) Release() {}
