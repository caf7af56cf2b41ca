package main

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"runtime"
	"strconv"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/bench/internal/rig"
	"github.com/rpcgen/rpcgen/runtime/durable"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

const (
	storeRole = "store"
	// idle is far below the default, which would only make the study longer.
	idle = 200 * time.Millisecond
	// Every sampleStride-th key and fiber is checked afterwards.
	fillers, sampleStride = 256, 100
)

func playStore(j rig.Job, parent *json.Encoder) {
	node := listen(j)
	newStore(j, node)
	rig.Check(parent.Encode(node.Addr()))
}

// studyMemory makes this process a member, with the embedded store in another. It takes one sample.
func studyMemory(keys, fibers int) rig.Study {
	return func(ctx context.Context, j rig.Job, _ int) ([]rig.Figure, error) {
		j.Entry.Options = []string{embedded}
		store, err := rig.Start(ctx, storeRole, j)
		if err != nil {
			return nil, err
		}
		defer store.Kill()
		if err := store.Hear(&j.Addr); err != nil {
			return nil, err
		}
		node := listen(j)
		defer node.Close()
		m := join(node, openStore(j, node), durable.Config{Idle: idle})
		serveNotebooks(m, node.Addr())
		var left atomic.Int64
		nap := durable.Register(m, "nap", wire.Empty(), wire.Empty(), func(ctx context.Context, none struct{}) (struct{}, error) {
			defer left.Add(1)
			return none, durable.Sleep(ctx, 24*time.Hour)
		})

		figures := []rig.Figure{memory("new")}
		if err := inParallel(keys, fillers, func(key int) error { return writeExpecting(ctx, notebookOf(m, key), 1) }); err != nil {
			return nil, err
		}
		figures = append(figures, memory("keys"))
		if err := inParallel(fibers, fillers, func(i int) error { return nap.Start(ctx, strconv.Itoa(i), struct{}{}) }); err != nil {
			return nil, err
		}
		for left.Load() < int64(fibers) && ctx.Err() == nil {
			time.Sleep(idle)
		}
		figures = append(figures, memory("fibers"))

		return figures, errors.Join(
			inParallel(keys/sampleStride, fillers, func(i int) error { return writeExpecting(ctx, notebookOf(m, i*sampleStride), 2) }),
			inParallel(fibers/sampleStride, fillers, func(i int) error { return wakeSleeper(ctx, nap, strconv.Itoa(i*sampleStride)) }))
	}
}

// wakeSleeper checks that a fiber was still asleep.
func wakeSleeper(ctx context.Context, nap *durable.Func[struct{}, struct{}], id string) error {
	if err := nap.Cancel(ctx, id); err != nil {
		return err
	}
	if _, err := nap.Await(ctx, id); !errors.Is(err, durable.ErrCanceled) {
		return errors.Join(fmt.Errorf("fiber %s was not asleep", id), err)
	}
	return nil
}

// memory returns the process's live heap and stacks, once its keys have had the time to leave.
func memory(entry string) rig.Figure {
	time.Sleep(3 * idle)
	// The second collection empties the pools.
	runtime.GC()
	runtime.GC()
	var stats runtime.MemStats
	runtime.ReadMemStats(&stats)
	return rig.Figure{Load: "kB", Entry: entry, Samples: []rig.Sample{{Value: float64(stats.HeapAlloc+stats.StackInuse) / 1000}}}
}
