package rpc_test

import (
	"context"
	"errors"
	"fmt"
	"io"
	"iter"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

type items = iter.Seq2[[]byte, error]

func collect(stream items) (string, error) {
	var joined strings.Builder
	for item, err := range stream {
		if err != nil {
			return joined.String(), err
		}
		joined.Write(item)
	}
	return joined.String(), nil
}

// takeOne abandons stream after its first item.
func takeOne(stream items) error {
	for _, err := range stream {
		return err
	}
	return nil
}

// itemsOf yields texts and then, unless it is nil, end.
func itemsOf(end error, texts ...string) items {
	return func(yield func([]byte, error) bool) {
		for _, text := range texts {
			if !yield([]byte(text), nil) {
				return
			}
		}
		if end != nil {
			yield(nil, end)
		}
	}
}

func (w *world) streamer(mode rpc.Mode, funcs testsvc.Funcs) *testsvc.ProbeClient {
	return testsvc.NewProbeClient(w.peer(w.serverAt(":0", mode, funcs)))
}

func TestStreamsCarryItemsOfEverySizeInOrder(t *testing.T) {
	var texts []string
	for i := range 3000 {
		texts = append(texts, padded(fmt.Sprint(i), 5+i%100), "")
		if i%300 == 0 {
			texts = append(texts, padded("large", 30_000+i*500))
		}
	}
	for name, mode := range modes {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				node := w.node()
				client := testsvc.NewProbeClient(node.Group("down:1", w.server(mode, nil).Addr()))
				check := func(ctx context.Context) {
					n := 0
					for item, err := range client.Chat(ctx, itemsOf(nil, texts...)) {
						if err != nil || string(item) != texts[n] {
							w.Fatalf("item %d has %d bytes: %v", n, len(item), err)
						}
						n++
					}
					joined, err := client.Upload(ctx, itemsOf(nil, texts...))
					if n != len(texts) || string(joined) != strings.Join(texts, "") {
						w.Fatalf("got %d items and %d bytes: %v", n, len(joined), err)
					}
					_, err = client.Upload(ctx, nil)
					w.ok(err)
				}
				check(w.ctx)
				w.onLoop(node, check)
			})
		})
	}
}

func TestASlowReaderHoldsBackOnlyItsOwnStream(t *testing.T) {
	inWorld(t, func(w *world) {
		var produced atomic.Int64
		var events record
		client := w.streamer(rpc.OnLoop, testsvc.Funcs{OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
			for yield(make([]byte, 1000), nil) {
				produced.Add(1)
			}
			events.add(fmt.Sprint(ctx.Err()))
		}})
		for _, err := range client.Download(w.ctx, nil) {
			w.ok(err)
			time.Sleep(time.Minute)
			got, err := collect(client.Chat(w.ctx, itemsOf(nil, padded("", 5<<20))))
			if n := produced.Load(); n > 300 || len(got) != 5<<20 {
				w.Errorf("%d items were produced, and the other stream gave %d bytes, %v", n, len(got), err)
			}
			break
		}
		w.saw(&events, "context canceled")
	})
}

func TestAStreamThatIsCutShortNeverLooksComplete(t *testing.T) {
	cuts := map[string]struct {
		cut  func(w *world, cancel func())
		code rpc.Code
	}{
		"connection": {func(w *world, _ func()) { w.breakLinks() }, rpc.Unavailable},
		"cancel":     {func(_ *world, cancel func()) { cancel() }, rpc.Canceled},
		"deadline":   {func(*world, func()) {}, rpc.DeadlineExceeded},
	}
	for name, c := range cuts {
		t.Run(name, func(t *testing.T) {
			inWorld(t, func(w *world) {
				var atServer record
				client := w.streamer(rpc.Parallel, testsvc.Funcs{
					OnDownload: func(ctx context.Context, _ []byte, yield func([]byte, error) bool) {
						yield([]byte("a"), nil)
						<-ctx.Done() // and ends as if complete
					},
					OnUpload: func(_ context.Context, in items) ([]byte, error) {
						got, err := collect(in)
						atServer.add(fmt.Sprint(got, " ", err != nil))
						return nil, err
					},
				})
				begin := func() context.Context {
					ctx, cancel := context.WithTimeout(w.ctx, time.Minute)
					time.AfterFunc(time.Second, func() { c.cut(w, cancel) })
					return ctx
				}
				got, err := collect(client.Download(begin(), nil))
				if w.fails(err, c.code, mayHaveRun); got != "a" {
					w.Errorf("got %q", got)
				}
				ctx := begin()
				_, err = client.Upload(ctx, func(yield func([]byte, error) bool) {
					yield([]byte("a"), nil)
					<-ctx.Done()
				})
				w.fails(err, c.code, mayHaveRun)
				w.saw(&atServer, "a true")
			})
		})
	}
}

func TestAnIteratorsErrorFailsTheCall(t *testing.T) {
	inWorld(t, func(w *world) {
		var atServer record
		client := w.streamer(rpc.OnLoop, testsvc.Funcs{
			OnDownload: func(_ context.Context, how []byte, yield func([]byte, error) bool) {
				if yield([]byte("a"), nil); string(how) == "panic" {
					panic("boom")
				}
				yield(nil, io.EOF)
			},
			OnUpload: func(_ context.Context, in items) ([]byte, error) {
				_, err := collect(in)
				atServer.add(rpc.CodeOf(err).String())
				return nil, nil
			},
		})
		for how, code := range map[string]rpc.Code{"EOF": rpc.Unknown, "panic": rpc.Internal} {
			got, err := collect(client.Download(w.ctx, []byte(how)))
			if w.fails(err, code, mayHaveRun); got != "a" {
				w.Errorf("got %q", got)
			}
		}
		for want, fail := range map[rpc.Code]func() error{rpc.Unknown: func() error { return io.EOF }, rpc.Internal: func() error { panic("boom") }} {
			atServer = record{}
			_, err := client.Upload(w.ctx, func(yield func([]byte, error) bool) {
				yield([]byte("a"), nil)
				synctest.Wait()
				yield(nil, fail())
			})
			if w.fails(err, want, mayHaveRun); want == rpc.Unknown && !errors.Is(err, io.EOF) {
				w.Errorf("%v is not the iterator's error", err)
			}
			w.saw(&atServer, "Canceled")
		}
	})
}

func TestAStreamIsOneCall(t *testing.T) {
	inWorld(t, func(w *world) {
		stream := w.streamer(rpc.OnLoop, testsvc.Funcs{}).Download(w.ctx, nil)
		_, err := collect(stream)
		w.ok(err)
		_, err = collect(stream)
		w.fails(err, rpc.FailedPrecondition, mayHaveRun, "already")
	})
}

func TestAFibersRequestStreamRunsOnItsLoop(t *testing.T) {
	inWorld(t, func(w *world) {
		node := w.node()
		client := testsvc.NewProbeClient(node.Peer(w.server(rpc.OnLoop, nil).Addr()))
		w.onLoop(node, func(ctx context.Context) {
			otherRan := false
			_, err := client.Upload(ctx, func(func([]byte, error) bool) {
				node.Go(func(context.Context) { otherRan = true })
				time.Sleep(time.Millisecond)
				if otherRan {
					w.Error("another fiber ran beside the iterator")
				}
			})
			w.ok(err)
		})
	})
}

func TestSender(t *testing.T) {
	inWorld(t, func(w *world) {
		client := w.streamer(rpc.OnLoop, testsvc.Funcs{})
		sender := rpc.NewSender[[]byte](w.ctx)
		go func() {
			defer sender.Close()
			buffer := []byte("a")
			for ; buffer[0] < 'd'; buffer[0]++ {
				if err := sender.Send(buffer); err != nil {
					w.Error(err)
				}
			}
		}()
		if got, err := client.Upload(w.ctx, sender.Seq()); string(got) != "abc" {
			w.Errorf("got %q, %v", got, err)
		}
		w.fails(sender.Send(nil), rpc.FailedPrecondition, mayHaveRun, "closed")

		sender = rpc.NewSender[[]byte](w.ctx)
		sender.CloseWithError(io.EOF)
		if _, err := client.Upload(w.ctx, sender.Seq()); !errors.Is(err, io.EOF) {
			w.Errorf("got %v", err)
		}
	})
}

func TestAnIdleSenderLearnsThatTheCallIsOver(t *testing.T) {
	inWorld(t, func(w *world) {
		early := w.streamer(rpc.OnLoop, testsvc.Funcs{OnUpload: func(ctx context.Context, _ items) ([]byte, error) {
			return nil, loop.Sleep(ctx, time.Second)
		}})
		unreachable := testsvc.NewProbeClient(w.node().Peer("nowhere:1"))
		for client, want := range map[*testsvc.ProbeClient]rpc.Code{early: rpc.OK, unreachable: rpc.Unavailable} {
			sender := rpc.NewSender[[]byte](w.ctx)
			if _, err := client.Upload(w.ctx, sender.Seq()); rpc.CodeOf(err) != want {
				w.Errorf("got %v, want %v", err, want)
			}
			<-sender.Context().Done()
			if sender.Send(nil) == nil {
				w.Error("Send succeeded after the call")
			}
		}
	})
}

func TestAnIteratorThatAnyContextStopsIsNotComplete(t *testing.T) {
	inWorld(t, func(w *world) {
		server := w.serverAt(":0", rpc.Parallel, testsvc.Funcs{OnDownload: func(ctx context.Context, _ []byte, _ func([]byte, error) bool) {
			<-ctx.Done()
		}}, rpc.InterceptIncoming(withTimeout))
		_, err := collect(testsvc.NewProbeClient(w.peer(server)).Download(w.ctx, nil))
		w.fails(err, rpc.DeadlineExceeded, mayHaveRun)

		ctx, cancel := context.WithCancel(w.ctx)
		sender := rpc.NewSender[[]byte](ctx)
		cancel()
		sender.Close()
		if _, err = w.streamer(rpc.OnLoop, testsvc.Funcs{}).Upload(w.ctx, sender.Seq()); !errors.Is(err, context.Canceled) {
			w.Errorf("got %v", err)
		}
	})
}

func TestAnIteratorsOwnTimeoutCancelsTheHandler(t *testing.T) {
	inWorld(t, func(w *world) {
		var events record
		client := w.streamer(rpc.Parallel, testsvc.Funcs{OnUpload: func(ctx context.Context, _ items) ([]byte, error) {
			defer events.add("ended")
			return untilCancelled(ctx, nil)
		}})
		ctx, cancel := context.WithTimeout(w.ctx, time.Hour)
		defer cancel()
		_, err := client.Upload(ctx, func(yield func([]byte, error) bool) {
			synctest.Wait()
			yield(nil, context.DeadlineExceeded)
		})
		w.fails(err, rpc.DeadlineExceeded, mayHaveRun)
		w.saw(&events, "ended")
	})
}

func TestAHandlersSenderEndsWithItsCall(t *testing.T) {
	inWorld(t, func(w *world) {
		sender := rpc.NewSender[[]byte](w.ctx)
		client := w.streamer(rpc.OnLoop, testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
			sender.Seq()(yield)
		}})
		go func() { _ = sender.Send(nil) }()
		w.ok(takeOne(client.Download(w.ctx, nil)))
		if synctest.Wait(); sender.Context().Err() == nil {
			w.Error("the sender's context is still live")
		}
	})
}

func TestManyStreamsShareTheMemoryLimit(t *testing.T) {
	for _, size := range []int{30_000, 1 << 20} {
		runWorld(t, false, func(w *world) {
			limit, item := rpc.Limit(rpc.Limits{Memory: 400 << 20}), make([]byte, size)
			server := w.serverAt(":0", rpc.Parallel, testsvc.Funcs{OnDownload: func(_ context.Context, _ []byte, yield func([]byte, error) bool) {
				for yield(item, nil) {
				}
			}}, limit)
			node := w.node(limit)
			client := testsvc.NewProbeClient(node.Peer(server.Addr()))
			var readers sync.WaitGroup
			for range 40 {
				readers.Go(func() {
					read := 0
					for _, err := range client.Download(w.ctx, nil) {
						if err != nil {
							w.Error(err)
						}
						if read += size; read > 4<<20 {
							<-w.gate
							return
						}
					}
				})
			}
			synctest.Wait()
			if held := usage(node).Memory + usage(server).Memory; held > 120<<20 {
				w.Errorf("paused streams hold %d bytes", held)
			}
			w.open()
			readers.Wait()
		})
	}
}
