package simulated

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"log"
	"sync"
	"time"

	"go.etcd.io/raft/v3"
	"go.etcd.io/raft/v3/raftpb"
	"google.golang.org/protobuf/proto"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// etcdRaft has three replicas that talk through generated stubs. Any of them takes
// a write, which it forwards, and a read, for which it asks the leader's commit index.
func etcdRaft(w *sim.World) {
	safety := newConsensus(w)
	for i, name := range replicas {
		w.Node(name, func(n *sim.Node) {
			r := startEtcd(w, n, uint64(i+1), safety)
			RegisterPeer(n.RPC(), r, rpc.Parallel)
			RegisterStore(n.RPC(), r, rpc.Parallel)
		})
	}
	readAndWrite(w, anyReplica)
	w.Chaos(sim.AllFaults)
}

type etcdReplica struct {
	node     raft.Node
	name     string
	safety   *consensus
	outboxes []chan *raftpb.Message
	waiting  sync.Map // of waitingCall, by its ID

	// Only run uses these.
	storage *raft.MemoryStorage
	journal *journal[etcdChange]
	values  values
	applied uint64
	reads   []raft.ReadState
}

type etcdChange struct {
	State   *raftpb.HardState
	Entries []*raftpb.Entry
}

type proposal struct {
	ID string
	Command
}

type waitingCall struct {
	Command
	answer chan Result
}

func startEtcd(w *sim.World, n *sim.Node, id uint64, safety *consensus) *etcdReplica {
	r := &etcdReplica{name: n.Name(), safety: safety, storage: raft.NewMemoryStorage(), values: values{}}
	check(r.storage.ApplySnapshot(&raftpb.Snapshot{Metadata: &raftpb.SnapshotMetadata{
		Index: new(uint64(1)), Term: new(uint64(1)), ConfState: &raftpb.ConfState{Voters: []uint64{1, 2, 3}},
	}}))
	r.journal = openJournal(n.Disk(), r.store)
	r.node = raft.RestartNode(&raft.Config{
		ID: id, Storage: r.storage, ElectionTick: 4, HeartbeatTick: 1, CheckQuorum: true, PreVote: true,
		MaxSizePerMsg: 256, MaxInflightMsgs: 8, Logger: &raft.DefaultLogger{Logger: log.New(traceWriter{w}, "", 0)},
	})
	for _, name := range replicas {
		outbox := make(chan *raftpb.Message, 16)
		r.outboxes = append(r.outboxes, outbox)
		go r.send(outbox, NewPeerClient(n.RPC().Peer(name)))
	}
	go r.run()
	return r
}

func (r *etcdReplica) send(outbox <-chan *raftpb.Message, peer *PeerClient) {
	for m := range outbox {
		ctx, cancel := context.WithTimeout(context.Background(), callTimeout)
		if peer.Step(ctx, must(proto.Marshal(m))) != nil {
			r.node.ReportUnreachable(m.GetTo())
		}
		cancel()
	}
}

func (r *etcdReplica) Step(ctx context.Context, message []byte) error {
	m := new(raftpb.Message)
	check(proto.Unmarshal(message, m))
	// A forwarded proposal waits for as long as there is no leader.
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	return r.node.Step(ctx, m)
}

func (r *etcdReplica) Do(ctx context.Context, c Command) (Result, error) {
	if r.node.Status().Lead == raft.None {
		return Result{Refused: true}, nil
	}
	id, call := rand.Text(), waitingCall{c, make(chan Result, 1)}
	r.waiting.Store(id, call)
	defer r.waiting.Delete(id)
	var err error
	if c.Value == "" {
		err = r.node.ReadIndex(ctx, []byte(id))
	} else {
		err = r.node.Propose(ctx, must(json.Marshal(proposal{id, c})))
	}
	if err != nil {
		return Result{}, err
	}
	select {
	case result := <-call.answer:
		return result, nil
	case <-ctx.Done():
		return Result{}, ctx.Err()
	}
}

func (r *etcdReplica) run() {
	for ticks := time.Tick(200 * time.Millisecond); ; {
		select {
		case <-ticks:
			r.node.Tick()
		case ready := <-r.node.Ready():
			r.handle(ready)
			r.node.Advance()
		}
	}
}

func (r *etcdReplica) handle(ready raft.Ready) {
	change := etcdChange{ready.HardState, ready.Entries}
	if ready.MustSync {
		r.journal.append(change)
	}
	r.store(change)
	for _, m := range ready.Messages {
		if m.GetType() == raftpb.MsgApp {
			r.safety.elected(m.GetTerm(), r.name)
		}
		select {
		case r.outboxes[m.GetTo()-1] <- m:
		default: // Raft sends it again
		}
	}
	for _, entry := range ready.CommittedEntries {
		r.safety.applied(entry.GetIndex(), entry.GetTerm(), entry.Data)
		if r.applied = entry.GetIndex(); len(entry.Data) > 0 {
			var p proposal
			check(json.Unmarshal(entry.Data, &p))
			r.values.apply(p.Command)
			r.answer(p.ID)
		}
	}
	for r.reads = append(r.reads, ready.ReadStates...); len(r.reads) > 0 && r.reads[0].Index <= r.applied; r.reads = r.reads[1:] {
		r.answer(string(r.reads[0].RequestCtx))
	}
}

func (r *etcdReplica) store(c etcdChange) {
	check(r.storage.Append(c.Entries))
	if !raft.IsEmptyHardState(c.State) {
		check(r.storage.SetHardState(c.State))
	}
}

func (r *etcdReplica) answer(id string) {
	if waiting, ok := r.waiting.LoadAndDelete(id); ok {
		var result Result
		call := waiting.(waitingCall)
		if call.Value == "" {
			result = r.values.apply(call.Command)
		}
		call.answer <- result
	}
}
