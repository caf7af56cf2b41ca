package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"strconv"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/internal/memnet"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

func TestCallsToOneLoopStartInOrder(t *testing.T) {
	inWorld(t, func(w *world) {
		var started record
		server := w.server(rpc.OnLoop, started.handler)
		testsvc.RegisterOther(server, testsvc.Funcs{Call: started.handler}, rpc.OnLoop)
		peer, random := w.peer(server), rand.New(rand.NewPCG(1, 2))
		var want []string
		for i := range 1000 {
			want = append(want, strconv.Itoa(i))
			data := []byte(padded(want[i], []int{10, 10, 20_000, 100_000}[random.IntN(4)]))
			switch random.IntN(3) {
			case 0:
				w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, data))
			case 1:
				testsvc.NewProbeAsync(peer).Echo(w.ctx, data, nil)
			default:
				testsvc.NewOtherFuture(peer).Echo(w.ctx, data)
			}
		}
		w.saw(&started, want...)
	})
}

func TestOrderHoldsAcrossAReconnect(t *testing.T) {
	inWorld(t, func(w *world) {
		var started record
		server := w.server(rpc.OnLoop, started.handler)
		peer := w.peer(server)
		w.ok(w.echo(peer, "first"))
		// The caller gives the connection up, while the server still has it and a call on it is delayed.
		var old memnet.Link
		w.network.Each(func(l memnet.Link) { old = l })
		old.Hold(0, false, true)
		late := w.start(w.ctx, peer, "late")
		synctest.Wait()
		old.Sever()
		w.fails(w.outcome(late), rpc.Unavailable, mayHaveRun)
		w.ok(w.echo(peer, "second"))
		old.Hold(0, false, false)
		w.saw(&started, "first", "second")
	})
}

func TestLargeMessagesHoldNothingUp(t *testing.T) {
	runWorld(t, false, func(w *world) {
		var started record
		peer := w.peer(w.server(rpc.OnLoop, started.handler))
		w.ok(w.echo(peer, "first"))
		holdBulk := func(toDialer, held bool) { w.network.Each(func(l memnet.Link) { l.Hold(1, toDialer, held) }) }
		holdBulk(false, true)
		holdBulk(true, true)
		done := make(chan error)
		go func() { done <- w.echo(peer, padded("large", 30<<20)) }()
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		synctest.Wait()
		_, err := testsvc.NewProbeClient(peer).Echo(ctx, []byte(padded("abandoned", 1<<20)))
		w.fails(err, rpc.DeadlineExceeded, notExecuted)
		w.ok(w.echo(peer, "past the request"))
		holdBulk(false, false)
		synctest.Wait()
		w.ok(w.echo(peer, "past the reply"))
		holdBulk(true, false)
		w.ok(<-done)
		w.saw(&started, "first", "past the request", "large", "past the reply")
	})
}

func TestALargeRequestMayOvertakeItsOpeningFrame(t *testing.T) {
	runWorld(t, false, func(w *world) {
		peer := w.peer(w.server(rpc.OnLoop, nil))
		w.ok(w.echo(peer, ""))
		w.hold(false, true)
		call := w.start(w.ctx, peer, padded("", 1<<20))
		synctest.Wait()
		w.hold(false, false)
		w.ok(w.outcome(call))
	})
}

func TestQueuedCallsThatEndedDoNotRun(t *testing.T) {
	inWorld(t, func(w *world) {
		var started record
		server := w.server(rpc.OnLoop, started.handler)
		server.Go(func(context.Context) { <-w.gate })
		peer := w.peer(server)
		expiring, cancelExpiring := context.WithTimeout(w.ctx, time.Second)
		defer cancelExpiring()
		cancelled, cancel := context.WithCancel(w.ctx)
		w.start(w.ctx, peer, "before")
		w.start(expiring, peer, "expired")
		w.start(cancelled, peer, padded("cancelled", 1<<20))
		w.ok(testsvc.NewProbeClient(peer).Note(cancelled, []byte("one-way")))
		w.ok(testsvc.NewProbeClient(peer).Note(expiring, []byte("expired one-way")))
		w.start(w.ctx, peer, "after")
		synctest.Wait()
		cancel()
		time.Sleep(2 * time.Second)
		w.open()
		w.saw(&started, "before", "one-way", "after")
		w.fails(peer.Flush(w.ctx), rpc.DeadlineExceeded, mayHaveRun, "1 one-way calls were not executed")
	})
}

func TestEveryOneWayCallIsAcknowledgedOrReported(t *testing.T) {
	inWorld(t, func(w *world) {
		var reports record
		server := w.server(rpc.Parallel, w.gated)
		client := w.node(rpc.OnUndelivered(func(u rpc.Undelivered) {
			reports.add(fmt.Sprint(u.To.Addr, " ", u.Method, " ", rpc.NotExecuted(u.Err)))
		}))
		peer, nowhere := client.Peer(server.Addr()), client.Peer("nowhere:1")
		w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, nil))
		w.ok(testsvc.NewProbeAsync(nowhere).Note(w.ctx, nil))
		w.ok(peer.Flush(w.ctx)) // started is enough
		w.fails(nowhere.Flush(w.ctx), rpc.Unavailable, notExecuted)
		w.ok(nowhere.Flush(w.ctx))

		w.hold(true, true)
		w.ok(testsvc.NewProbeFuture(peer).Note(w.ctx, nil))
		ctx, cancel := context.WithTimeout(w.ctx, time.Second)
		defer cancel()
		w.fails(client.Flush(ctx), rpc.DeadlineExceeded, mayHaveRun, "1 one-way calls are not acknowledged")
		w.breakLinks()
		w.fails(client.Flush(w.ctx), rpc.Unavailable, mayHaveRun, "1 one-way calls were not executed and 1 have an unknown")
		w.saw(&reports, "nowhere:1 testsvc.Probe/Note true", server.Addr()+" testsvc.Probe/Note false")
	})
}

func TestUndeliveredCallsAreLoggedWithoutAFlood(t *testing.T) {
	inWorld(t, func(w *world) {
		client := w.node()
		for range 1000 {
			w.ok(testsvc.NewProbeClient(client.Peer("nowhere:1")).Note(w.ctx, nil))
		}
		w.fails(client.Flush(w.ctx), rpc.Unavailable, notExecuted, "1000 one-way")
		client.Close()
		if lines := w.log.all(); len(lines) != 21 || !strings.Contains(lines[20], "more_like_it=980") {
			w.Errorf("the log is %s", &w.log)
		}
	})
}

func TestAOneWayHandlerOutlivesItsConnectionButNotItsNode(t *testing.T) {
	inWorld(t, func(w *world) {
		var events record
		server := w.server(rpc.Parallel, func(ctx context.Context, _ []byte) ([]byte, error) {
			<-ctx.Done()
			events.add("cancelled")
			return nil, errors.New("nobody hears this")
		})
		peer := w.peer(server)
		w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, nil))
		w.ok(peer.Flush(w.ctx))
		w.breakLinks()
		w.saw(&events)
		server.Close()
		w.saw(&events, "cancelled")
		if !strings.Contains(w.log.String(), "nobody hears this") {
			w.Errorf("the log is %s", &w.log)
		}
	})
}

func TestEveryFlushThatWaitsForACallHearsOfItsLoss(t *testing.T) {
	inWorld(t, func(w *world) {
		peer := w.peer(w.server(rpc.OnLoop, nil))
		w.ok(w.echo(peer, ""))
		w.hold(true, true)
		w.ok(testsvc.NewProbeClient(peer).Note(w.ctx, nil))
		var events record
		for range 2 {
			go func() { events.add(rpc.CodeOf(peer.Flush(w.ctx)).String()) }()
		}
		synctest.Wait()
		w.breakLinks()
		w.saw(&events, "Unavailable", "Unavailable")
	})
}
