package raft

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// A cluster checks the properties that Raft promises. It aims no faults.
type cluster struct {
	world   *sim.World
	config  Config
	servers []*member

	leaders      map[int]string
	committed    []commitment // from index 1
	acknowledged int          // the highest index that a client has been given
}

type member struct {
	*Server
	node    *sim.Node
	halted  bool
	checked int // how much of its log is known to agree with what is committed
}

type commitment struct {
	Entry
	inTerm int
}

// workload is how long the clients work, in election timeouts.
const workload = 40

func simulate(w *sim.World, config Config) *cluster {
	c := &cluster{world: w, config: config, leaders: map[int]string{}, committed: []commitment{{}}}
	for _, name := range config.Servers {
		m := new(member)
		c.servers = append(c.servers, m)
		w.Node(name, func(n *sim.Node) {
			halted := m.halted
			if *m = (member{node: n}); halted {
				w.Sleep(config.Election) // as a supervisor would, while the disk is failing
			}
			m.Server = Start(config, Host{name, n.RPC(), n.Disk(), w.Rand(), func(error) {
				m.halted = true
				n.Restart()
			}})
		})
	}
	w.Client("alice", c.work)
	w.Client("bob", c.work)
	w.Invariant("a term has one leader", c.each(c.checkElection))
	w.Invariant("what is committed stays", c.each(c.checkCommitted))
	w.Invariant("a leader has all that is committed", c.each(c.checkLeader))
	w.Eventually("there is a leader", time.Minute, func() error {
		for _, m := range c.servers {
			if m.node.Up() && m.lead != nil {
				return nil
			}
		}
		return errors.New("there is none")
	})
	w.Chaos(sim.AllFaults)
	return c
}

func (c *cluster) each(check func(*member) error) func() error {
	return func() error {
		for _, m := range c.servers {
			if m.Server != nil && m.node.Up() {
				if err := check(m); err != nil {
					return err
				}
			}
		}
		return nil
	}
}

func (c *cluster) checkElection(m *member) error {
	if m.lead == nil {
		return nil
	}
	if other, ok := c.leaders[m.term]; ok && other != m.host.Name {
		return fmt.Errorf("%s and %s both lead term %d", other, m.node, m.term)
	}
	c.leaders[m.term] = m.host.Name
	return nil
}

func (c *cluster) checkCommitted(m *member) error {
	if m.commit > m.last() {
		return fmt.Errorf("%s has committed %d entries, and has only %d", m.node, m.commit, m.last())
	}
	for ; m.checked < m.commit; m.checked++ {
		index := m.checked + 1
		if index == len(c.committed) {
			c.committed = append(c.committed, commitment{m.log[index], m.term})
		}
		if was := c.committed[index].Entry; m.log[index] != was {
			return fmt.Errorf("%s commits %v at %d, in place of %v", m.node, m.log[index], index, was)
		}
	}
	return nil
}

func (c *cluster) checkLeader(m *member) error {
	for index := m.checked + 1; m.lead != nil && index < len(c.committed); index++ {
		if e := c.committed[index]; e.inTerm < m.term && (index > m.last() || m.log[index] != e.Entry) {
			return fmt.Errorf("%s leads term %d without entry %d", m.node, m.term, index)
		}
	}
	return nil
}

// work reads and writes, and moves on to another server after each error.
func (c *cluster) work(ctx context.Context, node *rpc.Node) error {
	random, servers := c.world.Rand(), c.config.Servers
	at := random.IntN(len(servers))
	for end := time.Now().Add(workload * c.config.Election); time.Now().Before(end); {
		floor := c.acknowledged
		index, err := c.call(ctx, NewJournalClient(node.Peer(servers[at])), random.IntN(2) == 0)
		pause := time.Duration(random.Int64N(int64(c.config.Election)))
		switch {
		case err != nil:
			at, pause = (at+1)%len(servers), c.config.Heartbeat/2
		case index < floor:
			return fmt.Errorf("a stale read: %s answers %d after %d was acknowledged", servers[at], index, floor)
		default:
			c.acknowledged = max(c.acknowledged, index)
		}
		if err := loop.Sleep(ctx, pause); err != nil {
			return err
		}
	}
	return nil
}

func (c *cluster) call(ctx context.Context, journal *JournalClient, read bool) (int, error) {
	ctx, cancel := context.WithTimeout(ctx, c.config.Election)
	defer cancel()
	if read {
		return journal.Length(ctx)
	}
	return journal.Add(ctx, fmt.Sprint("command ", c.world.Tick()))
}
