package main

import (
	"context"
	"time"

	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// Master hears what workers publish.
//
//rpcgen:service
type Master interface {
	// Free says that the caller has nothing to do.
	//
	//rpcgen:oneway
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
	app *cluster.App // its other members are the workers
	job *job
}

// roundRobin leaves the choice of worker to the group. Count is idempotent, so
// the group also gives a task to another worker if the first fails or is slow.
func (m *master) roundRobin(ctx context.Context, tasks []Span, results chan<- result) {
	workers := NewWorkerAsync(rpc.With(m.app.Others(), rpc.Hedge(time.Second)))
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

// toTheFree subscribes to every worker, present and future. The master has one such job.
func (m *master) toTheFree(ctx context.Context, tasks []Span, results chan<- result) {
	m.job = &job{queue: tasks, done: map[Span]bool{}, results: results}
	m.app.OnChange(func(e cluster.Event) {
		if !e.Left && e.Member != m.app.Self() {
			// If this fails, the worker has gone. Should it come back, it joins again.
			_ = NewWorkerClient(m.app.Peer(e.Member)).Subscribe(ctx)
		}
	})
}

// Free gives the caller a task, over the caller's own connection.
func (m *master) Free(ctx context.Context) error {
	task, ok := m.job.next()
	if !ok {
		return nil
	}
	tally, err := NewWorkerClient(rpc.Caller(ctx)).Count(ctx, task)
	if err == nil && !m.job.done[task] {
		m.job.done[task] = true
		m.job.results <- result{Tally: tally}
	}
	return nil
}

type job struct {
	queue   []Span
	done    map[Span]bool
	results chan<- result
}

// next takes a task from the front of the queue and puts it at the back. One
// that its worker never finishes comes round again, so a dead worker holds up nothing.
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
