package pubsubmodel

import (
	"slices"

	"github.com/rpcgen/rpcgen/runtime/pubsub"
)

// A Queue is a work queue. What its workers take ahead is left out, since that shows
// only in which event comes next.
type Queue struct {
	// Interest is "" until the first worker has come.
	Interest string
	// Workers are the components that work on it.
	Workers map[string]bool
	// Jobs are the events that are not acknowledged, dead letters too.
	Jobs []Job
}

// A Job is an event in a queue.
type Job struct {
	Event
	// Tries counts those that have begun.
	Tries int
	// Worker had the latest try. Held says that the try goes on, and Ticks for how long it has.
	Worker string
	Held   bool
	Ticks  int
}

// Work makes a component a worker, and reports whether the queue was there before.
func (w World) Work(component, interest string) (continued bool, _ error) {
	w.Step.Require(!w.Queue.Workers[component])
	if err := w.join(component, pubsub.JoinByPublishing); err != nil {
		return false, err
	}
	continued = w.Queue.Interest != ""
	w.Queue.Interest, w.Queue.Workers[component] = interest, true
	return continued, nil
}

// Resign ends a worker's subscription.
func (w World) Resign(component string) {
	w.Step.Require(w.Queue.Workers[component])
	w.Queue.dismiss(component)
	w.unsubscribed(component)
}

// Take waits for any one of the events that the worker may have, and begins its next try.
func (w World) Take(component string) Job {
	w.Step.Require(w.Queue.Workers[component])
	job := &w.Queue.Jobs[w.anyJob(func(j Job) bool {
		return !j.Held && j.Tries < w.Tries && (j.Worker != component || len(w.Queue.Workers) == 1)
	})]
	job.Tries, job.Worker, job.Held = job.Tries+1, component, true
	return *job
}

// Finish acknowledges an event that a worker holds.
func (w World) Finish(value int) {
	i := w.heldJob(value)
	w.Queue.Jobs = slices.Delete(w.Queue.Jobs, i, i+1)
}

// Refuse gives back an event that a worker holds.
func (w World) Refuse(value int) { w.Queue.Jobs[w.heldJob(value)].release() }

// TakeDeadLetter waits for any one of the dead letters, and acknowledges it.
func (w World) TakeDeadLetter() Job {
	i := w.anyJob(func(j Job) bool { return !j.Held && j.Tries == w.Tries })
	job := w.Queue.Jobs[i]
	w.Queue.Jobs = slices.Delete(w.Queue.Jobs, i, i+1)
	return job
}

func (w World) heldJob(value int) int {
	return w.anyJob(func(j Job) bool { return j.Held && j.Value == value })
}

// anyJob returns the index of one of the jobs that fit. There must be one.
func (w World) anyJob(fits func(Job) bool) int {
	var found []int
	for i, job := range w.Queue.Jobs {
		if fits(job) {
			found = append(found, i)
		}
	}
	w.Step.Require(len(found) > 0)
	return found[w.Step.Choose(len(found))]
}

func (j *Job) release() { j.Held, j.Ticks = false, 0 }

func (q *Queue) dismiss(component string) {
	delete(q.Workers, component)
	for i := range q.Jobs {
		if job := &q.Jobs[i]; job.Worker == component {
			job.Worker = ""
			job.release()
		}
	}
}

func (q *Queue) tick() {
	for i := range q.Jobs {
		if job := &q.Jobs[i]; job.Held {
			if job.Ticks++; job.Ticks == 2 {
				job.release()
			}
		}
	}
}
