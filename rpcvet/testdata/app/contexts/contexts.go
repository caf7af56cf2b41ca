package contexts

import (
	"context"
	"io"
	"iter"
	"log/slog"
	"net/http"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"example.com/app/api"
	"example.com/app/background"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

var origin *api.StoreClient

func audit(ctx context.Context) error {
	_, err := origin.Get(ctx, "")
	return err
}

type job struct {
	ctx context.Context
	key string
}

func (j *job) run()  { audit(j.ctx) }
func (j *job) name() { println(j.key) }

type notifier interface{ notify(context.Context) }

type mailer struct{}

func (mailer) notify(ctx context.Context) {
	go audit(ctx) // want `careless.Get -> contexts.mailer.notify -> a go statement`
}

type careless struct {
	running  sync.WaitGroup
	notifier notifier
	jobs     chan job
}

func (s *careless) Get(ctx context.Context, key string) (string, error) {
	s.derived(ctx)
	s.groups(ctx)
	s.waitsForOthers(ctx)
	s.held(ctx)
	s.notifier.notify(ctx)
	go audit(ctx)                                      // want `^a go statement gives the handler's context.*context.WithoutCancel.*api.RegisterStore at contexts.go:\d+ runs contexts.careless.Get -> a go`
	go func() { origin.Get(ctx, key) }()               // want `a go statement`
	time.AfterFunc(time.Second, func() { audit(ctx) }) // want `^time.AfterFunc`
	background.Run(func() { audit(ctx) })              // want `background.Run -> a go statement at background.go`
	background.Start(ctx, audit)                       // want `background.Start`
	go audit(ctx)                                      //rpcvet:ignore
	return "", nil
}

func (s *careless) derived(ctx context.Context) {
	ctx, cancel := context.WithTimeout(rpc.WithMetadata(ctx, "a", "b"), time.Second)
	defer cancel()
	go func() { audit(ctx) }() // want `careless.Get -> contexts.careless.derived`
}

func (s *careless) groups(ctx context.Context) {
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return audit(ctx) }) // want `^errgroup.Group.Go`
	s.running.Go(func() { audit(ctx) })          // want `^sync.WaitGroup.Go`
}

func (s *careless) waitsForOthers(ctx context.Context) {
	var early, late sync.WaitGroup
	early.Wait()
	early.Go(func() { audit(ctx) }) // want `sync.WaitGroup.Go`
	late.Go(func() { audit(ctx) })
	late.Wait()
	first, second := make(chan error, 1), make(chan error, 1)
	go func() { first <- audit(ctx) }() // want `a go statement`
	go func() { second <- audit(ctx) }()
	select {
	case <-second:
	case <-ctx.Done():
	}
}

func (s *careless) held(ctx context.Context) {
	j := &job{ctx: ctx}
	go j.run() // want `a go statement`
	go j.name()
	for _, task := range append([]func(){j.name}, j.run) {
		go task() // want `a go statement`
	}
	request, _ := http.NewRequestWithContext(ctx, "GET", "", nil)
	go http.DefaultClient.Do(request) // want `a go statement`
	s.jobs <- job{ctx: ctx}           // want `^a send on a channel`
}

type detached struct{ context.Context }

func (detached) Done() <-chan struct{} { return nil }

func detaches(ctx context.Context, _ string) (string, error) {
	go audit(context.WithoutCancel(ctx))
	go audit(background.Detach(ctx))
	go audit(detached{ctx})
	go func() { audit(context.WithoutCancel(ctx)) }()
	go func(ctx context.Context) {
		ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), time.Second)
		defer cancel()
		audit(ctx)
	}(ctx)
	ctx = context.WithoutCancel(ctx)
	go func() { audit(ctx) }()
	return "", nil
}

func untilDone(ctx context.Context) { <-ctx.Done() }

func watches(ctx context.Context, _ string) (string, error) {
	go untilDone(ctx)
	go func() {
		for ctx.Err() == nil {
			slog.InfoContext(ctx, "working", "for", rpc.Caller(ctx))
		}
	}()
	context.AfterFunc(ctx, func() { println(context.Cause(ctx)) })
	return "", nil
}

func stops(ctx context.Context, _ string) (string, error) {
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	go func() {
		for ctx.Err() == nil {
			audit(ctx)
		}
	}()
	defer time.AfterFunc(time.Second, func() { audit(ctx) }).Stop()
	return "", nil
}

func waitsForGroups(ctx context.Context, _ string) (string, error) {
	var deferred, passed, relayed sync.WaitGroup
	defer deferred.Wait()
	deferred.Go(func() { audit(ctx) })
	passed.Add(1)
	go func(wg *sync.WaitGroup) { defer wg.Done(); audit(ctx) }(&passed)
	passed.Wait()
	relayed.Go(func() { audit(ctx) })
	done := make(chan struct{})
	go func() { relayed.Wait(); close(done) }()
	<-done
	group, ctx := errgroup.WithContext(ctx)
	group.Go(func() error { return audit(ctx) })
	return "", group.Wait()
}

func waitsInHelper(ctx context.Context, _ string) (string, error) {
	return "", background.First(background.Start(ctx, audit))
}

func waitsForPipe(ctx context.Context, _ string) (string, error) {
	r, w := io.Pipe()
	go func() { w.CloseWithError(audit(ctx)) }()
	_, err := io.ReadAll(r)
	return "", err
}

func waitsOnLoop(ctx context.Context, key string) (string, error) {
	results := make(chan error, 1)
	go func() { results <- audit(ctx) }()
	loop.RecvFrom(ctx, results)
	var wg sync.WaitGroup
	wg.Go(func() { audit(ctx) })
	loop.Blocking(func() error { wg.Wait(); return nil })
	return loop.Park(ctx, func(resume func(string, error)) {
		go func() { resume(origin.Get(ctx, key)) }()
	})
}

func forgetsOnLoop(ctx context.Context, key string) (string, error) {
	loop.NewScope(ctx).Go(audit)
	api.NewStoreAsync(rpc.Caller(ctx)).Get(ctx, key, func(string, error) { audit(ctx) })
	go audit(ctx) // want `api.Getter.Get -> contexts.forgetsOnLoop`
	return "", nil
}

type feed struct{}

func (feed) Watch(ctx context.Context, _ string) iter.Seq2[string, error] {
	go audit(ctx)
	return func(func(string, error) bool) {}
}

func (feed) Upload(context.Context, iter.Seq2[string, error]) (int, error) { return 0, nil }

func (feed) Touch(ctx context.Context, _ string) error {
	go audit(ctx) // want `feed.Touch`
	return nil
}

func Serve(ctx context.Context, node *rpc.Node) {
	go audit(ctx)
	api.RegisterStore(node, &careless{notifier: mailer{}}, rpc.Parallel)
	api.RegisterStore(node, background.Job{}, rpc.Parallel) // want `background.Job.Get -> a go statement at background.go`
	api.RegisterFeed(node, feed{}, rpc.Parallel)
	for _, f := range []api.Getter{detaches, watches, stops, waitsForGroups, waitsInHelper, waitsForPipe} {
		api.RegisterStore(node, f, rpc.Parallel)
	}
	api.RegisterStore(node, api.Getter(waitsOnLoop), rpc.OnLoop)
	api.RegisterStore(node, api.Getter(forgetsOnLoop), rpc.OnLoop)
}
