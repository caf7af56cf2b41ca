package lua

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"strings"
	"time"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// An interpreter belongs to its node's loop.
type interpreter struct {
	state     *glua.LState
	deadline  time.Duration
	log       *slog.Logger
	messenger messenger

	output strings.Builder
	// running keeps other chunks out while a Go function waits.
	running loop.Mutex
}

func (in *interpreter) Members(context.Context) (addrs []string, _ error) {
	for _, peer := range in.messenger.group.Peers() {
		addrs = append(addrs, peer.Addr())
	}
	return addrs, nil
}

func (in *interpreter) Run(ctx context.Context, chunk string, args ...string) (Result, error) {
	var values []string
	output, err := in.run(ctx, chunk, args, func(returned []glua.LValue) error {
		var s literalWriter
		for _, v := range returned {
			from := s.Len()
			s.value(v)
			values = append(values, s.String()[from:])
		}
		if s.err != nil {
			return rpc.Errorf(rpc.ResourceExhausted, "the chunk ran, but %v", s.err)
		}
		return nil
	})
	if err != nil && output != "" {
		err = fmt.Errorf("%w\nafter printing:\n%s", err, strings.TrimSuffix(output, "\n"))
	}
	return Result{output, values}, err
}

func (in *interpreter) Post(ctx context.Context, chunk string, args ...string) error {
	output, err := in.run(ctx, chunk, args, func([]glua.LValue) error { return nil })
	for line := range strings.Lines(output) {
		in.log.Info("lua: a chunk printed", "line", strings.TrimSuffix(line, "\n"))
	}
	if err != nil {
		in.log.Warn("rpcgen: a Lua chunk failed", "peer", rpc.Caller(ctx).String(), "error", err)
	}
	return nil
}

func (in *interpreter) run(ctx context.Context, chunk string, args []string, use func(returned []glua.LValue) error) (output string, err error) {
	proto, err := compile(chunk, "chunk")
	if err != nil {
		return "", err
	}
	if err := in.running.Lock(ctx); err != nil {
		return "", err
	}
	defer in.running.Unlock()

	l := in.state
	defer l.SetTop(0)
	l.Push(l.NewFunctionFromProto(proto))
	for _, arg := range args {
		l.Push(glua.LString(arg))
	}

	// A caller that gives up must not leave half a chunk done.
	ctx, cancel := context.WithTimeout(context.WithoutCancel(ctx), in.deadline)
	defer cancel()
	l.SetContext(ctx)
	defer l.RemoveContext()
	in.output.Reset()
	err = l.PCall(len(args), glua.MultRet, nil)
	if failure, ok := errors.AsType[*glua.ApiError](err); !ok {
		err = use(stack(l, 1))
	} else if ctx.Err() != nil {
		err = rpc.Errorf(rpc.DeadlineExceeded, "the chunk was stopped after %v", in.deadline)
	} else {
		err = errors.New(describe(failure.Object))
	}
	return in.output.String(), err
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

func (in *interpreter) print(l *glua.LState) int {
	var words []string
	size := in.output.Len()
	for _, v := range stack(l, 1) {
		if l.GetMetaField(v, "__tostring") != glua.LNil {
			v = l.ToStringMeta(v)
		}
		word := describe(v)
		if words, size = append(words, word), size+len(word)+1; size > maxOutput {
			l.RaiseError("a chunk can print at most %d MiB", maxOutput>>20)
		}
	}
	in.output.WriteString(strings.Join(words, "\t") + "\n")
	return 0
}
