package main

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Master hands out tasks. It calls workers back over their own connections, so
// it needs no list of their addresses.
//
//rpcgen:service
type Master interface {
	// Join adds the caller to the pool, for as long as its connection lasts.
	Join(ctx context.Context) error
	// Free reports that the caller is free. It returns once the caller has done a task.
	Free(ctx context.Context) error
}

// A result is a task's tally, or why the job has failed.
type result struct {
	Tally
	err error
}

// A strategy starts a job, and sends one result for each task. It runs on the
// master's loop, which must not block: results has room for all of them.
type strategy func(ctx context.Context, tasks []Span, results chan<- result)

// A master's state belongs to its node's loop, so it needs no lock.
type master struct {
	pool    *rpc.Group
	offered *loop.Future[*job]
	offer   func(*job, error)
}

func newMaster(node *rpc.Node) *master {
	m := &master{pool: node.Group()}
	m.offered, m.offer = loop.NewFuture[*job]()
	RegisterMaster(node, m, rpc.OnLoop)
	return m
}

func (m *master) Join(ctx context.Context) error {
	worker := rpc.Caller(ctx)
	m.pool.Add(worker)
	worker.OnEnd(func(error) { m.pool.Remove(worker) })
	return nil
}

// roundRobin leaves the choice of worker to the group. Count is idempotent, so
// the group also gives a task to another worker if the first fails or is slow.
func (m *master) roundRobin(ctx context.Context, tasks []Span, results chan<- result) {
	workers := NewWorkerAsync(rpc.With(m.pool, rpc.Hedge(250*time.Millisecond)))
	var sendNext func()
	sendNext = func() {
		if len(tasks) == 0 {
			return
		}
		workers.Count(ctx, tasks[0], func(tally Tally, err error) {
			results <- result{tally, err}
			sendNext()
		})
		tasks = tasks[1:]
	}
	// Holding tasks back leaves some for workers that join later.
	const inFlight = 8
	for range inFlight {
		sendNext()
	}
}

// toTheFree offers the master's one such job to the workers that call Free.
func (m *master) toTheFree(_ context.Context, tasks []Span, results chan<- result) {
	m.offer(&job{queue: tasks, done: map[Span]bool{}, results: results}, nil)
}

func (m *master) Free(ctx context.Context) error {
	job, err := m.offered.Await(ctx)
	if err != nil {
		return err
	}
	task, ok := job.next()
	if !ok {
		return rpc.Errorf(rpc.OutOfRange, "all tasks are done")
	}
	tally, err := NewWorkerClient(rpc.Caller(ctx)).Count(ctx, task)
	if err == nil && !job.done[task] {
		job.done[task] = true
		job.results <- result{Tally: tally}
	}
	return err
}

type job struct {
	queue   []Span
	done    map[Span]bool
	results chan<- result
}

// next takes a task from the front of the queue and puts it at the back. One
// that its worker never finishes comes round again, so nobody waits for the dead.
func (j *job) next() (Span, bool) {
	for len(j.queue) > 0 {
		task := j.queue[0]
		j.queue = j.queue[1:]
		if !j.done[task] {
			j.queue = append(j.queue, task)
			return task, true
		}
	}
	return Span{}, false
}
