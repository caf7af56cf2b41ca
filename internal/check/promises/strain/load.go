package strain

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

const anyPort = "127.0.0.1:0"

type echo func(context.Context, []byte) ([]byte, error)

// A bystander makes small calls, one after the other, until it is stopped.
type bystander struct {
	served  atomic.Int64
	stopped atomic.Bool
	done    chan struct{}
	took    []time.Duration
	err     error
}

func standBy(ctx context.Context, call echo) *bystander {
	b := &bystander{done: make(chan struct{})}
	go func() {
		defer close(b.done)
		for b.err == nil && (!b.stopped.Load() || len(b.took) == 0) {
			began := time.Now()
			_, b.err = call(ctx, nil)
			b.took = append(b.took, time.Since(began))
			b.served.Add(1)
			time.Sleep(time.Millisecond)
		}
	}()
	return b
}

func (b *bystander) stop() (report string, _ error) {
	b.stopped.Store(true)
	if <-b.done; b.err != nil {
		return "", fmt.Errorf("a small call failed: %w", b.err)
	}
	slices.Sort(b.took)
	return fmt.Sprintf("%d small calls beside it took %v at the median and %v at most",
		len(b.took), b.took[len(b.took)/2].Round(10*time.Microsecond), b.took[len(b.took)-1].Round(time.Millisecond)), nil
}

// BigStream reads a stream of at least size bytes, and goes on until 100 small
// calls on the same connection have been answered meanwhile.
func (l *Lab) BigStream(ctx context.Context, size int, options ...rpc.NodeOption) (string, error) {
	server, err := l.Serve(anyPort)
	if err != nil {
		return "", err
	}
	probe := testsvc.NewProbeClient(l.Client(options...).Peer(server.Addr))
	var small *bystander
	began, got := time.Now(), 0
	// Were the keep-alives starved, the connection would end, and the stream with it.
	for item, err := range probe.Download(ctx, nil) {
		if err != nil {
			return "", fmt.Errorf("after %d bytes: %w", got, err)
		}
		if small == nil {
			small = standBy(ctx, probe.Echo)
		}
		if got += len(item); got >= size && small.served.Load() >= 100 {
			break
		}
	}
	took := time.Since(began)
	report, err := small.stop()
	return fmt.Sprintf("%d MiB in %v; %s", got>>20, took.Round(100*time.Millisecond), report), err
}

// maxGrowth is what buffers that come and go may add to a heap that is flat.
const maxGrowth = 16 << 20

// staysFlat measures both heaps before and after a load goes on, while another peer makes calls.
func staysFlat(ctx context.Context, server Server, other echo, goOn func() error) (string, error) {
	small := standBy(ctx, other)
	clientBefore, serverBefore, errBefore := server.heaps()
	err := goOn()
	clientAfter, serverAfter, errAfter := server.heaps()
	report, errSmall := small.stop()
	report = fmt.Sprintf("the client's heap went from %d to %d MiB and the server's from %d to %d MiB; %s",
		clientBefore>>20, clientAfter>>20, serverBefore>>20, serverAfter>>20, report)
	if err = errors.Join(errBefore, err, errAfter, errSmall); err == nil && max(clientAfter-clientBefore, serverAfter-serverBefore) > maxGrowth {
		err = errors.New("memory grew: " + report)
	}
	return report, err
}

// SlowReader takes so many items of an endless stream, at a hundred a second.
func (l *Lab) SlowReader(ctx context.Context, items int) (string, error) {
	server, err := l.Serve(anyPort)
	if err != nil {
		return "", err
	}
	return staysFlat(ctx, server, testsvc.NewProbeClient(l.Client().Peer(server.Addr)).Echo, func() error {
		next, stop := iter.Pull2(testsvc.NewProbeClient(l.Client().Peer(server.Addr)).Download(ctx, nil))
		l.closers = append(l.closers, stop) // it is still open when the heaps are measured
		for range items {
			if _, err, _ := next(); err != nil {
				return err
			}
			time.Sleep(10 * time.Millisecond)
		}
		return nil
	})
}

// Overload makes so many calls at ten times the rate that the server's loop can take.
func (l *Lab) Overload(ctx context.Context, calls int) (string, error) {
	return l.flood(ctx, work, calls)
}

// ParkedHandlers is [Lab.Overload] with handlers that wait for ever.
func (l *Lab) ParkedHandlers(ctx context.Context, calls int) (string, error) {
	return l.flood(ctx, park, calls)
}

// BlockedLoop is [Lab.Overload] with a handler that holds its loop for ever.
func (l *Lab) BlockedLoop(ctx context.Context, calls int) (string, error) {
	return l.flood(ctx, block, calls)
}

// flood sends requests of 4 KiB until the first is refused, and then measures so many more.
func (l *Lab) flood(ctx context.Context, behaviour byte, calls int) (string, error) {
	server, err := l.Serve(anyPort)
	if err != nil {
		return "", err
	}
	var (
		node, otherPeer = l.Client(), l.Client().Peer(server.Addr)
		probe           = testsvc.NewProbeAsync(node.Peer(server.Addr))
		request         = append([]byte{behaviour}, make([]byte, 4<<10-1)...)
		// On the node's loop.
		answered, refused int
		wrong             error
	)
	record := func(_ []byte, err error) {
		switch {
		case err == nil:
			answered++
		case rpc.CodeOf(err) == rpc.ResourceExhausted && rpc.NotExecuted(err):
			refused++
		default:
			wrong = cmp.Or(wrong, err)
		}
	}
	offer := func(enough func(sent int) bool) error {
		return node.Do(ctx, func(ctx context.Context) error {
			for sent, began := 0, time.Now(); wrong == nil && !enough(sent); sent++ {
				probe.Echo(context.WithoutCancel(ctx), request, record)
				if err := loop.Sleep(ctx, time.Until(began.Add(time.Duration(sent)*workTime/10))); err != nil {
					return err
				}
			}
			return wrong
		})
	}
	// The queue can also fill while the connection is being made.
	if _, err := testsvc.NewOtherClient(node.Peer(server.Addr)).Echo(ctx, nil); err != nil {
		return "", err
	}
	if err := offer(func(int) bool { return refused > 0 }); err != nil {
		return "", err
	}
	other := testsvc.NewProbeClient(otherPeer).Echo
	if behaviour == block {
		other = testsvc.NewOtherClient(otherPeer).Echo
	}
	var counts string
	report, err := staysFlat(ctx, server, other, func() error {
		return offer(func(sent int) bool {
			if sent == 0 {
				answered, refused = 0, 0
			}
			if sent == calls {
				counts = fmt.Sprintf("over %d calls (%d answered, %d refused), ", calls, answered, refused)
			}
			return sent == calls
		})
	})
	return counts + report, err
}
