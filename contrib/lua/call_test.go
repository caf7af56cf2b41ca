package lua_test

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"log/slog"
	"slices"
	"strings"
	"sync"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/contrib/lua/internal/sample"
	"github.com/rpcgen/rpcgen/internal/check/testsvc"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
	"github.com/rpcgen/rpcgen/runtime/sim"
	"github.com/rpcgen/rpcgen/testdata/golden/foreign"
	v1 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v1"
	v2 "github.com/rpcgen/rpcgen/testdata/golden/ledger/v2"
)

type desk struct{}

func (desk) Echo(_ context.Context, r sample.Record) (sample.Record, error) { return r, nil }
func (desk) Sleep(ctx context.Context, d time.Duration) error               { return loop.Sleep(ctx, d) }

func (desk) Divide(_ context.Context, a, b int) (int, int, error) {
	if b == 0 {
		return 0, 0, rpc.Errorf(rpc.OutOfRange, "100%% zero")
	}
	return a / b, a % b, nil
}

// Count fails at 13 if that is its end, and has no end if to is negative.
func (desk) Count(_ context.Context, to int) iter.Seq2[int, error] {
	return func(yield func(int, error) bool) {
		for i := 1; i != to+1; i++ {
			if i == 13 && to == 13 {
				yield(0, rpc.Errorf(rpc.Aborted, "unlucky"))
				return
			}
			if !yield(i, nil) {
				return
			}
		}
	}
}

func (desk) Repeat(_ context.Context, r sample.Record, times int) iter.Seq2[sample.Record, error] {
	return func(yield func(sample.Record, error) bool) {
		for i := 0; i < times && yield(r, nil); i++ {
		}
	}
}

// A journal collects text from any goroutine.
type journal struct {
	mu   sync.Mutex
	text strings.Builder
}

func (j *journal) Write(p []byte) (int, error) {
	j.mu.Lock()
	defer j.mu.Unlock()
	return j.text.Write(p)
}

// take returns the text since the last take.
func (j *journal) take() string {
	j.mu.Lock()
	defer j.mu.Unlock()
	defer j.text.Reset()
	return j.text.String()
}

// A pair is the members a and b, which their chunks know by those names, and a client of a.
type pair struct {
	*lua.InterpreterClient
	t          *testing.T
	a, b       *rpc.Node
	log, heard journal // a's log, and what b's Probe was given
}

func newPair(t *testing.T, node func() *rpc.Node, config lua.Config) *pair {
	p := &pair{t: t, a: node(), b: node()}
	config.Allow, config.Log = []string{""}, slog.New(slog.NewTextHandler(&p.log, nil))
	if config.Deadline == 0 {
		config.Deadline = time.Minute
	}
	operator := node()
	for _, n := range []*rpc.Node{p.b, p.a} {
		config.Members = n.Group(p.a.Addr(), p.b.Addr())
		must(lua.Register(n, config))
		sample.RegisterDesk(n, desk{}, rpc.OnLoop)
		p.InterpreterClient = lua.NewInterpreterClient(operator.Peer(n.Addr()))
		must(p.Run(t.Context(), `a, b = ...`, p.a.Addr(), p.b.Addr()))
	}
	testsvc.RegisterProbe(p.b, testsvc.Funcs{Call: func(_ context.Context, data []byte) ([]byte, error) {
		_, err := p.heard.Write(data)
		return data, err
	}}, rpc.OnLoop)
	return p
}

// inBubble runs test in virtual time, where a leaked fiber fails it.
func inBubble(t *testing.T, config lua.Config, test func(*pair)) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		test(newPair(t, func() *rpc.Node { return network.Node("") }, config))
	})
}

func onSockets(t testing.TB) func() *rpc.Node {
	key := rpc.NewKey()
	return func() *rpc.Node {
		node := must(rpc.NewNode(key))
		t.Cleanup(func() { _ = node.Close() })
		if err := node.Listen("127.0.0.1:0"); err != nil {
			t.Fatal(err)
		}
		return node
	}
}

func (p *pair) expect(chunk, want string) {
	p.t.Helper()
	expect(p.t, p.InterpreterClient, [][2]string{{chunk, want}})
}

func (p *pair) post(chunk string, args ...string) {
	p.t.Helper()
	if err := p.Post(p.t.Context(), chunk, args...); err != nil {
		p.t.Fatal(err)
	}
}

// logged waits a minute, and checks that the log has gained one line for each part.
func (p *pair) logged(parts ...string) {
	p.t.Helper()
	time.Sleep(time.Minute)
	log := p.log.take()
	if strings.Count(log, "\n") != len(parts) || slices.ContainsFunc(parts, func(part string) bool { return !strings.Contains(log, part) }) {
		p.t.Errorf("want %q in the log:\n%.2000s", parts, log)
	}
}

func TestCallsOnSockets(t *testing.T) {
	p := newPair(t, onSockets(t), lua.Config{})
	testsvc.RegisterOther(p.b, testsvc.Funcs{}, rpc.Parallel, rpc.Allow("ada"))
	expect(t, p.InterpreterClient, [][2]string{
		{`return rpc.call(b, "Desk/Divide", {a = 7, b = 2})`, "{Quotient = 3, Rest = 1}"},
		{`return rpc.call(self(), "sample.Desk.divide", {A = 7, B = 7}).quotient`, "1"},
		{`return rpc.call(b, "Desk/Sleep"), rpc.call(b, "Probe/Note", {data = "1"})`, "nil, nil"},
		{`return rpc.call(b, "Probe/Echo", {data = "\255\0'"}), #rpc.call(b, "Probe/Echo", {data = ("x"):rep(2^20)})`, `"\255\000'", 1048576`},
		{`local f = rpc.future(b, "Probe/Echo", {data = "f"}) return f:ready(), f:await(), f:ready(), f:await()`, `false, "f", true, "f"`},
		{`local got = "not yet"
		  rpc.async(b, "Probe/Echo", {data = "g"}, function(result, err) got = {result, err} end)
		  local before = got
		  while got == before do rpc.call(b, "Desk/Sleep") end
		  return before, got`, `"not yet", {"g"}`},
		{`local r = rpc.broadcast({b, a, "gone:1"}, "Probe/Echo", {data = "x"})
		  return r[1].From == b, r[1].Value, r[1].Err, r[2].Err.Code, r[3].Err.Message`, `true, "x", nil, "Unimplemented", "it is not a member: members() lists their addresses"`},
		{`return rpc.async(b, "Desk/Sleep", nil, nil, nil)`, ""},
		{`return rpc.broadcast({}, "Probe/Echo"), #rpc.future(members(), "Desk/Sleep"):await()`, "{}, 2"},

		{`return rpc.call(b, "Desk/Count", {to = 3}), rpc.call(b, "Desk/Count")`, "{1, 2, 3}, {}"},
		{`return rpc.call(b, "Probe/Upload", nil, {"a", "b"}), rpc.future(b, "Probe/Chat", {}, {"c", ""}):await()`, `"ab", {"c", ""}`},
		{`for n in rpc.stream(b, "Desk/Count", {to = -1}) do if n == 100 then return n end end`, "100"},
		{`local all = {} for s in rpc.stream(b, "Probe/Chat", nil, {rpc.null, "x"}) do all[#all + 1] = s end return all`, `{rpc.null, "x"}`},
		{`for n in rpc.stream(b, "Desk/Count", {to = 13}) do last = n end`, "!unlucky"},
		{`return last`, "12"},
		{`rpc.call(b, "Desk/Count", {to = 13})`, "!unlucky"},

		{`return select(2, pcall(rpc.call, b, "Desk/Divide"))`, `{Code = "OutOfRange", Marks = {}, Message = "100% zero", NotExecuted = false}`},
		{`local _, err = pcall(rpc.call, b, "Desk/Divide") return ("got " .. err):match("^got OutOfRange: .* 100%% zero$") ~= nil`, "true"},
		{"\nrpc.call(b, 'Desk/Divide')", "!OutOfRange: chunk:2: Desk/Divide at " + p.b.Addr() + ": 100% zero"},
		{`return select(2, pcall(rpc.call, b, "Desk/Divide", {c = 1})).NotExecuted`, "true"},
		{`rpc.call(b, "Dusk/Echo")`, `!no service "Dusk"`},
		{`rpc.call(b, "Other/Echo")`, `!among what this node may call there, no service "Other"`},
		{`rpc.call(b, "Desk/Ecko")`, `!no method "Ecko"`},
		{`rpc.call(b, "Desk")`, "!is a service"},
		{`rpc.call(b, "Desk/Divide", {c = 1})`, `!no field "c" (known: a, b)`},
		{`rpc.call(b, "Desk/Divide", {7, 2})`, "!(fields: a, b), got a list"},
		{`rpc.call(b, "Desk/Divide", 7, 2)`, "!go in one table"},
		{`rpc.call(b, "Desk/Divide", {}, {2})`, "!takes no stream"},
		{`rpc.call(b, "Desk/Divide", {}, print)`, "!a function cannot be sent"},
		{`rpc.call(b, "Probe/Upload", nil, {"a", 2})`, "!item 2: want a string, got 2"},
		{`rpc.stream(b, "Desk/Sleep")()`, "!returns no stream"},
		{`rpc.call(members(), "Desk/Sleep")`, "!takes one member"},
		{`rpc.call(nil, "Desk/Sleep")`, "!nil is not a member"},
		{`rpc.timeout(0)`, "!above 0"},

		{`local t = {3, 1, 2}
		  table.sort(t, function(x, y) return rpc.call(b, "Desk/Divide", {a = x, b = y}).Quotient == 0 end)
		  return t, pcall(pcall, string.gsub, "ab", ".", function(s) return rpc.call(b, "Probe/Echo", {data = s .. s}) end)`, `{1, 2, 3}, true, true, "aabb", 2`},
		{`bounce = [[local bounce, n = ... if n == "0" then return end
		    rpc.call(self() == a and b or a, "Interpreter/Run", {chunk = bounce, args = {bounce, tostring(n - 1)}})]]
		  return rpc.call(self(), "Interpreter/Run", {chunk = bounce, args = {bounce, "10"}})`, `{Output = "", Values = {}}`},
	})
	if _, err := p.Run(t.Context(), `rpc.call(b, "Desk/Divide")`); rpc.CodeOf(err) != rpc.OutOfRange {
		t.Errorf("got %v", err)
	}
}

type runner struct{}

func (runner) Run(context.Context, ...any) error {
	inner := rpc.Errorf(rpc.NotFound, "%w: %w", &foreign.StepError{Step: "inner"}, foreign.ErrFull)
	return foreign.Errors{&foreign.StepError{Step: "\xff", Err: inner}, &foreign.BatchError{}}
}

func TestAnErrorHasItsMarks(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		foreign.RegisterRunner(p.b, runner{}, rpc.OnLoop)
		p.expect(`marks = select(2, pcall(rpc.call, b, "Runner/Run")).Marks
			return marks["foreign.ErrFull"], marks["foreign.PathError"], marks["foreign.BatchError"], #marks["foreign.Errors"]`, "true, nil, {Rows = {}}, 2")
		p.expect(`local e = marks["foreign.StepError"] return e.step, e.Err.Code, e.Err.Marks["foreign.StepError"]`, `"\255", "NotFound", {Step = "inner"}`)
		p.expect(`return rpc.broadcast({b}, "Runner/Run")[1].Err.Marks["foreign.ErrFull"]`, "true")
		p.expect(`send(b, [[rpc.call(b, "Runner/Run")]], function(_, err) marks = err.Marks end)`, "")
		p.logged("several") // that of the broadcast
		p.expect(`return marks["foreign.ErrFull"], marks["foreign.StepError"].Err.Code`, `true, "NotFound"`)
		p.expect(`marks = select(2, pcall(rpc.call, b, "Interpreter/Run", {chunk = [[rpc.call(b, "Runner/Run")]]})).Marks
			return marks["foreign.ErrFull"], marks["foreign.StepError"].Err.Code`, `true, "NotFound"`)
		if _, err := p.Run(p.t.Context(), `rpc.call(b, "Runner/Run")`); !errors.Is(err, foreign.ErrFull) {
			p.t.Errorf("got %v", err)
		}
	})
}

func TestAnOpenStreamGoesBothWays(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		expect(p.t, p.InterpreterClient, [][2]string{
			{`s = rpc.open(b, "Probe/Chat") for i = 1, 3 do s:send(i .. (last or "")) last = s:receive() end return last`, `"321"`},
			{`s:send(1)`, "!the item: want a string, got 1"},
			{`s.send("x")`, "!write s:send(item)"},
			{`return s:send(("x"):rep(2^20)), s:send("y"), s:close()`, "true, true"},
			{`local sizes = {} for item in s.receive do sizes[#sizes + 1] = #item end return sizes, s:receive()`, "{1048576, 1}, nil"},
			{`s:send("z")`, "!closed for sending"},
			{`s = rpc.open(b, "Probe/Upload") s:send("a") s:send("b") s:close() return s:receive(), s:receive()`, `"ab", nil`},
			{`rpc.open(b, "Desk/Count")`, "!takes no stream"},
			{`rpc.open("gone:1", "Probe/Chat")`, "!not a member"},
			{`rpc.open(b, "Probe/Chat", {}, {"a"})`, "!takes no items"},
			{`s = rpc.open(b, "Probe/Chat") s:receive()`, "!DeadlineExceeded"},
			{`s:send("late")`, "!DeadlineExceeded"},
		})
		p.logged()
		p.expect(`rpc.timeout(math.huge) s = rpc.open(b, "Probe/Upload") s:send("a")`, "")
		p.logged()
		p.expect(`rpc.stop() s:receive()`, "!Canceled")
		p.log.take()
		p.expect(`rpc.open(b, "Probe/Chat")`, "")
		p.logged("DeadlineExceeded")
	})
}

func TestAChunkThatIsStoppedWhileItOpensAStreamLeavesNoCall(t *testing.T) {
	work := func(ctx context.Context) error { return loop.Sleep(ctx, 2*time.Second) }
	inBubble(t, lua.Config{Functions: map[string]any{"work": work}}, func(p *pair) {
		ctx, cancel := context.WithTimeout(p.t.Context(), time.Second)
		defer cancel()
		_, _ = p.Run(ctx, `rpc.timeout(math.huge) work() s = rpc.open(b, "Probe/Chat")`)
		p.logged()
		p.expect(`rpc.stop() return s`, "nil")
		p.logged() // a call that was left would have failed now
	})
}

func TestWaitingChunksStayApart(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		start := time.Now()
		var all sync.WaitGroup
		for i := range 5 {
			all.Go(func() {
				result, err := p.Run(p.t.Context(), `print(...) pcall(rpc.call, b, "Desk/Sleep", {d = ...}) print(...) return ...`, fmt.Sprint(i, "s"))
				if want := fmt.Sprintf("{%[1]ds\n%[1]ds\n [\"%[1]ds\"]}", i); err != nil || fmt.Sprint(result) != want {
					p.t.Errorf("got %v, %v", result, err)
				}
			})
		}
		if all.Wait(); time.Since(start) >= 5*time.Second {
			p.t.Errorf("they took %v", time.Since(start))
		}
	})
}

func TestOnlyTimeOnTheLoopCounts(t *testing.T) {
	work := func(ctx context.Context) error { return loop.Sleep(ctx, 300*time.Millisecond) }
	inBubble(t, lua.Config{Deadline: 400 * time.Millisecond, Functions: map[string]any{"work": work}}, func(p *pair) {
		p.expect(`work() rpc.call(b, "Desk/Sleep", {d = "9s"}) return 1`, "1")
		p.expect(`work() rpc.call(b, "Desk/Sleep") work()`, "!stopped after 400ms")
		p.expect(`work() rpc.async(b, "Desk/Sleep", function() work() print("own") work() end)`, "")
		p.logged("line=own", "stopped after 400ms")
		p.expect(`rpc.call(b, "Desk/Sleep", {d = "11s"})`, "!DeadlineExceeded")
		p.expect(`rpc.timeout(math.huge) rpc.call(b, "Desk/Sleep", {d = "1h"}) rpc.timeout(0.5) return (pcall(rpc.call, b, "Desk/Sleep", {d = "1s"}))`, "false")
	})
}

func TestALoopOfCallsCanBeStopped(t *testing.T) {
	const forever = `while true do n = n + 1 pcall(rpc.call, b, "Desk/Sleep", {d = "1s"}) end`
	const chain = `local function again() n = n + 1 rpc.async(b, "Desk/Sleep", {d = "1s"}, function(_, _) again() end) end again()`
	inBubble(t, lua.Config{}, func(p *pair) {
		ctx, cancel := context.WithCancel(p.t.Context())
		time.AfterFunc(2500*time.Millisecond, cancel)
		if _, err := p.Run(ctx, `n = 0 f = rpc.future(b, "Desk/Sleep", {d = "5s"}) rpc.async(b, "Desk/Sleep", {d = "5s"}, print) `+forever); rpc.CodeOf(err) != rpc.Canceled {
			p.t.Errorf("got %v", err)
		}
		p.logged(`line="nil\tnil"`)
		p.expect(`return n, pcall(f.await)`, "3, true, nil")

		p.post(forever)
		p.post(chain)
		p.logged()
		p.expect(`rpc.stop() rpc.call(b, "Desk/Sleep", {d = "1s"}) n = 0`, "")
		p.logged("chunk failed", "stopped by rpc.stop")
		p.expect(`return n`, "0")

		p.post(forever)
		p.post(chain)
		p.logged()
		_ = p.a.Close()
		p.logged("chunk failed", "callback failed")
	})
	newPair(t, onSockets(t), lua.Config{Deadline: 20 * time.Millisecond}).expect(`while true do pcall(rpc.call, b, "Desk/Sleep") end`, "!stopped after 20ms")
}

func TestIgnoredErrorsAreLogged(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		for _, chunk := range []string{
			`rpc.async(b, "Desk/Divide")`,
			`rpc.async(b, "Desk/Divide", function(result) end)`,
			`rpc.async(b, "Desk/Divide", function(result, err) error(err) end)`,
			`rpc.future(b, "Desk/Divide")`,
			`rpc.future(b, "Desk/Divide") rpc.call(b, "Desk/Sleep", {d = "1s"})`,
			`rpc.broadcast({b}, "Desk/Divide")`,
			`send(b, [[rpc.call(a, "Desk/Divide")]])`,
		} {
			p.expect(chunk, "")
			p.logged("100% zero")
		}
		p.expect(`rpc.async(b, "Desk/Divide", function(result, err) end) pcall(rpc.future(b, "Desk/Divide").await)
			rpc.stream(b, "Desk/Count", {to = -1})()`, "")
		p.logged()
	})
}

func TestCallsStartInOrder(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		p.expect(`local t = {}
			for i, method in ipairs{"Echo", "Note", "Echo", "Read", "Echo"} do
				t.data = tostring(i):rep(i == 3 and 2^19 or 1)
				rpc.async(b, "Probe/" .. method, t)
			end
			rpc.async(b, "Interpreter/Post", {chunk = "order = 'call'"})
			send(b, "order = order .. ' send'")
			return rpc.call(b, "Interpreter/Run", {chunk = "return order"}).Values`, `{"\"call send\""}`)
		if got := string(slices.Compact([]byte(p.heard.take()))); got != "12345" {
			p.t.Errorf("got %s", got)
		}
	})
}

func TestShutdownDeliversCallsThatWaitForASchema(t *testing.T) {
	p := newPair(t, onSockets(t), lua.Config{})
	p.expect(`for i, method in ipairs{"Echo", "Read", "Note", "echo", "read", "note"} do rpc.async(b, "Probe/" .. method, {data = tostring(i)}) end`, "")
	if err := p.a.Shutdown(t.Context()); err != nil {
		t.Error(err)
	}
	must(0, p.b.Do(t.Context(), func(context.Context) error { return nil }))
	if got := p.heard.take(); got != "123456" {
		t.Errorf("got %q, and the log is:\n%s", got, p.log.take())
	}
}

func TestSendCallsBack(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		p.expect(`send(b, "print('hi') return ... + 1", 1, function(result, err) one = {result, err} end)
			send(b, "error('no')", function(result, err) two = {result, err.Message} end)
			send({a, b}, "return self() == a", function(replies) three = {replies[1].Value.Values, replies[2].Value.Values} end)
			return one`, "nil")
		p.logged()
		p.expect(`return one, two, three`, `{{Output = "hi\n", Values = {"2"}}}, {[2] = "chunk:1: no"}, {{"true"}, {"false"}}`)
	})
}

func TestLimitsOnCalls(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		p.expect(`local gone = {} for i = 1, 10000 do gone[i] = "gone:1" end
			rpc.async(b, "Desk/Sleep") rpc.async(gone, "Desk/Sleep")`, "!at most 10000 calls")
		p.expect(`local t = {} for i = 1, 5 do t[i] = ("x"):rep(2^24) end rpc.call(b, "Desk/Echo", t)`, "!more than 64 MiB")
		p.expect(`local t = {("x"):rep(2^24)} for i = 1, 16 do rpc.async("gone:1", "Desk/Echo", t, function(_, _) end) end`, "!at most 256 MiB")
		for range 10 {
			p.post(`local function deep(n) if n == 0 then rpc.call(b, "Desk/Sleep", {d = "1s"}) else assert(pcall(deep, n - 1)) end end deep(99)`)
		}
		p.expect(`rpc.call(b, "Desk/Sleep")`, "!at most 1000 chunks")
		p.logged()
		p.expect(`return rpc.call(b, "Desk/Sleep")`, "nil")
	})
}

func TestSmallResultsThatMakeHugeTables(t *testing.T) {
	inBubble(t, lua.Config{}, func(p *pair) {
		// The bytes alone would fit.
		p.expect(`record = {Data = ("x"):rep(2^20 - 2^16), Tags = {}} for i = 1, 5000 do record.Tags[i] = "" end
			return #rpc.call(b, "Desk/Repeat", {record = record, times = 2})`, "2")
		p.expect(`rpc.call(b, "Desk/Repeat", {record = record, times = 60})`, "!more than 64 MiB: read them with rpc.stream")
		p.expect(`rpc.async(b, "Desk/Repeat", {record = {ByID = {["1000000"] = "x"}}, times = 5}, function(result) end)`, "")
		p.logged("a map with the key 1000000")
	})
}

func TestACallbackKeepsItsVariablesAfterAPanic(t *testing.T) {
	inBubble(t, lua.Config{Functions: map[string]any{"boom": func() { panic("boom") }}}, func(p *pair) {
		for _, fail := range []string{"boom()", "math.random(0)"} {
			p.expect(`local x = 1 rpc.async(b, "Desk/Sleep", {d = "1s"}, function() seen, x = x, 3 end) x = 2 `+fail+` return "went on"`, "!")
			p.expect(`local mine = "mine" seen = nil rpc.call(b, "Desk/Sleep", {d = "2s"}) return seen, mine`, `2, "mine"`)
		}
		p.expect(`return pcall(boom)`, `false, "boom"`)
	})
}

func TestUsersNamesWin(t *testing.T) {
	inBubble(t, lua.Config{Functions: map[string]any{"rpc": func() int { return 1 }}}, func(p *pair) {
		p.expect(`return rpc(), call, async, future, broadcast, timeout, null`, "1"+strings.Repeat(", nil", 6))
		p.expect(`rpc = 2 send(b, "", function() print(rpc) end)`, "")
		p.logged("line=2")
	})
}

type ledger1 struct{ v1.Ledger }

func (ledger1) Post(_ context.Context, e v1.Entry, _ int) (v1.Entry, error) { return e, nil }

type ledger2 struct{ v2.Ledger }

func (ledger2) Post(_ context.Context, _ int, _ bool, e v2.Entry) (v2.Entry, error) { return e, nil }

func TestMembersThatDieAndChange(t *testing.T) {
	sim.Run(t, func(w *sim.World) {
		boots := 0
		store := w.Node("store", func(n *sim.Node) {
			if boots++; boots == 1 {
				v1.RegisterLedger(n.RPC(), ledger1{}, rpc.OnLoop)
			} else {
				v2.RegisterLedger(n.RPC(), ledger2{}, rpc.OnLoop)
			}
		})
		w.Node("member", func(n *sim.Node) {
			v1.RegisterLedger(n.RPC(), ledger1{}, rpc.OnLoop)
			must(lua.Register(n.RPC(), lua.Config{Allow: []string{"ada"}, Members: n.RPC().Group("member", "store")}))
		})
		w.Client("ada", func(ctx context.Context, node *rpc.Node) error {
			client := lua.NewInterpreterClient(node.Peer("member"))
			for i, want := range []string{`5, ""`, `5, "Unavailable"`, `5, {}`} {
				result, err := client.Run(ctx, `local r = rpc.broadcast(members(), "Ledger/Post", {entry = {Cents = 5}})
						return r[1].Value.Cents, r[2].Err and r[2].Err.Code or r[2].Value.Memo or r[2].Value.Tags`)
				if got := strings.Join(result.Values, ", "); err != nil || got != want {
					return fmt.Errorf("got %s, %w; want %s", got, err, want)
				}
				switch i {
				case 0:
					store.Crash()
				case 1:
					store.Restart()
				}
				if err := loop.Sleep(ctx, 20*time.Second); err != nil {
					return err
				}
			}
			return nil
		})
	}, sim.Seeds(25))
}

func BenchmarkCall(b *testing.B) {
	node := onSockets(b)
	caller, server := node(), node()
	testsvc.RegisterProbe(server, testsvc.Funcs{}, rpc.OnLoop)
	must(lua.Register(caller, lua.Config{Allow: []string{""}, Members: caller.Group(server.Addr()), Deadline: time.Hour}))
	for _, size := range []int{48, 1 << 20} {
		b.Run(fmt.Sprint("go/", size), func(b *testing.B) {
			client, data := testsvc.NewProbeClient(caller.Peer(server.Addr())), make([]byte, size)
			must(0, caller.Do(b.Context(), func(ctx context.Context) error {
				for range b.N {
					must(client.Echo(ctx, data))
				}
				return nil
			}))
		})
		b.Run(fmt.Sprint("lua/", size), func(b *testing.B) {
			must(lua.NewInterpreterClient(caller.Peer(caller.Addr())).Run(b.Context(), `local n, size = ...
				local to, data = members()[1], ("x"):rep(size)
				for _ = 1, tonumber(n) do rpc.call(to, "Probe/Echo", {data = data}) end`, fmt.Sprint(b.N), fmt.Sprint(size)))
		})
	}
}
