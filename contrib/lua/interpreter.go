package lua

import (
	"context"
	"fmt"
	"log/slog"
	"strings"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An interpreter belongs to its node's loop.
type interpreter struct {
	state     *glua.LState
	log       *slog.Logger
	scheduler scheduler
	outbox    outbox
	messages  messages
}

func (in *interpreter) Members(context.Context) (addrs []string, _ error) {
	for _, peer := range in.outbox.group.Peers() {
		addrs = append(addrs, peer.Addr())
	}
	return addrs, nil
}

func (in *interpreter) Run(ctx context.Context, chunk string, args ...string) (Result, error) {
	t := newTask(ctx)
	returned, err := in.run(ctx, t, chunk, args)
	result := Result{Output: t.output.String()}
	var s literalWriter
	for _, v := range returned {
		from := s.Len()
		s.value(v)
		result.Values = append(result.Values, s.String()[from:])
	}
	if s.err != nil {
		err = rpc.Errorf(rpc.ResourceExhausted, "the chunk ran, but %v", s.err)
	}
	if err != nil && result.Output != "" {
		err = fmt.Errorf("%w\nafter printing:\n%s", err, strings.TrimSuffix(result.Output, "\n"))
	}
	return result, err
}

func (in *interpreter) Post(ctx context.Context, chunk string, args ...string) error {
	t := newTask(context.WithoutCancel(ctx))
	_, err := in.run(ctx, t, chunk, args)
	in.logOutput(t)
	if err != nil {
		in.log.Warn("rpcgen: a Lua chunk failed", "peer", rpc.Caller(ctx).String(), "error", err)
	}
	return nil
}

func (in *interpreter) logOutput(t *task) {
	for line := range strings.Lines(t.output.String()) {
		in.log.Info("lua: a chunk printed", "line", strings.TrimSuffix(line, "\n"))
	}
}

func (in *interpreter) run(ctx context.Context, t *task, chunk string, args []string) ([]glua.LValue, error) {
	proto, err := compile(chunk, "chunk")
	if err != nil {
		return nil, err
	}
	values := make([]glua.LValue, len(args))
	for i, arg := range args {
		values[i] = glua.LString(arg)
	}
	return in.scheduler.run(ctx, t, in.state.NewFunctionFromProto(proto), values...)
}

// describe is like tostring, but shows what a table holds.
func describe(v glua.LValue) string {
	if text, ok := v.(glua.LString); ok {
		return string(text)
	}
	var s literalWriter
	s.value(v)
	return s.String()
}

func printValues(l *glua.LState) int {
	output := &taskOf(l).output
	var words []string
	size := output.Len()
	for _, v := range stack(l, 1) {
		if l.GetMetaField(v, "__tostring") != glua.LNil {
			v = l.ToStringMeta(v)
		}
		word := describe(v)
		if words, size = append(words, word), size+len(word)+1; size > maxOutput {
			l.RaiseError("a chunk can print at most %d MiB", maxOutput>>20)
		}
	}
	output.WriteString(strings.Join(words, "\t") + "\n")
	return 0
}
