package lua_test

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/cluster"
	"github.com/rpcgen/rpcgen/runtime/loop"
	"github.com/rpcgen/rpcgen/runtime/rpc"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// serve returns a client of a new interpreter, which by default has ample time.
func serve(t *testing.T, config lua.Config) *lua.InterpreterClient {
	network := rpctest.NewNetwork(t)
	node := network.Node("member")
	if config.Allow = []string{"ada"}; config.Deadline == 0 {
		config.Deadline = time.Minute
	}
	must(lua.Register(node, config))
	return lua.NewInterpreterClient(network.Node("ada").Peer(node.Addr()))
}

// expect runs chunks. A want that starts with ! is part of an error.
func expect(t *testing.T, client *lua.InterpreterClient, cases [][2]string) {
	t.Helper()
	for _, c := range cases {
		result, err := client.Run(t.Context(), c[0])
		got := result.Output + strings.Join(result.Values, ", ")
		if part, fails := strings.CutPrefix(c[1], "!"); fails && !strings.Contains(fmt.Sprint(err), part) || !fails && (err != nil || got != c[1]) {
			t.Errorf("%.100s\ngot  %.200s, %.200v\nwant %s", c[0], got, err, c[1])
		}
	}
}

func TestChunks(t *testing.T) {
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`n = 1; function bump() n = n + 1 return n end`, ""},
		{`return bump(), bump()`, "2, 3"},
		{"\ufeffprint('a', 1, {2})\r\nreturn nil, true -- end", "a\t1\t{2}\nnil, true"},
		{"\ufeff#![[/usr/bin/env lua\r\nerror('here')", "!chunk:2: here"},
		{"#!/usr/bin/env lua", ""},
		{`return loadstring("#!lua\nreturn 5")()`, "5"},
		{`return {1, "two", x = {}, ["end"] = 0.5, [10] = print}`, `{1, "two", [10] = <function>, ["end"] = 0.5, x = {}}`},
		{`local t = {} t.t = t return t`, "{t = <table that holds itself>}"},
		{`n = 10 print("before") error("boom")`, "!boom\nafter printing:\nbefore"},
		{`return n`, "10"},
		{`error({code = 3})`, "!{code = 3}"},
		{`x = = 1`, "!line:1"},
		{`local function f() return 1 + f() end f()`, "!stack overflow"},
		{`return io, os, package, require, dofile, loadfile, module, debug, channel`, "nil" + strings.Repeat(", nil", 8)},
	})
}

func TestLimits(t *testing.T) {
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`return ("x"):rep(2^40)`, "!longer than 16 MiB"},
		{`return (""):rep(2^40), ("ab"):rep(2), ("x"):rep(-1)`, `"", "abab", ""`},
		{`big = ("x"):rep(2^20) return (big:gsub("x", big))`, "!longer than 16 MiB"},
		{`local t = {} for i = 1, 100 do t[i] = big end return table.concat(t)`, "!longer than 16 MiB"},
		{`return table.concat({1, "b", 3}, "-", 2)`, `"b-3"`},
		{`unpack({}, 1, 1e9)`, "!at most 1048576 values"},
		{`local function f(n) return n > 0 and 1 + f(n - 1) or 0 end return f(1900)`, "1900"},
		{`print(big, big)`, "!print at most"},
		{`local t = {} for i = 1, 50 do t = {t, t} end return t`, "!more than 1 MiB"},
		{`local t = {} t[2^24] = 1 return #t, t[2^24]`, "0, 1"},
		{`local t = {} t[2^20] = 1 table.insert(t, 2)`, "!at most 1048576 items"},
		{strings.Repeat(" ", 1<<20+1), "!the limit is"},
	})
}

func TestChunksThatStrainTheCompiler(t *testing.T) {
	var numbers strings.Builder
	for i := range 20_000 {
		fmt.Fprint(&numbers, i, ",")
	}
	fifty := strings.Repeat("1,", 50)
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`function two() return 2, 3 end`, ""},
		{`local t = {` + fifty + `x = {7}} return #t, t[1], t.x`, "50, 1, {7}"},
		{`local t = {` + fifty + `x = {7}, two(), y = two()} return #t, t[1], t[51], t.y`, "51, 1, 2, 2"},
		{`return {1, x = two()}, {x = 1, two()}`, "{1, x = 2}, {2, 3, x = 1}"},
		{`return #{` + fifty + `1, two()}, #{` + fifty + `(two())}`, "53, 51"},
		{`return {` + fifty + `two()}`, "!after exactly 50 items"},
		{`return #{` + strings.Repeat("1,", 25_550) + `}`, "25550"},
		{`return #{` + strings.Repeat("1,", 25_551) + `}`, "!at most 25550 items"},
		{`assert(loadstring("return {" .. ("1,"):rep(30000) .. "}"))`, "!at most 25550 items"},
		{`return loadstring("return ...")(4)`, "4"},
		{`return {` + numbers.String() + `}`, "!at most 10000 different"},
		{`return x` + strings.Repeat("+x", 10_000), "!nest too deeply"},
	})
}

func TestWhereTheLibraryStraysFromLua(t *testing.T) {
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`local a, b, c = 1, 2, 3 a, b, c = c, a, b return a, b, c`, "3, 1, 2"},
		{`local a, b = 0, 1 for _ = 1, 10 do a, b = b, a + b end return a`, "55"},
		{`local i, t = 1, {} i, t[i], t.x = i + 1, "a" return i, t`, `2, {"a"}`},
		{`local a, t = 0, {} t.x, a, g = unpack{1, 2, 3, 4} return t, a, g`, "{x = 1}, 2, 3"},
		{`local function f(s) local n = 1 s = tostring(s) return s, n end return f(2)`, `"2", 1`},
		{`local function f(s) local n = 1 s = nil or s .. n s = s and s .. n return s, n end return f(2)`, `"211", 1`},
		{"local a\n\na, a.x = 1, 2", "!chunk:3:"},
		{`local n = 0 local function bump() n = n + 1 end pcall(error, "x") bump() return n`, "1"},
		{`local n = 0 xpcall(function() local m = 7 n = 1 get = function() return m end error() end, tostring) return n, get()`, "1, 7"},
		{`local n = 5 get = function() return n end error("kept")`, "!kept"},
		{`return get()`, "5"},
		{`return pcall(function(...) return ... end, 1, nil, 3)`, "true, 1, nil, 3"},
		{`return pcall(error, {1})`, "false, {1}"},
		{`return (pcall(nil)), pcall(pcall, error, "x", 0)`, `false, true, false, "x"`},
		{`return xpcall(function() error({2}) end, function(e) return e[1] end)`, "false, 2"},
		{`local function f() assert(pcall(f)) end f()`, "!stack overflow"},
		{`each = select(2, pcall(string.gmatch, "ab", "."))`, ""},
		{`return each(), each()`, `"a", "b"`},
		{`return tonumber("1e3"), tonumber("0x10"), tonumber("10", 2), tonumber("inf"), math.huge`, "1000, 16, 2, nil, 1/0"},
	})
}

func TestSentValuesArriveWhole(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		node := rpctest.NewNetwork(t).Node("ada")
		must(lua.Register(node, lua.Config{Allow: []string{"ada"}, Members: node.Group(node.Addr())}))
		client := lua.NewInterpreterClient(node.Peer(node.Addr()))
		for _, c := range [][3]string{
			{`t = {x = {7}} for i = 1, 100 do t[i] = {i} end send(self(), "got = ...", t)`, `#got, got[51], got.x`, "100, {51}, {7}"},
			{`t = {} for i = 1, 40000 do t[i] = i end send(self(), "got = ...", t)`, `#got, got[40000]`, "40000, 40000"},
			{`send(self(), "got = {...}", unpack(t, 1, 300))`, `#got`, "300"},
			{`t = {} for i = 1, 60 do t = {1, 2, 3, 4, 5, t} end send(self(), "got = ...", t)`, `#got`, "6"},
			{`send(self(), "#!lua\ngot = ...", 3)`, `got`, "3"},
			{`send(self(), "got = {select('#', ...), ...}", false, nil, "", nil)`, `got`, `{4, false, [4] = ""}`},
		} {
			expect(t, client, [][2]string{{c[0], ""}})
			synctest.Wait()
			expect(t, client, [][2]string{{"return " + c[1], c[2]}})
		}
		expect(t, client, [][2]string{
			{`t = {} t.t = t send(self(), "", t)`, "!holds itself"},
			{`t = {} for i = 1, 50 do t = {t, t} end send(self(), "", t)`, "!more than 1 MiB"},
			{`_parcel("{s")`, "!cut short"},
			{`_parcel(("{"):rep(100))`, "!damaged"},
		})
	})
}

func TestTheDeadlineStopsAChunk(t *testing.T) {
	client := serve(t, lua.Config{Deadline: 20 * time.Millisecond})
	for _, chunk := range []string{
		`while true do end`,
		`while true do pcall(function() while true do end end) end`,
		`xpcall(function() while true do end end, function() while true do end end) while true do end`,
		`return (("a"):rep(100)):find(("a*"):rep(30) .. "b")`,
		`return (("("):rep(2^23)):match("%b()")`,
		`for _ in (("a"):rep(100)):gmatch((".-"):rep(30) .. "b") do end`,
	} {
		if _, err := client.Run(t.Context(), chunk); rpc.CodeOf(err) != rpc.DeadlineExceeded {
			t.Errorf("%s: got %v", chunk, err)
		}
	}
}

func TestPatterns(t *testing.T) {
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`return ("key = value"):find("(%w+)%s*=%s*(%w+)")`, `1, 11, "key", "value"`},
		{`return ("a.b"):find(".", 1, true), ("abc"):find("", 10)`, "2, 4, 3"},
		{`return ("abcabc"):find("b", -3)`, "5, 5"},
		{`return ("abc"):match("()b()"), ("abc"):match("^b"), ("abc"):match("^b", 2)`, `2, nil, "b"`},
		{`return ("f(a(b)c)d"):match("%b()")`, `"(a(b)c)"`},
		{`return ([[say "it's"]]):match("([\"'])(.-)%1")`, `"\"", "it's"`},
		{`return ("THE (quick) fox"):gsub("%f[%a]%a+", "<%0>")`, `"<THE> (<quick>) <fox>", 3`},
		{`return ("abc"):gsub("", "-")`, `"-a-b-c-", 4`},
		{`return ("abc"):gsub("%w*", "%%%1")`, `"%abc%", 2`},
		{`return ("aaa"):gsub("^a", "b")`, `"baa", 1`},
		{`return ("a b c"):gsub("%a", {a = 1, b = false}, 2)`, `"1 b c", 2`},
		{`return ("a=1"):gsub("(%a)=(%d)", function(k, v) return v .. k end)`, `"1a", 1`},
		{`local t = {} for k, v in ("a=1, b=2"):gmatch("(%w+)=(%w+)") do t[k] = v end return t`, `{a = "1", b = "2"}`},
		{`return ("a^b"):gmatch("^b")()`, `"^b"`},
		{`return ("a]-"):match("[]-]+")`, `"]-"`},
		{`return ("a"):match("[a")`, "!without a ]"},
		{`return ("a"):match("(a")`, "!without a )"},
		{`return ("a"):match("%1")`, "!no finished capture"},
		{`return ("a"):gsub("a", "%2")`, "!no capture %2"},
	})
}

func TestGoFunctions(t *testing.T) {
	type order struct {
		Item   string
		Sizes  []uint8
		Tags   map[string]bool
		From   netip.Addr
		Next   *order
		hidden int
	}
	expect(t, serve(t, lua.Config{Functions: map[string]any{
		"echo":  func(o order) order { o.hidden++; return o },
		"sum":   func(_ context.Context, first int8, rest ...float64) (int8, int) { return first, len(rest) },
		"show":  func(v any) string { return fmt.Sprint(v) },
		"fail":  func() (int, error) { return 0, errors.New("100% broken") },
		"crash": func() { panic("oops") },
		"huge":  func() int64 { return 1<<53 + 1 },
		"ring":  func() *order { o := new(order); o.Next = o; return o },
	}}), [][2]string{
		{`return echo{Item = "\255", Sizes = {65}, Tags = {a = true}, From = "::1"}`, `{From = "::1", Item = "\255", Sizes = "A", Tags = {a = true}}`},
		{`return sum(1, 2, 3)`, "1, 2"},
		{`return show{1, {a = "b"}}, show(nil)`, `"[1 map[a:b]]", "<nil>"`},
		{`sum()`, "!takes 1 arguments, not 0"},
		{`sum(128)`, "!128 does not fit int8"},
		{`sum(1.5)`, "!1.5 does not fit int8"},
		{`sum(1, "2")`, "!argument 2 of sum: got a string, want float64"},
		{`echo{Itme = ""}`, "!no field Itme"},
		{`echo{hidden = 1}`, "!no field hidden"},
		{`show{1, x = 2}`, "!does not fit"},
		{`local o = {} o.Next = o echo(o)`, "!holds itself"},
		{`ring()`, "!holds itself"},
		{`fail()`, "!100% broken"},
		{`crash()`, "!oops"},
		{`huge()`, "!too large"},
		{`return (pcall(fail))`, "false"},
	})
}

func TestOnlyListedIdentitiesRunChunks(t *testing.T) {
	network := rpctest.NewNetwork(t)
	node := network.Node("member")
	for _, config := range []lua.Config{{}, {Allow: []string{"ada"}, Functions: map[string]any{"f": 1}}} {
		if _, err := lua.Register(node, config); err == nil {
			t.Errorf("%+v was accepted", config)
		}
	}
	must(lua.Register(node, lua.Config{Allow: []string{"ada"}}))
	for _, name := range []string{"bob", ""} {
		if _, err := lua.NewInterpreterClient(network.Node(name).Peer(node.Addr())).Run(t.Context(), ""); rpc.CodeOf(err) != rpc.PermissionDenied {
			t.Errorf("%q got %v", name, err)
		}
	}
}

func TestChunksStayApartWhileAGoFunctionWaits(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		client := serve(t, lua.Config{Functions: map[string]any{"nap": func(ctx context.Context) error { return loop.Sleep(ctx, time.Second) }}})
		for _, name := range []string{"a", "b", "c"} {
			if err := client.Post(t.Context(), `local seen = order or "" nap() order = seen .. ...`, name); err != nil {
				t.Fatal(err)
			}
		}
		expect(t, client, [][2]string{{`return order`, `"abc"`}})
	})
}

func TestChunksSendChunks(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		network := rpctest.NewNetwork(t)
		nodes := []*rpc.Node{network.Node("member"), network.Node("member"), network.Node("member")}
		var log strings.Builder
		for _, node := range nodes {
			app := must(cluster.Join(t.Context(), node, "ring", cluster.Fixed(nodes[0].Addr(), nodes[1].Addr(), nodes[2].Addr())))
			must(lua.Register(node, lua.Config{Allow: []string{"ada", "member"}, Members: app.All(), Log: slog.New(slog.NewTextHandler(&log, nil))}))
		}
		time.Sleep(time.Minute)
		client := lua.NewInterpreterClient(network.Node("ada").Peer(nodes[0].Addr()))
		const awkward = `{0/0, -1/0, 1e+300, 0.1, "\") x = 1 --\n\000\255é]]", [true] = {}}`
		expect(t, client, [][2]string{
			{`answers = 0 send(members(), [[send(..., "answers = answers + 1") -- reply]], self())`, ""},
			{`send(self(), "got = ...", ` + awkward + `)`, ""},
			{`send(self(), "print('hello') error('late')")`, ""},
			{`send({self(), "127.0.0.1:1"}, "answers = 100")`, "!127.0.0.1:1 is not a member"},
			{`send(self(), "end) x = (function()")`, "!the chunk to send"},
			{`send(self(), "", print, 1)`, "!a function cannot be sent"},
		})
		synctest.Wait()
		expect(t, client, [][2]string{{`return answers, #members(), got`, "3, 3, " + awkward}})
		if !strings.Contains(log.String(), "line=hello") || !strings.Contains(log.String(), "late") {
			t.Errorf("the log is:\n%s", &log)
		}
	})
}
