package lua

import (
	"context"
	"errors"
	"maps"
	"math"

	glua "github.com/yuin/gopher-lua"

	"github.com/rpcgen/rpcgen/internal/luatext"
	"github.com/rpcgen/rpcgen/internal/reflection"
	"github.com/rpcgen/rpcgen/internal/status"
	"github.com/rpcgen/rpcgen/runtime/rpc"
)

// callBytes is roughly what a queued call takes beside its arguments.
const callBytes = 1 << 10

// send is send(to, chunk, ..., callback). It queues nothing unless all its arguments are good.
func (in *interpreter) send(l *glua.LState) int {
	l.CheckTypes(1, glua.LTString, glua.LTTable)
	names, many, err := recipients(l.Get(1))
	raise(l, err)
	peers, distinct, behind := in.outbox.find(names), map[*rpc.Peer]bool{}, false
	for i, peer := range peers {
		if peer == nil {
			l.RaiseError("%s is not a member: members() lists their addresses", names[i])
		}
		distinct[peer], behind = true, behind || in.outbox.busy(peer)
	}
	chunk := l.CheckString(2)
	_, err = compile(chunk, "the chunk to send")
	raise(l, err)
	chunk = "return (function(...) " + luatext.Plain(chunk) + "\nend)(" + openParcelName + "(...))"
	raise(l, checkSize(chunk))
	callback := popCallback(l)
	var parcel []byte
	for _, arg := range stack(l, 3) {
		parcel, err = pack(parcel, arg, 0)
		raise(l, err)
	}
	if repeats := len(names) - len(distinct); repeats*(len(chunk)+len(parcel)+callBytes) > maxCopied {
		l.RaiseError("the list names members so often that the copies would take more than %d MiB", maxCopied>>20)
	}

	t, arg := taskOf(l), string(parcel)
	p := plan{place: place{line: l.Where(1), method: "send"}, names: names, many: many, size: len(chunk) + len(arg), then: in.callBack(t.origin, callback)}
	// What is sent must outlast the sender's deadline.
	post := func(peer *rpc.Peer) error { return NewInterpreterAsync(peer).Post(t.values, chunk, arg) }
	switch {
	case callback != nil:
		p.start = func(ctx context.Context, m *member) (finisher, error) {
			future := NewInterpreterFuture(m.peer).Run(ctx, chunk, arg)
			return func() (reflection.Value, error) {
				result, err := future.Await(context.Background())
				if err != nil {
					return marksOfRun(ctx, m.peer, err), err
				}
				return result.value(), nil
			}, nil
		}
		in.launch(t.values, l, p)
	case behind:
		// It must not overtake calls that have yet to start, nor time out while it waits for them.
		p.start = func(_ context.Context, m *member) (finisher, error) { return nil, post(m.peer) }
		_, err = in.outbox.launch(t.values, math.MaxInt64, p)
	default:
		for _, peer := range peers {
			err = errors.Join(err, post(peer))
		}
	}
	raise(l, err)
	return 0
}

// marksOfRun returns an error's marks, as a call of Run by name would.
func marksOfRun(ctx context.Context, peer *rpc.Peer, err error) (marks reflection.Value) {
	if len(maps.Collect(status.Marks(err))) > 0 {
		if run, _ := reflection.FindMethod(ctx, peer, "rpcgen.lua.Interpreter/Run"); run != nil {
			marks = run.Service.MarksValue(ctx, peer, err)
		}
	}
	return marks
}

// value returns r as a call of Run by name would.
func (r Result) value() reflection.Value {
	text := func(s string) reflection.Value { return reflection.Value{Kind: reflection.String, Text: s} }
	values := reflection.Value{Kind: reflection.Array}
	for _, v := range r.Values {
		values.Items = append(values.Items, text(v))
	}
	return reflection.Value{Kind: reflection.Message, Items: []reflection.Value{text("Output"), text(r.Output), text("Values"), values}}
}
