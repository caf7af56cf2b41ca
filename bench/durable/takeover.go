package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"os/signal"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/rpcgen/rpcgen/bench/internal/echo"
	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/loop"
)

const (
	memberRole     = "member"
	kill, shutdown = "kill", "shutdown"
)

// playMember tells its parent its address, and then its token when it leads. An interrupt shuts it down.
func playMember(j rig.Job, parent *json.Encoder) {
	interrupt := make(chan os.Signal, 1)
	signal.Notify(interrupt, os.Interrupt)
	node := listen(j)
	m := join(node, openStore(j, node), durable.Config{})
	serveNotebooks(m, node.Addr())
	rig.Check(parent.Encode(node.Addr()))
	m.Lead("bench", func(ctx context.Context, token uint64) error {
		rig.Check(parent.Encode(token))
		return loop.Sleep(ctx, time.Hour)
	})
	go func() {
		<-interrupt
		rig.Check(node.Shutdown(context.Background()))
	}()
}

// studyTakeover ends a member in each of these ways. The members have the default lease, on PostgreSQL.
func studyTakeover(ends ...string) rig.Study {
	return func(ctx context.Context, j rig.Job, rounds int) (figures []rig.Figure, _ error) {
		for _, end := range ends {
			leader, key := rig.Figure{Load: "ms", Entry: "leader+" + end}, rig.Figure{Load: "ms", Entry: "key+" + end}
			for range rounds {
				d, err := takeOver(ctx, j, end)
				if err != nil {
					return nil, err
				}
				leader.Samples = append(leader.Samples, rig.Sample{Value: d.leader.Seconds() * 1000})
				key.Samples = append(key.Samples, rig.Sample{Value: d.key.Seconds() * 1000})
			}
			figures = append(figures, leader, key)
		}
		return figures, nil
	}
}

// delays are from the signal until another member leads, and until another answers for a key.
type delays struct{ leader, key time.Duration }

func takeOver(ctx context.Context, j rig.Job, end string) (d delays, err error) {
	ctx, cancel := context.WithTimeout(ctx, time.Minute)
	defer cancel()
	emptyDatabase()
	var (
		oldAddr, heirAddr   string
		oldToken, heirToken uint64
	)
	old, err := rig.Start(ctx, memberRole, j)
	if err != nil {
		return d, err
	}
	defer old.Kill()
	if err := errors.Join(old.Hear(&oldAddr), old.Hear(&oldToken)); err != nil {
		return d, err
	}
	heir, err := rig.Start(ctx, memberRole, j)
	if err != nil {
		return d, err
	}
	defer heir.Kill()
	if err := heir.Hear(&heirAddr); err != nil {
		return d, err
	}

	node := echo.NewNode(j)
	defer node.Close()
	m := join(node, openStore(j, node), durable.Config{})
	// The end comes at any point between two renewals of the lease.
	time.Sleep(time.Second + rand.N(time.Second))
	book, err := findNotebook(ctx, m, oldAddr)
	if err == nil {
		err = writeExpecting(ctx, book, 1)
	}
	if err != nil {
		return d, err
	}

	began := time.Now()
	if end == kill {
		old.Kill()
	} else if err := old.Interrupt(); err != nil {
		return d, err
	}
	var watchers errgroup.Group
	watchers.Go(func() error {
		err := heir.Hear(&heirToken)
		if d.leader = time.Since(began); err == nil && heirToken <= oldToken {
			err = fmt.Errorf("token %d follows %d", heirToken, oldToken)
		}
		return err
	})
	watchers.Go(func() (err error) {
		for owner := oldAddr; owner != heirAddr; {
			if owner, err = book.Owner(ctx); err != nil {
				return err
			}
		}
		d.key = time.Since(began)
		return writeExpecting(ctx, book, 2)
	})
	err = watchers.Wait()
	return d, err
}

func findNotebook(ctx context.Context, m *durable.Member, owner string) (Notebook, error) {
	for key := 0; ; key++ {
		book := notebookOf(m, key)
		if addr, err := book.Owner(ctx); err != nil || addr == owner {
			return book, err
		}
	}
}
