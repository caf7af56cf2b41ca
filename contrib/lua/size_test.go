package lua_test

import (
	"runtime"
	"strings"
	"testing"
	"time"

	"github.com/rpcgen/rpcgen/contrib/lua"
	"github.com/rpcgen/rpcgen/runtime/rpctest"
)

func TestNoStepBuildsAHugeValue(t *testing.T) {
	node := rpctest.NewNetwork(t).Node("ada")
	must(lua.Register(node, lua.Config{Allow: []string{"ada"}, Members: node.Group(node.Addr()), Deadline: time.Minute, Functions: map[string]any{
		"blobs":    func([][]byte) {},
		"anything": func(any) {},
		"records":  func([]struct{ Page [1 << 20]int8 }) {},
	}}))
	client := lua.NewInterpreterClient(node.Peer(node.Addr()))
	expect(t, client, [][2]string{{`
		big = ("x"):rep(2^24)
		function copies(v, n) local t = {} for i = 1, n do t[i] = v end return t end`, ""}})
	const long, large = "!longer than 16 MiB", "!more than 64 MiB"
	for _, c := range [][2]string{
		{`return #(big` + strings.Repeat("..big", 60) + `)`, long},
		{`return #(big .. ""), #(big:sub(2) .. 1)`, "16777216, 16777216"},
		{`local s = "x" while true do s = s .. s end`, long},
		{`return loadstring("return big .. 1")()`, long},
		{`return big .. "x" .. setmetatable({}, {__concat = function() return "x" end})`, long},
		{`return table.concat(copies("", 100), big)`, long},
		{`return (("%s"):rep(100)):format(unpack(copies(big, 100)))`, long},
		{`return (("%999999d"):rep(1000)):format(unpack(copies(1, 1000)))`, long},
		{`return (("%[1]s"):rep(100)):format(big)`, "!invalid option"},
		{`return #("%d"):format(copies(big, 100)) < 100`, "true"},
		{`return big:gsub("^x", big)`, long},
		{`return #("\255"):rep(2^20):upper()`, "1048576"},
		{`return big:byte(1, -1)`, "!at most 1048576 values"},
		{`return unpack({}, -2^62)`, "!at most 1048576 values"},
		{`loadstring("local function f() f() end f()", big)()`, "!stack overflow"},
		{`local t, k = {}, ("k"):rep(2^19) t[k] = loadstring("local t = ... t." .. k .. "(t)") t[k](t)`, "!stack overflow"},
		{`blobs(copies(big, 100))`, large},
		{`anything(copies(copies(true, 2^12), 2^14))`, large},
		{`records(copies({}, 1000))`, large},
		{`_parcel(big)`, "!more than 1 MiB"},
		{`_parcel(("{d\65\48\0\0\0\0\0\0tn"):rep(100))`, large},
		{`send(copies(self(), 1000), "", big:sub(1, 2^19))`, large},
	} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		expect(t, client, [][2]string{c})
		runtime.ReadMemStats(&after)
		// That counts garbage too, of which a growing list leaves four times its size.
		if allocated := (after.TotalAlloc - before.TotalAlloc) >> 20; allocated > 480 {
			t.Errorf("%.100s allocated %d MiB", c[0], allocated)
		}
	}
}

func TestConcatenation(t *testing.T) {
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`function two() return "a", "b" end`, ""},
		{`return 1 .. 2.5 .. "x", two() .. two(), (two() .. "-") .. "c"`, `"12.5x", "aa", "a-c"`},
		{`return (function(...) return ... .. ... end)("a", "b")`, `"aa"`},
		{`return {"a" .. "b", ["k" .. 1] = "v" .. 1, "c" .. two()}`, `{"ab", "ca", k1 = "v1"}`},
		{`local function f(a, s) local t = "t" s = s .. t .. s a = a .. s return a, s, t end return f("a", "s")`, `"asts", "sts", "t"`},
		{`local s = "s" local function f() s = s .. s end f() local t t = s .. "!" return t`, `"ss!"`},
		{`local a, b = "a", "b" a, b = b .. a, a .. b return a, b`, `"ba", "ab"`},
		{`local a = "a" return a .. (nil or "b"), a .. (a and "c" .. a), #a .. a == "1a" and a .. 1`, `"ab", "aca", "a1"`},
		{`return "..0" .. "..1", ("a" .. "b"):upper()`, `"..0..1", "AB"`},
		{`return setfenv(function(a) return a .. a end, {})("x")`, `"xx"`},
		{`local t = setmetatable({}, {__concat = function(a, b) return "(" .. type(a) .. " " .. (type(b) == "string" and b or "t") .. ")" end})
		  return "a" .. "b" .. t .. "c" .. "d", 1 .. t`, `"ab(table cd)", "(number t)"`},
		{"local a\n\nreturn 'x' .. a", "!chunk:3: cannot perform concat operation between string and nil"},
		{`return table.concat({}), table.concat({1, 2, 3}, ", ", 2, 9), table.concat({1}, "", 2, 1)`, `"", "2, 3", ""`},
		{`return table.concat({1, {}})`, "!invalid value (table) at index 2"},
	})
}

func TestStringFunctions(t *testing.T) {
	expect(t, serve(t, lua.Config{}), [][2]string{
		{`return ("%5.2f%% %-3s|%03d %x %q %s %s %c"):format(1.234, "a", 7, 255, "q", true, nil, 65, "spare")`, `" 1.23% a  |007 ff \"q\" true nil A"`},
		{`return ("%s %s"):format(1)`, "!bad argument #3"},
		{`return ("100%"):format()`, "!invalid option"},
		{`return ("aé\255"):upper(), ("AÉ"):lower()`, `"AÉ\255", "aé"`},
		{`return {("abc"):byte()}, {("abc"):byte(-1)}, {("abc"):byte(2, 9)}, {("abc"):byte(-9, -2)}, {("abc"):byte(4)}`, "{97}, {99}, {98, 99}, {97, 98}, {}"},
	})
}
