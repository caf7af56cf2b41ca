package planted

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"io"
	"os"
	"strconv"
	"strings"

	"github.com/rpcgen/rpcgen/runtime/disk"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim"
)

// durability writes versions 1 to 5 to a cell that open recovers from its disk.
// Whatever was acknowledged must still be there, even after a last crash.
func durability(w *sim.World, faults sim.Faults, open func(n *sim.Node) *cell) {
	acknowledged := 0
	server := w.Node("server", func(n *sim.Node) {
		c := open(n)
		if c.item.Version < acknowledged {
			w.Errorf("version %d was acknowledged, and %d was recovered", acknowledged, c.item.Version)
		}
		RegisterCell(n.RPC(), c, rpc.OnLoop)
	})
	w.Client("alice", func(ctx context.Context, node *rpc.Node) error {
		for ; acknowledged < 5; acknowledged++ {
			persist(ctx, func() error {
				return NewCellClient(node.Peer("server")).Write(ctx, Item{acknowledged + 1, "payload"})
			})
		}
		return nil
	})
	w.Chaos(faults)
	w.Wait()
	w.Calm()
	server.Restart()
}

func mustOpen(w *sim.World, n *sim.Node, name string, flag int) (f disk.File, contents []byte) {
	f, err := n.Disk().OpenFile(name, os.O_RDWR|os.O_CREATE|flag)
	if err == nil {
		contents, err = io.ReadAll(f)
	}
	if err != nil {
		w.Fatalf("%v", err)
	}
	return f, contents
}

// openByte keeps the version in a file of one byte, which cannot tear.
func openByte(w *sim.World, n *sim.Node, save func(write, sync func() error) error) *cell {
	f, contents := mustOpen(w, n, "version", 0)
	c := &cell{save: func(item Item) error {
		return save(func() error { _, err := f.WriteAt([]byte{byte(item.Version)}, 0); return err }, f.Sync)
	}}
	if len(contents) > 0 {
		c.item.Version = int(contents[0])
	}
	return c
}

func ackBeforeSync(w *sim.World, fixed bool) {
	durability(w, sim.Crashes, func(n *sim.Node) *cell {
		return openByte(w, n, func(write, sync func() error) error {
			if err := write(); err != nil || fixed {
				return errors.Join(err, sync())
			}
			n.RPC().Go(func(context.Context) { _ = sync() })
			return nil
		})
	})
}

func retriedSync(w *sim.World, fixed bool) {
	durability(w, sim.SyncErrors, func(n *sim.Node) *cell {
		return openByte(w, n, func(write, sync func() error) error {
			err := errors.Join(write(), sync())
			if err != nil && !fixed {
				return sync() // succeeds, with nothing left to write
			}
			return err
		})
	})
}

func renameBeforeSync(w *sim.World, fixed bool) {
	durability(w, sim.Crashes, func(n *sim.Node) *cell {
		_, contents := mustOpen(w, n, "snapshot", 0)
		c := &cell{save: func(item Item) error {
			text := []byte(strconv.Itoa(item.Version))
			if fixed {
				return disk.WriteFile(n.Disk(), "snapshot", text)
			}
			f, _ := mustOpen(w, n, "snapshot.tmp", os.O_TRUNC)
			_, err := f.Write(text)
			return errors.Join(err, n.Disk().Rename("snapshot.tmp", "snapshot"), f.Sync())
		}}
		c.item.Version, _ = strconv.Atoi(string(contents))
		return c
	})
}

func tornRecord(w *sim.World, fixed bool) {
	checksum := func(body string) string { return fmt.Sprintf("%08x", crc32.ChecksumIEEE([]byte(body))) }
	durability(w, sim.Crashes, func(n *sim.Node) *cell {
		log, contents := mustOpen(w, n, "log", os.O_APPEND)
		c := &cell{save: func(item Item) error {
			body := fmt.Sprint(item.Version, " ", item.Value)
			_, err := fmt.Fprintf(log, "\n%s %s", checksum(body), body)
			return errors.Join(err, log.Sync())
		}}
		for record := range bytes.SplitSeq(contents, []byte("\n")) {
			fields := strings.SplitN(string(record), " ", 3)
			if len(fields) < 3 || fixed && fields[0] != checksum(fields[1]+" "+fields[2]) {
				continue
			}
			c.item.Version, _ = strconv.Atoi(fields[1])
			if c.item.Value = fields[2]; c.item.Value != "payload" {
				w.Errorf("recovered %q, which nobody wrote", c.item.Value)
			}
		}
		return c
	})
}

// forgottenVote elects a leader for one term.
func forgottenVote(w *sim.World, fixed bool) {
	for _, name := range []string{"a", "b", "c"} {
		w.Node(name, func(n *sim.Node) {
			_, vote := mustOpen(w, n, "vote", 0)
			RegisterArbiter(n.RPC(), arbiterFunc(func(_ context.Context, candidate string) (int, error) {
				if len(vote) == 0 && fixed {
					if err := disk.WriteFile(n.Disk(), "vote", []byte(candidate)); err != nil {
						return 0, err
					}
				}
				if len(vote) == 0 {
					vote = []byte(candidate)
				}
				if string(vote) != candidate {
					return 0, rpc.Errorf(rpc.FailedPrecondition, "voted for %s", vote)
				}
				return 1, nil
			}), rpc.OnLoop)
		})
	}
	var leaders []string
	for _, name := range []string{"alice", "bob"} {
		w.Client(name, func(ctx context.Context, node *rpc.Node) error {
			attempts := 0
			persist(ctx, func() error {
				_, err := NewArbiterBroadcast(node.Group("a", "b", "c")).Acquire(ctx, name).Quorum(ctx, 2)
				if err == nil {
					leaders = append(leaders, name)
				}
				if attempts++; attempts == 5 {
					return nil
				}
				return err
			})
			return nil
		})
	}
	w.Chaos(sim.AllFaults)
	w.Invariant("a term has one leader", func() error { return atMostOne(leaders) })
}
