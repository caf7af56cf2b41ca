package lock_test

import (
	"bytes"
	"context"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/bufbuild/protocompile"

	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/gosource"
	"github.com/rpcgen/rpcgen/cmd/rpcgen/internal/lock"
	"github.com/rpcgen/rpcgen/idl"
	"github.com/rpcgen/rpcgen/internal/schema"
)

const store = `package kv

import ("context"; "iter"; "time")

var _ time.Time
var _ iter.Seq[int]

type Item struct {
	Name string
	Size int32
	Tags map[string]int32
	Owner Person
}

type Person struct{ Email string; Age int }

//rpcgen:union
type Change interface{ isChange() }

type Added struct{ Item Item }
type Dropped struct{ Key string }

func (Added) isChange() {}
func (*Dropped) isChange() {}

//rpcgen:message
type Snapshot struct{ First, Second uint64 }

//rpcgen:error
var ErrMissing error

//rpcgen:service
type Store interface {
	Get(ctx context.Context, key, bucket string) (Item, error)
	Touch(ctx context.Context, at int64) error
	Watch(ctx context.Context) iter.Seq2[Change, error]
}
`

// load returns the model of each source, from one run of the front end.
func load(t testing.TB, sources ...string) []*idl.Package {
	t.Helper()
	dir := t.TempDir()
	write(t, filepath.Join(dir, "go.mod"), "module example.com/m\n\ngo 1.26\n")
	for i, source := range sources {
		write(t, filepath.Join(dir, fmt.Sprintf("p%03d", i), "source.go"), source)
	}
	packages, err := gosource.Load(t.Context(), gosource.Config{Dir: dir}, "./...")
	if err != nil {
		t.Fatal(err)
	}
	return packages
}

func write(t testing.TB, name, text string) {
	t.Helper()
	if err := os.MkdirAll(filepath.Dir(name), 0o755); err != nil {
		t.Fatal(err)
	}
	if err := os.WriteFile(name, []byte(text), 0o644); err != nil {
		t.Fatal(err)
	}
}

// apply also checks that the new lock is a valid .proto, and that applying it again changes nothing.
func apply(t testing.TB, pkg *idl.Package, previous *lock.File, breaking bool) *lock.File {
	t.Helper()
	f, err := lock.Apply(pkg, previous, breaking)
	if err != nil {
		t.Fatal(err)
	}
	resolver := &protocompile.SourceResolver{Accessor: func(name string) (io.ReadCloser, error) {
		if name != "lock.proto" {
			return nil, os.ErrNotExist
		}
		return io.NopCloser(bytes.NewReader(f.Data)), nil
	}}
	compiler := protocompile.Compiler{Resolver: protocompile.WithStandardImports(resolver)}
	if _, err := compiler.Compile(context.Background(), "lock.proto"); err != nil {
		t.Fatalf("%v in\n%s", err, f.Data)
	}
	if again, err := lock.Apply(pkg, f, false); err != nil || !bytes.Equal(again.Data, f.Data) {
		t.Fatalf("a second run fails or differs: %v\n%s", err, f.Data)
	}
	return f
}

func edit(t testing.TB, text string, edits ...string) string {
	t.Helper()
	for i := 0; i < len(edits); i += 2 {
		if !strings.Contains(text, edits[i]) {
			t.Fatalf("nothing to edit: no %q in\n%s", edits[i], text)
		}
		text = strings.ReplaceAll(text, edits[i], edits[i+1])
	}
	return text
}

func contains(t testing.TB, got any, wants ...string) {
	t.Helper()
	for _, want := range wants {
		if text := fmt.Sprintf("%s", got); !strings.Contains(text, want) {
			t.Errorf("no %q in\n%s", want, text)
		}
	}
}

// peersAgree returns what two programs built from the packages would say of the methods they share.
func peersAgree(a, b *idl.Package) error {
	for _, m := range a.Files[0].Services[0].Methods {
		caller, err := schema.Method(a.Files[0].Services[0].Schema, m.Name)
		if err != nil {
			return err
		}
		if callee, err := schema.Method(b.Files[0].Services[0].Schema, m.Name); err == nil {
			if err := schema.Compatible(caller, callee); err != nil {
				return err
			}
		}
	}
	return nil
}

type change struct {
	name  string
	edits []string
	want  []string // in the new lock, or in the error
	peers string   // in the peers' error, once a breaking change is accepted
}

func eachChange(t *testing.T, changes []change, check func(t *testing.T, c change, before, after *idl.Package, old *lock.File)) {
	sources := []string{store}
	for _, c := range changes {
		sources = append(sources, edit(t, store, c.edits...))
	}
	packages := load(t, sources...)
	old := apply(t, packages[0], nil, false)
	for i, c := range changes {
		t.Run(c.name, func(t *testing.T) { check(t, c, packages[0], packages[i+1], old) })
	}
}

func list(texts ...string) []string { return texts }

func TestCompatibleChanges(t *testing.T) {
	eachChange(t, []change{
		{name: "add a field first", edits: list("\tName string", "\tNew bool\n\tName string"), want: list("new = 5", "name = 1")},
		{name: "remove a field", edits: list("\tSize int32\n", ""), want: list("reserved 2;", "tags = 3")},
		{name: "reorder", edits: list("First, Second", "Second, First"), want: list("second = 2", "first = 1")},
		{name: "rename with a tag", edits: list("Name string", "Title string `rpc:\"name\"`"), want: list("name = 1")},
		{name: "rename with the Go name as the tag", edits: list("Name string", "Title string `rpc:\"Name\"`"), want: list("Name = 1")},
		{name: "change case", edits: list("Email", "EMail"), want: list("e_mail = 1")},
		{name: "add a sibling in another case", edits: list("\tSize int32", "\tSIZE bool\n\tSize int32"), want: list("Size = 2", "SIZE = 5")},
		{name: "name a type", edits: list("Size int32", "Size Grams", "type Person", "type Grams int32\ntype Person"), want: list("size = 2")},
		{name: "int to int64", edits: list("Age int", "Age int64"), want: list("age = 2")},
		{name: "rename and reorder a type", edits: list("Person", "Human", "Email string; Age int", "Age int; Email string"), want: list("message Human", "age = 2")},
		{name: "swap the names of types", edits: list("Person", "X", "Snapshot", "Person", "X", "Snapshot", "Email string; Age int", "Age int; Email string"), want: list("age = 2", "first = 1")},
		{name: "rename a stored message", edits: list("Snapshot", "Backup", "First, Second", "Second, First"), want: list("message=Backup", "second = 2")},
		{name: "move into an embedded struct", edits: list("\tName string", "\tbase", "type Person", "type base struct{ Name string }\ntype Person"), want: list("name = 1")},
		{name: "rename the package", edits: list("package kv", "package shelf"), want: list("package kv;")},
		{name: "swap parameters", edits: list("key, bucket", "bucket, key"), want: list("bucket = 2", "key = 1")},
		{name: "rename a parameter", edits: list("key, bucket", "id, bucket"), want: list("id = 1")},
		{name: "add a parameter first", edits: list("key, bucket string", "fresh bool, key, bucket string"), want: list("fresh = 3")},
		{name: "add a result", edits: list("(Item, error)", "(Item, bool, error)"), want: list("result = 1", "result2 = 2")},
		{name: "become idempotent", edits: list("\tGet(", "\t//rpcgen:idempotent\n\tGet("), want: list("IDEMPOTENT")},
		{name: "add a union member", edits: list("type Added", "type Aborted int\nfunc (*Aborted) isChange() {}\ntype Added"), want: list("aborted = 4", "added = 1")},
		{name: "rename all that has a name directive", edits: list(
			"type Store", "//rpcgen:name Store\ntype Shelf", "\tTouch(", "\t//rpcgen:name Touch\n\tPoke(",
			"var ErrMissing", "//rpcgen:name ErrMissing\nvar ErrGone", "Added", "Put", "type Put", "//rpcgen:name added\ntype Put",
		), want: list("service Store", "rpc Touch", "error=ErrMissing", "added = 1", "added_pointer = 2")},
	}, func(t *testing.T, c change, before, after *idl.Package, old *lock.File) {
		next := apply(t, after, old, false)
		contains(t, next.Data, c.want...)
		if got := after.Files[0].Services[0].FullName; got != "kv.Store" {
			t.Errorf("the service is now %s", got)
		}
		if err := lock.Compare(old, next); err != nil {
			t.Errorf("Compare: %v", err)
		}
		if err := peersAgree(before, after); err != nil {
			t.Errorf("peers: %v", err)
		}
	})
}

func TestBreakingChanges(t *testing.T) {
	eachChange(t, []change{
		{"type", list("Size int32", "Size string"), list("Store.Get.response.result.size is int32", "now"), "size"},
		{"width", list("Size int32", "Size int16"), list("size is int32", "int16"), "size"},
		{"pointer", list("Owner Person", "Owner *Person"), list("owner is struct", "*struct"), "owner"},
		{"map value", list("]int32", "]string"), list("tags is map[string]int32"), "tags"},
		{"duration", list("at int64", "at time.Duration"), list("at is int64", "duration"), "request.at"},
		{"parameter by position", list("at int64", "when string"), list("when is int64"), "request.when"},
		{"stream item", list("Seq2[Change", "Seq2[string"), list("Store.Watch.out is union"), "out"},
		{"one-way", list("\tTouch(", "\t//rpcgen:oneway\n\tTouch("), list("was unary and is now one-way"), "one-way"},
		{"stored message", list("Second uint64", "Second int64"), list("Snapshot.first is uint64"), ""},
		{"field rename", list("Name string", "Title string"), list("possible rename", "title", "`rpc:\"name\"`"), ""},
		{"rename to a related name and another type", list("Size int32", "SizeText string"), list("possible rename", "`rpc:\"size\"`, and the old type"), ""},
		{"rename to a plural", list("Owner Person", "Owners []Person"), list("`rpc:\"owner\"`"), ""},
		{"rename and widen", list("Size int32", "Bytes *int64"), list("`rpc:\"size\"`"), ""},
		{"struct field rename", list("Owner Person", "Keeper Person"), list("`rpc:\"owner\"`"), ""},
		{"rename within a renamed type", list("Person", "Human", "Email", "Mail"), list("`rpc:\"email\"`"), ""},
		{"parameter renamed and moved", list("key, bucket", "bucket, id"), list("keep the name key"), ""},
		{"field replaced", list("Owner Person", "Shelf uint8"), list("owner is gone and shelf", "keep the old one beside the new"), ""},
		{"field replaced beside a rename", list("Owner Person", "Shelf, Row bool", "Name string", "Title string"), list("`rpc:\"name\"`", "owner is gone and shelf", "(and 1 more) is new"), ""},
		{"stored field replaced", list("First, Second uint64", "First uint64; Price float64 `rpc:\",optional\"`"), list("Snapshot.second is gone and price"), ""},
		{"parameter replaced", list("key, bucket string", "bucket string, id float64"), list("request.key is gone and id is new"), ""},
		{"method rename", list("Touch", "Poke"), list("//rpcgen:name Touch"), ""},
		{"service rename", list("Store", "Shelf"), list("//rpcgen:name Store"), ""},
		{"error rename", list("ErrMissing", "ErrGone"), list("//rpcgen:name ErrMissing"), ""},
		{"member rename", list("Dropped", "Removed"), list("//rpcgen:name dropped"), ""},
		{"package name", list("package kv", "//rpcgen:name acme.kv\npackage kv"), list("was kv and is now acme.kv"), ""},
		{"moved into a struct", list("\tName string", "\tMeta struct{ Name string }"), list("name seems to have moved to meta"), ""},
		{"another struct", list("Person", "Team", "Email string; Age int", "Members []string"), list("was a Person and is now a Team"), ""},
	}, func(t *testing.T, c change, before, after *idl.Package, old *lock.File) {
		_, err := lock.Apply(after, old, false)
		contains(t, err, append(c.want, "-breaking")...)
		contains(t, lock.Compare(old, apply(t, after, old, true)), c.want...)
		if err := peersAgree(before, after); c.peers != "" {
			contains(t, err, c.peers)
		} else if err != nil {
			t.Errorf("peers: %v", err)
		}
	})
}

func TestRemovalsBreakOnlyARelease(t *testing.T) {
	p := load(t, store, edit(t, store, "\tTouch(ctx context.Context, at int64) error\n", ""))
	old := apply(t, p[0], nil, false)
	contains(t, lock.Compare(old, apply(t, p[1], old, false)), "method Store.Touch is removed")
	contains(t, lock.Compare(old, nil), "service Store is removed")
	if err := lock.Compare(nil, old); err != nil {
		t.Errorf("a new package: %v", err)
	}
}

func TestNumbersAreNeverReused(t *testing.T) {
	without := edit(t, store, "\tOwner Person\n", "")
	p := load(t, store, without, edit(t, without, "\tName", "\tKeeper Person\n\tName"), edit(t, store, "Size int32", "Size string"))
	first := apply(t, p[0], nil, false)
	second := apply(t, p[1], first, false)
	contains(t, apply(t, p[2], second, false).Data, "keeper = 5", "reserved 4;")
	contains(t, apply(t, p[3], first, true).Data, "string size = 5", "reserved 2;")

	// Deleting the lock starts the numbers again, which only the earlier lock can show.
	contains(t, lock.Compare(second, apply(t, p[0], nil, false)), "owner has number 4, which belonged to a removed field")

	nearForbidden := &lock.File{Data: []byte(edit(t, string(second.Data), "reserved 4;", "reserved 4 to 18999;"))}
	contains(t, apply(t, p[2], nearForbidden, false).Data, "keeper = 20000")
	full := &lock.File{Data: []byte(edit(t, string(second.Data), "reserved 4;", "reserved 4 to max;"))}
	_, err := lock.Apply(p[2], full, false)
	contains(t, err, "no field numbers left")
}

func TestFieldNeverTakesTheNumberOfASiblingThatWent(t *testing.T) {
	const source = "package kv\ntype Base struct{ Key string }\n//rpcgen:message\ntype T struct{ Key string; Base; ID, Id int }"
	p := load(t, source, edit(t, source, "Key string; Base; ID, Id", "Base; Id"))
	contains(t, apply(t, p[1], apply(t, p[0], nil, false), false).Data, "base_key = 2", "Id = 4", "reserved 1;", "reserved 3;")
}

func TestNewFieldThatHidesAnEmbeddedOne(t *testing.T) {
	const source = "package kv\ntype Base struct{ Key string }\ntype More struct{ Key string }\n//rpcgen:message\ntype T struct{ Base }"
	with := func(field string) string { return edit(t, source, "{ Base }", "{ Base; "+field+" }") }
	p := load(t, source, with("Key string"), with("Key string `rpc:\"own,optional\"`"), with("Key string `rpc:\"key\"`"), with("More `rpc:\",optional\"`"))
	old := apply(t, p[0], nil, false)
	_, err := lock.Apply(p[1], old, false)
	contains(t, err, "T.key was Base.Key, which a new field now hides")
	contains(t, apply(t, p[1], old, true).Data, "reserved 1;")
	contains(t, apply(t, p[2], old, false).Data, "key = 1; // rpcgen: embedded=Base_Key", "own = 2;")
	contains(t, apply(t, p[3], old, true).Data, "key = 1;\n", "base_key = 2;")
	contains(t, apply(t, p[4], old, false).Data, "key = 1; // rpcgen: embedded=Base_Key", "more_key = 2;")
}

func TestMergedTypesKeepTheNumbersOfBoth(t *testing.T) {
	const source = "package kv\n//rpcgen:message\ntype T struct{ A A; B B }\ntype A struct{ X int }\ntype B struct{ X, Y, Z int }"
	p := load(t, source, edit(t, source, "B B", "B A", "{ X int }", "{ X int; New bool; Z int }"), edit(t, source, "B B", "B A"))
	old := apply(t, p[0], nil, false)
	contains(t, apply(t, p[2], old, false).Data, "reserved 2;", "reserved 3;")
	contains(t, apply(t, p[1], old, true).Data, "z = 3", "new = 4", "reserved 2;")
}

func TestStoredMessageDoesNotLeaveItsNumbersBehind(t *testing.T) {
	p := load(t, store, edit(t, store, "First, Second", "Second, First"), edit(t, store, "//rpcgen:message\n", ""), "package kv")
	fresh := apply(t, p[0], nil, false)
	contains(t, lock.Compare(fresh, apply(t, p[2], fresh, false)), "stored message Snapshot is removed")
	reordered := apply(t, p[1], fresh, false)
	for _, without := range p[2:] {
		_, err := lock.Apply(without, reordered, false)
		contains(t, err, "stored message Snapshot is removed", "alias", "-breaking")
	}
}

const awkward = `package stream

import ("context"; "iter"; "time")

// string_ is named much like a scalar. */ Its comment tries
// rpcgen: lock=2
// <<<<<<< to be something else.
type string_ struct{ message, option bool ` + "`rpc:\"-\"`" + ` }
type bytes struct{ RpcNil, RpcCritical bool ` + "`rpc:\",critical\"`" + ` }
type group struct{ Group *group; Value []*bytes }
type Time struct{ At time.Time; Z complex64 }
type TagsEntry struct{ Tags map[string]TagsEntry; Tags_ map[bool]string_; F map[float32]int }
type NoReply struct{}
type Größe struct{ Maß int; X map[string]int ` + "`rpc:\"_1\"`" + ` }
type OddGetRequest struct{}

//rpcgen:union
type U interface{ u() }
type Value int
func (Value) u() {}

//rpcgen:error
type Failure []string
func (Failure) Error() string { return "" }

//rpcgen:service
type Odd interface {
	Get(context.Context, group, Time, TagsEntry, OddGetRequest, U) (Größe, error)
	//rpcgen:oneway
	NoReply(context.Context, NoReply) error
	//rpcgen:idempotent
	Time(ctx context.Context, in iter.Seq2[Time, error], returns int) iter.Seq2[*group, error]
}
`

func TestAnyNamesMakeAValidLock(t *testing.T) {
	pkg := load(t, awkward)[0]
	contains(t, apply(t, pkg, nil, false).Data, "// string_ is named much like a scalar.", "message Gru00F6u00DFe", "rpc_nil_2 = 536870910")
	if got := pkg.Files[0].Errors; got[0].FullName != "stream.Failure" || got[1].FullName != "*stream.Failure" {
		t.Errorf("the errors are %s and %s", got[0].FullName, got[1].FullName)
	}
}

func TestSavedAndReformattedLocksReadAlike(t *testing.T) {
	for _, pkg := range load(t, store, awkward) {
		clean := apply(t, pkg, nil, false)
		for _, text := range []string{
			"\ufeff" + edit(t, string(clean.Data), "\n", "\r\n"),
			edit(t, string(clean.Data), " // rpcgen:", "\n\t//rpcgen:", " = ", "=", "\n\n", "\n/* spacer */\n"),
			edit(t, string(clean.Data), "\npackage ", "\noption java_package = \"a;b\";\npackage "),
		} {
			if got := apply(t, pkg, &lock.File{Data: []byte(text)}, false); !bytes.Equal(got.Data, clean.Data) {
				t.Errorf("from\n%s\ncame\n%s", text, got.Data)
			}
		}
	}
}

func TestDamagedLocks(t *testing.T) {
	pkg := load(t, store)[0]
	clean := string(apply(t, pkg, nil, false).Data)
	for want, text := range map[string]string{
		"kv.rpc.proto:5:1: merge conflict":    edit(t, clean, "syntax", "<<<<<<< HEAD\nsyntax"),
		"number 2 for both size and colour":   edit(t, clean, "size = 2;", "size = 2; optional string colour = 2;"),
		"number 2 for both a removed field":   edit(t, clean, "size = 2;", "size = 2; reserved 2;"),
		"field Item.size is in the lock twic": edit(t, clean, "size = 2;", "size = 2; optional int32 size = 9;"),
		"message Item is in the lock twice":   clean + "message Item {}",
		"upgrade rpcgen":                      edit(t, clean, "lock=1", "lock=2"),
		"expected a field number":             edit(t, clean, "size = 2", "size = 0"),
		"field size has no number":            edit(t, clean, "size = 2", "size"),
		"5:8: the lock is damaged: syntax":    edit(t, clean, "syntax =", "syntax {"),
		`expected a field, found "enum"`:      edit(t, clean, "size = 2;", "size = 2; enum E { A = 0; }"),
		`a service or message, found "enum"`:  clean + "enum E { A = 0; }",
		"lacks its line":                      "",
	} {
		_, err := lock.Apply(pkg, &lock.File{Name: "kv.rpc.proto", Data: []byte(text)}, true)
		contains(t, err, want)
	}
	for end := range strings.LastIndex(clean, "}") + 1 {
		if _, err := lock.Apply(pkg, &lock.File{Data: []byte(clean[:end])}, true); err == nil {
			t.Fatalf("accepted a lock cut short:\n%s", clean[:end])
		}
	}
}

func TestFind(t *testing.T) {
	pkg := load(t, store)[0]
	text := string(apply(t, pkg, nil, false).Data)
	write(t, filepath.Join(pkg.Dir, "kv.rpc.proto"), `syntax = "proto3";`)
	if f, err := lock.Find(pkg.Dir); f != nil || err != nil {
		t.Errorf("took somebody's own file for a lock: %v, %v", f, err)
	}
	_, err := lock.Apply(pkg, nil, false)
	contains(t, err, "rpcgen did not write this file")

	write(t, filepath.Join(pkg.Dir, "old.rpc.proto"), text)
	if f, err := lock.Find(pkg.Dir); err != nil || string(f.Data) != text {
		t.Errorf("missed a lock under an earlier name: %v", err)
	}
	write(t, filepath.Join(pkg.Dir, "other.rpc.proto"), text)
	_, err = lock.Find(pkg.Dir)
	contains(t, err, "old.rpc.proto is a lock too")
}

func TestBuildsShareOneLock(t *testing.T) {
	pkg := load(t, "package kv\n\n//rpcgen:message\ntype Report struct{ Stat Stat }\ntype Stat struct{}")[0]
	variants := func(linux, other string) *idl.Package {
		write(t, filepath.Join(pkg.Dir, "source.go"), "package kv\n\n//rpcgen:message\ntype Report struct{ Stat Stat }")
		write(t, filepath.Join(pkg.Dir, "a.go"), "//go:build fast\n\npackage kv\n\ntype Stat struct{"+linux+"}")
		write(t, filepath.Join(pkg.Dir, "b.go"), "//go:build !fast\n\npackage kv\n\ntype Stat struct{"+other+"}")
		packages, err := gosource.Load(t.Context(), gosource.Config{Dir: pkg.Dir}, ".")
		if err != nil {
			t.Fatal(err)
		}
		return packages[0]
	}
	merged := variants("Inode uint64; Size int", "Handle uint32; Size int")
	contains(t, apply(t, merged, nil, false).Data, "handle = 1", "size = 2", "inode = 3")
	for _, f := range merged.Files {
		if size := f.Messages()[1].Fields[1]; size.Number != 2 {
			t.Errorf("%s numbers %s %d", f.Name, size.Name, size.Number)
		}
	}
	_, err := lock.Apply(variants("Size int32", "Size int64"), nil, false)
	contains(t, err, "Stat.size is int64 in one build and int32 in another")
}

// FuzzRead checks that any bytes are either refused, or lead to a lock that is valid and stable.
func FuzzRead(f *testing.F) {
	packages := load(f, store, awkward)
	for _, pkg := range packages {
		f.Add(apply(f, pkg, nil, false).Data)
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		previous := &lock.File{Name: "fuzzed.rpc.proto", Data: data}
		if lock.Compare(previous, previous) != nil {
			return
		}
		for _, pkg := range packages {
			_, strict := lock.Apply(pkg, previous, false)
			if _, err := lock.Apply(pkg, previous, true); err == nil {
				apply(t, pkg, previous, true)
			} else if strict == nil {
				t.Errorf("fails only when breaking changes are allowed: %v", err)
			}
		}
	})
}
