package rpc_test

import (
	"context"
	"runtime/pprof"
	"strings"
	"testing"
	"testing/synctest"

	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// labelsHere returns the labels that the profiler has for its caller.
//
//go:noinline
func labelsHere() string {
	var profile strings.Builder
	_ = pprof.Lookup("goroutine").WriteTo(&profile, 1)
	for stack := range strings.SplitSeq(profile.String(), "\n\n") {
		if strings.Contains(stack, "labelsHere") {
			_, labels, _ := strings.Cut(stack, "# labels: ")
			labels, _, _ = strings.Cut(labels, "\n")
			return labels
		}
	}
	return "no stack"
}

func TestProfilesAttributeTimeToTheMethod(t *testing.T) {
	const echo = `"rpcgen.method":"testsvc.Probe/Echo"`
	for name, mode := range map[string]rpc.Mode{"loop": rpc.OnLoop, "parallel": rpc.Parallel} {
		t.Run(name, func(t *testing.T) {
			runWorld(t, false, func(w *world) {
				expect := func(where string, wanted ...string) {
					labels := labelsHere()
					for _, want := range wanted {
						if !strings.Contains(labels, want) {
							w.Errorf("%s has the labels %s, without %s", where, labels, want)
						}
					}
					if len(wanted) == 0 && strings.Contains(labels, "rpcgen.method") {
						w.Errorf("%s has the labels %s", where, labels)
					}
				}
				server := w.server(mode, func(ctx context.Context, _ []byte) ([]byte, error) {
					expect("a handler", echo, `"rpcgen.role":"handler"`)
					pprof.Do(ctx, pprof.Labels("tenant", "a"), func(context.Context) { expect("pprof.Do", echo, `"tenant":"a"`) })
					_ = loop.Blocking(func() error { expect("a blocking function", echo); return nil })
					scope := loop.NewScope(ctx)
					scope.Go(func(context.Context) error { expect("a handler's child", echo); return nil })
					return nil, scope.Wait()
				})
				testsvc.NewProbeAsync(w.peer(server)).Echo(w.ctx, nil, func(_ []byte, err error) {
					w.ok(err)
					expect("a callback", echo, `"rpcgen.role":"callback"`)
					server.Go(func(context.Context) { w.open() })
				})
				<-w.gate
				server.Go(func(context.Context) { expect("a later fiber") })
				synctest.Wait()
			})
		})
	}
}
