package conformance

import (
	"cmp"
	"errors"
	"time"

	"github.com/rpcgen/rpcgen/internal/sched"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/pubsub"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/wire"
)

const queueName = "jobs"

var (
	jobs        = pubsub.Queue(queueName)
	deadLetters = pubsub.DeadLetters(queueName)
)

// scripts are run under both kinds of delivery.
var scripts = map[string]func(*stage){
	"queue/sharing":      sharing,
	"queue/spreading":    spreading,
	"queue/stuck":        beingStuck,
	"queue/refusing":     refusing,
	"queue/dead-letters": burying,
	"queue/overdue":      beingOverdue,
	"queue/settling":     settlingTwice,
	"queue/leaving":      leaving,
	"queue/restarting":   restarting,
	"queue/poison":       poisoning,
	"queue/undecodable":  garbling,
	"queue/reconnect":    rejoining,
	"queue/terms":        disagreeing,
	"queue/deleting":     deleting,
	"queue/rules":        specializing,
	"rule/best":          preferring,
}

// employ starts a worker that acknowledges each event.
func (s *stage) employ(done *loop.Chan[shift], number int, p *pool) {
	s.work(p, func(e received) bool {
		e.Ack()
		return done.Send(s.ctx, shift{e, number}) == nil
	})
}

// sharing gives each event to one worker of each queue, and to an ordinary subscriber too.
func sharing(s *stage) {
	const count = 500
	done, other, all := loop.NewChan[shift](count), loop.NewChan[shift](count), loop.NewChan[shift](count)
	for i, component := range []string{alice, bob, ""} {
		s.employ(done, i, s.subscribe(component, jobs))
	}
	s.employ(other, 0, s.subscribe(alice, pubsub.Queue("audit")))
	s.employ(all, 0, s.subscribe(alice))
	s.publish(1, count)
	for _, c := range []*loop.Chan[shift]{done, other, all} {
		s.collect(c, 1, count)
	}
	s.quiet(s.subscribe(carol, jobs))
	s.expect(done.Len() == 0, "%d events came twice", done.Len())
}

// spreading has three workers come after all the events, and get their share. They take turns, so the machine's pace does not matter.
func spreading(s *stage) {
	const count = 40
	done := loop.NewChan[shift](count)
	first := s.subscribe(alice, jobs)
	s.publish(1, count)
	workers := []*pool{s.subscribe(bob, jobs), s.subscribe(carol, jobs), s.subscribe("", jobs), first}
	for n := range count {
		e, err := s.choose(workers[n%len(workers)])
		if s.check(err); err == nil {
			e.Ack()
			s.check(done.Send(s.ctx, shift{received: e}))
		}
	}
	s.collect(done, 1, count)
}

// beingStuck has a fast worker stop. All that it has taken ahead goes to another, with no try used.
func beingStuck(s *stage) {
	const count, fast = 1000, 300
	p := s.subscribe(alice, jobs, pubsub.Tries(1))
	s.publish(1, count)
	for n := 1; n <= fast; n++ {
		s.next(p, n, 1).Ack()
	}
	s.next(p, fast+1, 1)
	done := loop.NewChan[shift](count)
	s.employ(done, 0, s.subscribe(bob, jobs, pubsub.Tries(1)))
	s.collect(done, fast+2, count)
}

func refusing(s *stage) {
	a, ordinary := s.subscribe(alice, jobs), s.subscribe(carol)
	s.publish(1, 1)
	first := s.next(a, 1, 1)
	b := s.subscribe(bob, jobs)
	s.check(first.Refuse())
	s.quiet(a)
	second := s.next(b, 1, 2)
	s.expect(second.ID == first.ID && second.Redelivered, "the tries are %+v and %+v", first, second)
	s.check(second.Refuse())
	s.next(a, 1, 3).Ack()
	s.refused(s.next(ordinary, 1, 0).Refuse(), rpc.FailedPrecondition, "Refuse outside a queue")
}

// burying has the only worker refuse an event to the end.
func burying(s *stage) {
	p := s.subscribe(alice, jobs, pubsub.Tries(3))
	s.publish(1, 1)
	began := time.Now()
	for try := 1; try <= 3; try++ {
		s.check(s.next(p, 1, try).Refuse())
	}
	s.expect(time.Since(began) >= 250*time.Millisecond, "three tries took only %v", time.Since(began))
	s.quiet(p)
	// A dead letter stays through a refusal and a reader that leaves.
	reader := s.subscribe(bob, deadLetters)
	s.check(s.next(reader, 1, 3).Refuse())
	s.next(reader, 1, 3)
	s.check(s.doClose(s.ctx, bob))
	reader = s.subscribe(carol, deadLetters)
	s.next(reader, 1, 3).Ack()
	s.check(s.doClose(s.ctx, carol))
	s.quiet(s.subscribe(bob, deadLetters))
}

func beingOverdue(s *stage) {
	const limit = 300 * time.Millisecond
	terms := []pubsub.SubscribeOption{jobs, pubsub.Tries(2), pubsub.AckWithin(limit)}
	reader, a := s.subscribe(carol, deadLetters), s.subscribe(alice, terms...)
	s.publish(1, 1)
	s.sleep(limit * 3 / 2) // Its time has not begun.
	began := time.Now()
	first := s.next(a, 1, 1)
	s.next(s.subscribe(bob, terms...), 1, 2)
	s.expect(time.Since(began) >= limit, "the second try came after %v", time.Since(began))
	s.check(first.Refuse())
	s.next(reader, 1, 2).Ack()
}

// settlingTwice shows that the first of Ack and Refuse counts.
func settlingTwice(s *stage) {
	p := s.subscribe(alice, jobs)
	s.publish(1, 1)
	e := s.next(p, 1, 1)
	e.Ack()
	e.Ack()
	s.check(e.Refuse())
	s.publish(2, 2)
	e = s.next(p, 2, 1)
	s.check(cmp.Or(e.Refuse(), e.Refuse()))
	e.Ack()
	again := s.next(p, 2, 2)
	e.Ack() // It is for the earlier try.
	s.check(again.Refuse())
	s.next(p, 2, 3).Ack()
	s.quiet(p)
}

// leaving shows that a queue outlasts its workers, who give their events back as they go.
func leaving(s *stage) {
	p := s.subscribe("", jobs)
	s.expect(!s.ok() || !p.Continued(), "a new queue is continued")
	s.publish(1, 2)
	s.next(p, 1, 1)
	s.check(s.doClose(s.ctx, ""))
	s.publish(3, 3)
	for try, component := range []string{alice, bob} {
		p = s.subscribe(component, jobs)
		tries := map[int]int{}
		for range 3 {
			e, err := s.choose(p)
			s.check(err)
			tries[e.Value.N] = e.Try
		}
		s.expect(tries[1] == try+2 && tries[2] == try+1 && tries[3] == try+1, "%s got the tries %v", component, tries)
		if s.ok() {
			s.expect(p.Continued(), "an old queue is not continued")
			s.check(p.Unsubscribe(s.ctx))
		}
	}
}

// restarting has an event outlast two workers. It then waits for a new one, or else for the time of AckWithin.
func restarting(s *stage) {
	for value, limit := range []time.Duration{time.Minute, 300 * time.Millisecond} {
		terms := []pubsub.SubscribeOption{pubsub.Queue(limit.String()), pubsub.AckWithin(limit)}
		old := []*pool{s.subscribe(alice, terms...), s.subscribe(bob, terms...), s.subscribe(carol, terms...)}
		s.publish(value, value)
		for i, p := range old[:2] {
			if s.next(p, value, i+1); s.ok() {
				s.check(p.Unsubscribe(s.ctx))
			}
		}
		last := old[2]
		if limit == time.Minute {
			s.quiet(last)
			last = s.subscribe(alice, terms...)
		}
		s.next(last, value, 3).Ack()
	}
}

// poisoning replaces the client of each worker that chooses one event, as a restart would.
func poisoning(s *stage) {
	const count, poison, tries = 60, 30, 2
	reader, p := s.subscribe(carol, deadLetters), s.subscribe(alice, jobs, pubsub.Tries(tries))
	s.publish(1, count)
	dead, seen, deaths := 0, map[int]bool{}, 0
	for s.ok() && (dead == 0 || len(seen) < count-1) {
		s.check(loop.Select(s.ctx,
			reader.OnChoose(func(e received, err error) {
				s.expect(err == nil && e.Value.N == poison && e.Try == tries, "%d is a dead letter after %d tries (error: %v)", e.Value.N, e.Try, err)
				dead++
			}),
			p.OnChoose(func(e received, err error) {
				if s.check(err); e.Value.N != poison {
					e.Ack()
					seen[e.Value.N] = true
					return
				}
				deaths++
				s.check(s.doConnect(s.ctx, alice))
				p = s.subscribe(alice, jobs, pubsub.Tries(tries))
			})))
	}
	s.expect(deaths == tries, "the poison has killed %d workers", deaths)
	s.quiet(reader)
}

// garbling has workers whose codec fails. The event waits for a reader whose codec does not.
func garbling(s *stage) {
	broken := pubsub.NewTopic(news, wire.NewCodec(NoteCodec().Append, func([]byte, wire.Options) (Note, error) {
		return Note{}, errors.New("this codec is broken")
	}))
	p, err := s.trySubscribe(broken, alice, jobs, pubsub.Tries(2))
	s.check(err)
	s.publish(1, 1)
	passedOver := func(p *pool) {
		_, err := s.choose(p)
		loss, ok := errors.AsType[*pubsub.Loss](err)
		s.expect(ok && loss.Count == 0 && loss.Cause != nil, "choosing what cannot be decoded gave %v", err)
	}
	passedOver(p)
	passedOver(p)
	p, err = s.trySubscribe(broken, bob, deadLetters)
	s.check(err)
	passedOver(p)
	s.check(s.doClose(s.ctx, bob))
	s.next(s.subscribe(carol, deadLetters), 1, 2)
}

// rejoining breaks a worker's connection while it works.
func rejoining(s *stage) {
	const count = 20
	p := s.subscribe(alice, jobs)
	s.publish(1, count)
	s.next(p, 1, 1)
	s.check(s.backend.Break(alice))
	for seen := map[int]bool{}; s.ok() && len(seen) < count; {
		e, err := s.choose(p)
		s.expect(err == nil && (e.Redelivered || e.Value.N > 1 && !seen[e.Value.N]), "got %+v and %v", e, err)
		seen[e.Value.N] = true
		e.Ack()
	}
}

func disagreeing(s *stage) {
	odd := pubsub.Where("Parity", pubsub.Equal, "odd")
	s.subscribe(alice, jobs, odd)
	attempt := func(what string, code rpc.Code, topic *pubsub.Topic[Note], options ...pubsub.SubscribeOption) {
		_, err := s.trySubscribe(topic, bob, options...)
		s.refused(err, code, what)
	}
	attempt("other tries", rpc.FailedPrecondition, notes, jobs, odd, pubsub.Tries(2))
	attempt("another time", rpc.FailedPrecondition, notes, jobs, odd, pubsub.AckWithin(time.Hour))
	s.check(s.doClose(s.ctx, alice))
	attempt("another filter", rpc.FailedPrecondition, notes, jobs)
	attempt("another topic", rpc.FailedPrecondition, pubsub.NewTopic("other", NoteCodec()), jobs, odd)
	attempt("another type", rpc.FailedPrecondition, notes.WithTypeName("other.Type"), jobs, odd)
	attempt("dead letters of another type", rpc.FailedPrecondition, notes.WithTypeName("other.Type"), deadLetters)
	// With no other worker, it sets the tries.
	p := s.subscribe(bob, jobs, odd, pubsub.Tries(1))
	attempt("a second worker with no name", rpc.AlreadyExists, notes, jobs, odd, pubsub.Tries(1))
	s.publish(2, 3)
	s.check(s.next(p, 3, 1).Refuse())
	s.next(s.subscribe(carol, deadLetters), 3, 1)
}

func deleting(s *stage) {
	remove := func(c *pubsub.Client) error { return c.DeleteQueue(s.ctx, queueName) }
	p, reader := s.subscribe(alice, jobs, pubsub.Tries(1)), s.subscribe(bob, deadLetters)
	s.publish(1, 5)
	s.check(s.next(p, 1, 1).Refuse())
	s.next(reader, 1, 1)
	s.check(s.as(carol, remove))
	for _, ended := range []*pool{reader, p} {
		var err error
		for err == nil {
			_, err = s.choose(ended)
		}
		s.expect(errors.Is(err, pubsub.ErrClosed), "a deleted queue gave %v", err)
	}
	s.refused(s.as(carol, remove), rpc.NotFound, "deleting a queue twice")
	s.publish(6, 6)
	p = s.subscribe(alice, jobs)
	s.publish(7, 7)
	s.next(p, 7, 1).Ack()
	s.quiet(s.subscribe(bob, deadLetters))
}

// specializing has each worker of a queue want only some events.
func specializing(s *stage) {
	const count = 20
	done := loop.NewChan[shift](count)
	for parity, component := range []string{alice, bob} {
		p := s.subscribe(component, jobs, pubsub.Tries(1))
		sched.Spawn(func() {
			for s.ok() {
				e, err := p.ChooseFunc(s.ctx, func(e received) bool { return e.Value.N%2 == parity }, nil)
				if s.check(err); err == nil {
					e.Ack()
					done.TrySend(shift{e, parity})
				}
			}
		})
	}
	s.publish(1, count)
	shares := s.collect(done, 1, count)
	s.expect(shares[0] == shares[1], "the workers' shares are %v", shares)
}

// preferring takes events by a rule, and leaves the others in their order.
func preferring(s *stage) {
	p := s.subscribe(alice)
	s.publish(1, 4)
	s.check(s.flush(s.ctx))
	take := func(want int, match func(received) bool, compare func(a, b received) int) {
		if s.ok() {
			e, err := p.ChooseFunc(s.ctx, match, compare)
			s.expect(err == nil && e.Value.N == want, "the rule took %d (error: %v), want %d", e.Value.N, err, want)
			e.Ack()
		}
	}
	take(3, func(e received) bool { return e.Value.Parity == "odd" }, func(a, b received) int { return b.Value.N - a.Value.N })
	sched.Spawn(func() { s.publish(5, 6) })
	take(6, func(e received) bool { return e.Value.N > 5 }, nil)
	for _, n := range []int{1, 2, 4, 5} {
		s.next(p, n, 0).Ack()
	}
}
