package model_test

import (
	"context"
	"fmt"
	"log"
	"os"
	"slices"

	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/sim/model"
	"github.com/rpcgen/rpcgen/runtime/sim/model/internal/jobs"
)

type queue struct {
	Jobs    []string
	Started bool // whether Jobs[0] is running
}

type queueModel struct {
	*model.Model[queue]
	submit *model.Call[queue, string, int]
	cancel *model.Call[queue, string, bool]
	done   *model.Event[string]
}

func newQueueModel(names ...string) queueModel {
	m := model.New(queue{})
	submit := model.Controllable(m, "Submit", func(_ *model.Step, q *queue, job string) (int, error) {
		if slices.Contains(q.Jobs, job) {
			return 0, jobs.ErrDuplicate
		}
		q.Jobs = append(q.Jobs, job)
		return len(q.Jobs) - 1, nil
	}).Over(names...)
	cancel := model.Controllable(m, "Cancel", func(_ *model.Step, q *queue, job string) (bool, error) {
		i := slices.Index(q.Jobs, job)
		if i < 0 || i == 0 && q.Started {
			return false, nil
		}
		q.Jobs = slices.Delete(q.Jobs, i, i+1)
		return true, nil
	}).Over(names...)
	model.Hidden(m, "Start", func(step *model.Step, q *queue) {
		step.Require(len(q.Jobs) > 0 && !q.Started)
		q.Started = true
	})
	done := model.Observable(m, "Done", func(step *model.Step, q *queue) string {
		step.Require(q.Started)
		job := q.Jobs[0]
		q.Jobs, q.Started = q.Jobs[1:], false
		return job
	})
	m.Invariant("what has started is in the queue", func(q queue) bool { return !q.Started || len(q.Jobs) > 0 })
	return queueModel{m, submit, cancel, done}
}

// connect binds the model to the queue that is served at addr.
func (m queueModel) connect(node *rpc.Node, addr string) *model.Harness {
	h, client := new(model.Harness), jobs.NewQueueClient(node.Peer(addr))
	m.submit.Bind(h, client.Submit)
	m.cancel.Bind(h, client.Cancel)
	node.Go(func(ctx context.Context) {
		for job, err := range client.Done(ctx) {
			if err == nil {
				m.done.Emit(h, job)
			}
		}
	})
	return h
}

// overQUIC gives run a harness for a new queue on a real socket.
func (m queueModel) overQUIC(bug jobs.Bug, run func(*model.Harness) error) error {
	key := rpc.NewKey()
	server, err := rpc.NewNode(key, rpc.OverQUIC())
	if err != nil {
		return err
	}
	defer server.Close()
	jobs.Serve(server, bug)
	if err := server.Listen("127.0.0.1:0"); err != nil {
		return err
	}
	client, err := rpc.NewNode(key, rpc.OverQUIC())
	if err != nil {
		return err
	}
	defer client.Close()
	return run(m.connect(client, server.Addr()))
}

func Example() {
	m := newQueueModel("a", "b")
	graph, err := m.Explore()
	if err != nil {
		log.Fatal(err)
	}
	fmt.Println(graph)
	suite, err := graph.Suite()
	if err != nil {
		log.Fatal(err)
	}
	// In a test, suite.Run makes a subtest of each.
	for _, test := range suite.Tests() {
		err := m.overQUIC(jobs.NoBug, func(h *model.Harness) error { return test.Run(context.Background(), h) })
		if err != nil {
			log.Fatal(err)
		}
	}
	fmt.Println(len(suite.Tests()), "tests passed")
	// Output:
	// exploration finished: 9 states (1 accepting), 44 transitions, 0 dead ends, 0 broken invariants
	// 4 tests passed
}

// A store may answer a read with the value last flushed, or any written since.
// This one ignores its writes.
func ExampleTest_Run() {
	type store struct{ Readable []int }
	m := model.New(store{Readable: []int{0}})
	write := model.Controllable(m, "Write", func(_ *model.Step, s *store, n int) (model.None, error) {
		s.Readable = append(s.Readable, n)
		return model.None{}, nil
	})
	flush := model.Controllable(m, "Flush", func(_ *model.Step, s *store, _ model.None) (model.None, error) {
		s.Readable = s.Readable[len(s.Readable)-1:]
		return model.None{}, nil
	})
	read := model.Controllable(m, "Read", func(step *model.Step, s *store, _ model.None) (int, error) {
		return s.Readable[step.Choose(len(s.Readable))], nil
	})
	graph, err := m.Explore(model.Following(model.Sequence(write.With(1), flush, write.With(2), read)))
	if err != nil {
		log.Fatal(err)
	}
	suite, err := graph.Suite()
	if err != nil {
		log.Fatal(err)
	}

	var h model.Harness
	write.Bind(&h, func(context.Context, int) (model.None, error) { return model.None{}, nil })
	flush.Bind(&h, func(context.Context, model.None) (model.None, error) { return model.None{}, nil })
	read.Bind(&h, func(context.Context, model.None) (int, error) { return 0, nil })
	fmt.Println(suite.Tests()[0].Run(context.Background(), &h))
	// Output:
	// model: test 1 of 2: step 4: wrong outcome of Read
	//     1. call Write(1)
	//     2. call Flush()
	//     3. call Write(2)
	// >   4. call Read() = 0
	// seen:
	//     call Read() = 0
	// the model allows:
	//     call Read() = 1
	//     call Read() = 2
	// in state:
	//     {Readable: [1, 2]}
	// rerun: Suite.Tests()[0]
}

// A set publishes its changes to a counter, which never goes below zero. They
// end up disagreeing if the counter takes the newest change first.
func ExampleGraph_Check() {
	type system struct {
		Size, Count int
		Changes     []int
	}
	for _, newestFirst := range []bool{false, true} {
		m := model.New(system{})
		change := model.Controllable(m, "Change", func(_ *model.Step, s *system, by int) (model.None, error) {
			s.Size, s.Changes = s.Size+by, append(s.Changes, by)
			return model.None{}, nil
		})
		model.Observable(m, "Counted", func(step *model.Step, s *system) int {
			step.Require(len(s.Changes) > 0)
			i := 0
			if newestFirst {
				i = len(s.Changes) - 1
			}
			s.Count = max(0, s.Count+s.Changes[i])
			s.Changes = slices.Delete(s.Changes, i, i+1)
			return s.Count
		})
		m.Accepting(func(s system) bool { return s.Count == s.Size })

		graph, err := m.Explore(model.Following(model.Sequence(change.With(+1), change.With(-1))))
		if err != nil {
			log.Fatal(err)
		}
		fmt.Println(graph.Check())
	}
	// Output:
	// <nil>
	// model: no accepting state can be reached after
	//       start            {}
	//    1. call Change(1)   {Size: 1, Changes: [1]}
	//    2. call Change(-1)  {Changes: [1, -1]}
	// from there it can get stuck by
	//       start             {Changes: [1, -1]}
	//    1. event Counted(0)  {Changes: [1]}
	//    2. event Counted(1)  {Count: 1}
}

func ExampleGraph_Find() {
	graph, err := newQueueModel("a", "b").Explore()
	if err != nil {
		log.Fatal(err)
	}
	for path := range graph.Find(func(q queue) bool { return q.Started && len(q.Jobs) == 2 }) {
		fmt.Printf("both jobs are in, and one is running, after\n%v\n", path)
		break
	}
	// Output:
	// both jobs are in, and one is running, after
	//       start                 {}
	//    1. call Submit("a") = 0  {Jobs: ["a"]}
	//    2. call Submit("b") = 1  {Jobs: ["a", "b"]}
	//    3. hidden Start          {Jobs: ["a", "b"], Started: true}
}

func ExampleGraph_WriteDOT() {
	m := newQueueModel()
	graph, err := m.Explore(model.Following(m.submit.With("a")))
	if err != nil {
		log.Fatal(err)
	}
	if err := graph.WriteDOT(os.Stdout); err != nil {
		log.Fatal(err)
	}
	// Output:
	// digraph {
	// 	graph [label="exploration finished: 4 states (1 accepting), 3 transitions, 0 dead ends, 0 broken invariants", fontname=Helvetica, fontsize=11];
	// 	node [shape=box, style=rounded, fontname=Helvetica, fontsize=10];
	// 	edge [fontname=Helvetica, fontsize=10];
	// 	start [shape=point];
	// 	start -> 0;
	// 	0 [label="{}"];
	// 	1 [label="{Jobs: [\"a\"]}"];
	// 	2 [label="{Jobs: [\"a\"], Started: true}"];
	// 	3 [label="{}", peripheries=2];
	// 	0 -> 1 [label=" Submit(\"a\") = 0  "];
	// 	1 -> 2 [label=" Start  ", style=dotted];
	// 	2 -> 3 [label=" Done(\"a\")  ", style=dashed];
	// }
}
